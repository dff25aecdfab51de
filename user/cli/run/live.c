#include "cli/run/live.h"

#include "base/log.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/writer.h"

bool live_can_show(const struct profiling_settings *settings, enum metric metric)
{
    bool is_gvl = metric == METRIC_GVL_WAIT || metric == METRIC_GVL_BLAME;
    const char *cure = NULL;

    if (metrics[metric].topic == NOTE_ALLOC && !settings->alloc && !settings->retained)
        cure = "Add --alloc";
    else if (metrics[metric].topic == NOTE_RETAINED && !settings->retained)
        cure = "Add --retained";
    else if (metric == METRIC_FAULTS && !settings->faults)
        cure = "Add --faults";
    else if (metric == METRIC_GC && settings->no_gc)
        cure = "Leave out --no-gc";
    else if (is_gvl && settings->no_gvl)
        cure = "Leave out --no-gvl";
    else if (metrics[metric].is_of_spans && settings->mode == MODE_CPU)
        cure = "Leave out --mode cpu";
    if (cure)
        log_error("the metric %s would not be recorded\n  %s.", metrics[metric].name, cure);
    return !cure;
}

int live_start(struct live *live)
{
    TRY(history_new(live->span, &live->history));
    TRY(store_create(NULL, 0, 0, &live->writer));
    return profiling_start(live->run, live->writer);
}

static int keep_window(struct live *live, struct store_writer *next)
{
    struct store_writer *ended = live->writer;
    struct store_reader *reader;
    int64_t now = clock_now();

    live->writer = next;
    TRY(store_open_writer(ended, &reader));
    history_add(live->history, reader, now);
    live->rotated = now;
    return 0;
}

int live_rotate(struct live *live)
{
    struct store_writer *next;

    TRY(store_create(NULL, 0, 0, &next));
    int result = session_rotate(live->run->session, next);
    int kept = keep_window(live, next);
    return result < 0 ? result : kept;
}

int live_load(const struct live *live, struct profile **out)
{
    return history_load_kept(live->history, out);
}

int live_request(const struct live *live, struct profile **out)
{
    /* However short the span, the last window is in it. */
    int64_t from = MIN(clock_now() - live->span, live->rotated - 1);
    return history_load(live->history, from, HISTORY_LATEST, &(struct profile_filter){0}, out);
}

int live_stop(struct live *live, struct profile **out)
{
    TRY(profiling_stop(live->run));
    TRY(keep_window(live, NULL));
    return live_load(live, out);
}

void live_release(struct live *live)
{
    profiling_stop(live->run);
    store_close(live->writer);
    history_free(live->history);
}
