#include "report/memory/sizes.h"

#include "base/clock.h"
#include "base/text/units.h"

#define SHORTEST_GROWTH (4 * NS_PER_S)
#define LEAST_GROWTH 0.05 /* of the first floor */
#define LEAST_RSS_GROWTH 8000000
#define LEAST_OBJECT_GROWTH 50000
#define LEAST_STEP 0.1 /* of the whole rise: the last shows that it has not levelled off */

void sizes_begin(struct size_summary *sizes)
{
    struct size_course unknown = {FIGURE_UNKNOWN, FIGURE_UNKNOWN, .most = FIGURE_UNKNOWN};
    *sizes = (struct size_summary){unknown, .objects = unknown};
}

static int64_t length_of(const struct profile *profile, const struct process_event *process)
{
    return MIN(process->end, profile->end) - MAX(process->start, profile->start);
}

/* A level holds until the next, so it is the floor of all later stretches until one comes. */
static void add(struct size_course *course, int stretch, int64_t value, int64_t peak)
{
    if (value == FIGURE_UNKNOWN)
        return;
    bool is_first = course->first == FIGURE_UNKNOWN;
    for (int i = is_first ? 0 : stretch; i < SIZE_STRETCHES; i++)
        course->floors[i] = i > stretch || is_first ? value : MIN(course->floors[i], value);
    course->first = is_first ? value : course->first;
    course->last = value;
    course->most = MAX(course->most, MAX(value, peak));
}

void sizes_add(struct size_summary *sizes, const struct profile *profile, const struct level_event *level)
{
    const struct process_event *process = &profile->processes.items[level->process];
    double share = share_of(level->time - MAX(process->start, profile->start), length_of(profile, process));
    int stretch = (int)MIN(MAX(share, 0) * SIZE_STRETCHES, SIZE_STRETCHES - 1);
    add(&sizes->rss, stretch, level->rss, level->peak_rss);
    add(&sizes->objects, stretch, level->live_objects, 0);
}

static void judge(struct size_course *course, int64_t least)
{
    double rise = (double)(course->floors[SIZE_STRETCHES - 1] - course->floors[0]);
    course->is_growing = rise >= MAX((double)least, LEAST_GROWTH * (double)course->floors[0]) &&
                         (double)(course->last - course->floors[SIZE_STRETCHES - 1]) >= LEAST_STEP * rise;
    for (int i = 1; i < SIZE_STRETCHES; i++)
        course->is_growing &= (double)(course->floors[i] - course->floors[i - 1]) >= LEAST_STEP * rise;
}

void sizes_end(struct size_summary *sizes, const struct profile *profile, const struct process_event *process)
{
    if (length_of(profile, process) >= SHORTEST_GROWTH) {
        judge(&sizes->rss, LEAST_RSS_GROWTH);
        judge(&sizes->objects, LEAST_OBJECT_GROWTH);
    }
    sizes->growing_pid = sizes->rss.is_growing || sizes->objects.is_growing ? process->pid : 0;
    sizes->killed_pid = process->was_oom_killed && process->end <= profile->end ? process->pid : 0;
}

void sizes_merge(struct size_summary *sum, const struct size_summary *part)
{
    bool has_grown_more = part->growing_pid && part->rss.last - part->rss.first > sum->rss.last - sum->rss.first;
    if (COMPARE(!!part->killed_pid, !!sum->killed_pid) > 0 ||
        (!part->killed_pid == !sum->killed_pid &&
         (sum->growing_pid ? has_grown_more : part->growing_pid || part->rss.most > sum->rss.most)))
        *sum = *part;
}
