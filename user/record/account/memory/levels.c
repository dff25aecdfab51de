#include "record/account/memory/levels.h"
#include "base/clock.h"

/* Memory takes CPU time to fault in, a few MB each millisecond, so a process that uses little is read less often. */
#define TELLING_CPU (3 * NS_PER_MS)
#define LONGEST_UNREAD (5 * NS_PER_S)

void levels_begin(struct books *books, const struct account_process *process, struct levels *levels,
                  struct process_size size, int64_t live_objects)
{
    if (size.rss <= 0)
        return;
    *levels =
        (struct levels){{process->event.id, process->event.start, size.rss, size.rss, live_objects}, .peak = size.peak};
    store_add_level(books->writer, &levels->last);
}

void levels_store(struct books *books, const struct account_process *process, struct levels *levels, size_reader *read,
                  int64_t live_objects, int64_t time, bool is_final)
{
    struct level_event level = {process->event.id, time, FIGURE_UNKNOWN, FIGURE_UNKNOWN, live_objects};
    const struct level_event *last = &levels->last;
    struct process_size size;
    int64_t used = process->event.cpu - levels->cpu;
    if (last->process && !is_final && !process->event.end &&
        used < (time - levels->read_at < LONGEST_UNREAD ? TELLING_CPU : 1))
        return;
    if (read && !process->event.end && read(process->event.pid, &size)) {
        level.rss = size.rss;
        level.peak_rss = levels->peak && size.peak > levels->peak ? size.peak : size.rss;
        levels->peak = size.peak;
    }
    levels->cpu = process->event.cpu;
    levels->read_at = time;
    if (last->process ? level.peak_rss == level.rss && (level.rss < 0 || level.rss == last->rss) &&
                            live_objects == last->live_objects
                      : level.rss < 0)
        return;
    store_add_level(books->writer, &level);
    levels->last = level;
}

void levels_carry_over(struct books *books, struct levels *levels)
{
    levels->last.time = books->recording.start;
    levels->last.peak_rss = levels->last.rss;
    if (levels->last.process)
        store_add_level(books->writer, &levels->last);
}
