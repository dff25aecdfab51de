#include "report/load/narrow.h"

#include "report/load/prune.h"

/* Time that a thread's kept spans cover without a gap. */
struct stretch {
    uint32_t thread;
    int64_t start, end;
};

struct stretches {
    VEC_OF(struct stretch);
};

static bool chooses_stacks(const struct profile_filter *filter)
{
    return filter->label_count || filter->focus || filter->ignore || filter->request;
}

static bool chooses_threads(const struct profile_filter *filter)
{
    return chooses_stacks(filter) || filter->thread;
}

static bool is_within_times(const struct profile_filter *filter, int64_t start, int64_t end)
{
    return end >= filter->from && (!filter->to || start < filter->to);
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

static int list_stretches(struct stretches *stretches, const struct profile *profile)
{
    vec_each(span, &profile->spans)
        TRY(vec_push(stretches, (struct stretch){span->thread, span->start, span->start + span->duration}));
    vec_sort(stretches, compare_stretches);

    size_t kept = 0;
    vec_each(next, stretches) {
        struct stretch *last = kept ? &stretches->items[kept - 1] : NULL;
        if (last && last->thread == next->thread && next->start <= last->end)
            last->end = MAX(last->end, next->end);
        else
            stretches->items[kept++] = *next;
    }
    stretches->count = kept;
    return 0;
}

static int compare_to_middle(const void *key, const void *item)
{
    const struct interval_event *interval = key;
    const struct stretch *stretch = item;
    int64_t middle = interval->start + interval->duration / 2;
    if (interval->thread != stretch->thread)
        return COMPARE(interval->thread, stretch->thread);
    return middle < stretch->start ? -1 : middle >= stretch->end;
}

/* A hold may run on into code that is left out, so it is cut. A wait stands in one stack from start to end. */
static bool keep_interval(struct interval_event *interval, const struct stretches *stretches, bool goes_by_time)
{
    if (interval->stack && !goes_by_time)
        return true;
    const struct stretch *around =
        stretches->count ? bsearch(interval, stretches->items, stretches->count, sizeof(*around), compare_to_middle)
                         : NULL;
    if (around && interval->kind == INTERVAL_GVL_HOLD) {
        int64_t end = MIN(interval->start + interval->duration, around->end);
        interval->start = MAX(interval->start, around->start);
        interval->duration = end - interval->start;
    }
    return around != NULL;
}

static int narrow_intervals(struct profile *profile, const struct profile_filter *filter)
{
    struct stretches stretches = {0};
    int error = list_stretches(&stretches, profile);
    if (error == 0)
        vec_keep(&profile->gvl_intervals, keep_interval(row, &stretches, filter->request));
    vec_release(&stretches);
    return error;
}

static bool is_within_a_request(const struct profile *profile, const struct gc_event *cycle)
{
    vec_each(request, &profile->requests) {
        if (request->thread == cycle->thread && cycle->start <= request->end &&
            cycle->start >= request->end - request->duration)
            return true;
    }
    return false;
}

static int narrow_collections(struct profile *profile, const struct profile_filter *filter)
{
    vec_keep(&profile->gc_cycles, !filter->request || !row->stack || is_within_a_request(profile, row));
    size_t count = profile->gc_cycles.count;
    bool needs_stack = filter->label_count || filter->focus || filter->request;
    vec_keep(&profile->gc_cycles, (row->stack || !needs_stack) && (row->thread != PROFILE_NONE || !filter->thread));
    if (profile->gc_cycles.count == count)
        return 0;
    return vec_push(&profile->notes,
                    (struct note_event){.process = PROFILE_NONE,
                                        .topic = NOTE_FILTER,
                                        .text = "Collections whose cause was not seen do not pass this filter, so the "
                                                "counts and pauses of GC may be too low."});
}

/* `threads` and `processes` get a flag for each one that stays. */
static void mark_owners(const struct profile *profile, const struct profile_filter *filter, uint32_t *threads,
                        uint32_t *processes)
{
    vec_each(sample, &profile->samples)
        threads[sample->thread] = true;
    vec_each(span, &profile->spans)
        threads[span->thread] = true;
    vec_each(request, &profile->requests)
        threads[request->thread] = true;
    vec_each(interval, &profile->gvl_intervals)
        threads[interval->thread] = true;
    vec_each(cycle, &profile->gc_cycles) {
        processes[cycle->process] |= cycle->stack || !chooses_stacks(filter);
        if (cycle->thread != PROFILE_NONE)
            threads[cycle->thread] |= cycle->stack || !chooses_stacks(filter);
    }
    vec_each(thread, &profile->threads) {
        threads[thread->id] |= !chooses_stacks(filter) && is_within_times(filter, thread->start, thread->end);
        processes[thread->process] |= threads[thread->id];
    }
    vec_each(process, &profile->processes)
        processes[process->id] |= !chooses_threads(filter) && is_within_times(filter, process->start, process->end);
}

/* The note that a process was refused belongs to the whole recording, but names that process and its files. */
static bool keeps_general_note(const struct note_event *note, const struct profile_filter *filter)
{
    if (note->topic != NOTE_REFUSED)
        return true;
    bool is_asked_for = filter->pid_count == 0;
    for (size_t i = 0; i < filter->pid_count; i++)
        is_asked_for |= filter->pids[i] == note->subject;
    return is_asked_for && !chooses_threads(filter);
}

static void renumber_owners(struct profile *profile, const struct profile_filter *filter, const uint32_t *threads,
                            const uint32_t *processes)
{
    vec_keep(&profile->processes, prune_follow(processes, &row->id));
    vec_keep(&profile->threads, prune_follow(threads, &row->id) && prune_follow(processes, &row->process));
    vec_keep(&profile->notes,
             row->process == PROFILE_NONE ? keeps_general_note(row, filter) : prune_follow(processes, &row->process));
    vec_keep(&profile->gc_cycles, prune_follow(processes, &row->process));
    vec_keep(&profile->levels, prune_follow(processes, &row->process));
    vec_each(snapshot, &profile->snapshots) {
        if (!prune_follow(processes, &snapshot->event.process))
            vec_release(&snapshot->rows);
    }
    vec_keep(&profile->snapshots, row->event.process != PROFILE_NONE);
    vec_each(cycle, &profile->gc_cycles)
        prune_follow(threads, &cycle->thread);
    vec_each(sample, &profile->samples)
        prune_follow(threads, &sample->thread);
    vec_each(span, &profile->spans) {
        prune_follow(threads, &span->thread);
        prune_follow(threads, &span->holder);
    }
    vec_each(request, &profile->requests)
        prune_follow(threads, &request->thread);
    vec_each(interval, &profile->gvl_intervals)
        prune_follow(threads, &interval->thread);
}

static int narrow_owners(struct profile *profile, const struct profile_filter *filter)
{
    uint32_t *threads = calloc(profile->threads.count + profile->processes.count + 1, sizeof(*threads));
    if (!threads)
        return -ENOMEM;
    uint32_t *processes = threads + profile->threads.count;
    mark_owners(profile, filter, threads, processes);
    prune_number(threads, profile->threads.count);
    prune_number(processes, profile->processes.count);
    renumber_owners(profile, filter, threads, processes);
    free(threads);
    return 0;
}

int profile_narrow(struct profile *profile, const struct profile_filter *filter)
{
    if (!profile->is_filtered)
        return 0;
    if (chooses_stacks(filter))
        TRY(narrow_intervals(profile, filter));
    TRY(narrow_collections(profile, filter));
    TRY(narrow_owners(profile, filter));
    return prune_stacks(profile);
}
