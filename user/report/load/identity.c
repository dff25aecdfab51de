#include "report/load/identity.h"

#include "base/clock.h"

/* Recordings are placed by the wall clock, so consecutive ones may seem to overlap or part by a little. */
#define CLOCK_SLACK (20 * NS_PER_MS)
#define MAX_NAMESAKES 64 /* more would only make a hostile recording slow */

static int64_t slack_of(int64_t start, int64_t end)
{
    return MIN(CLOCK_SLACK, (end - start) / 100);
}

static bool has_identity(const char *boot_id, const struct process_event *process)
{
    return *boot_id && process->start_time;
}

static bool is_same_process(const struct process_event *old, const struct process_history *history,
                            const struct source_recording *source, const struct process_event *process)
{
    if (history->recording == source->number)
        return false;
    if (has_identity(history->boot_id, old) && has_identity(source->boot_id, process))
        return history->boot_id == source->boot_id && old->start_time == process->start_time &&
               old->exec_count == process->exec_count;

    if (history->host != source->host || old->ruby_version != process->ruby_version ||
        old->container_id != process->container_id)
        return false;
    if (process->start < old->end - slack_of(process->start, process->end))
        return old->command == process->command;
    /* A process may change its title, but after a gap that is all there is to go by. */
    return (history->id == process->id || history->is_of_sums || source->is_of_sums) && history->is_alive &&
           process->start == source->start &&
           (source->start - old->end <= CLOCK_SLACK || old->command == process->command);
}

static void share_time(struct process_history *history, const struct source_recording *source,
                       const struct process_event *process)
{
    int64_t slack = slack_of(process->start, process->end);
    for (int matter = 0; matter < MATTER_COUNT; matter++) {
        int64_t told = history->told_until[matter];
        history->new_from[matter] = told <= process->start + slack ? 0 : told >= process->end ? INT64_MAX : told;
        if (source->tells[matter])
            history->told_until[matter] = MAX(told, process->end);
    }
}

int identify_process(struct identities *known, const struct profile *profile, const struct source_recording *source,
                     struct process_event *process)
{
    struct map_entry *last = map_insert(&known->by_pid, process->pid);
    if (!last)
        return -ENOMEM;
    uint32_t index = last->number - 1;
    for (int tries = 1; index != PROFILE_NONE; tries++) {
        if (is_same_process(&profile->processes.items[index], &known->processes.items[index], source, process))
            break;
        index = tries < MAX_NAMESAKES ? known->processes.items[index].namesake : PROFILE_NONE;
    }
    if (index == PROFILE_NONE) {
        index = known->processes.count;
        TRY(vec_push(&known->processes, (struct process_history){.namesake = last->number - 1}));
        last->number = index + 1;
    }

    struct process_history *history = &known->processes.items[index];
    history->boot_id = source->boot_id;
    history->host = source->host;
    history->recording = source->number;
    history->id = process->id;
    history->is_of_sums = source->is_of_sums;
    history->is_alive = process->end >= source->end - CLOCK_SLACK;
    share_time(history, source, process);
    process->id = index;
    return 0;
}

/* Gives the place in `thread_of_key` of a thread's tid, with `id` or with 0 for any. */
static int find_key(struct identities *known, const struct thread_event *thread, uint32_t id, uint32_t *place)
{
    uint32_t key[] = {thread->process, thread->tid, id};
    int is_new = intern_bytes(&known->thread_keys, key, sizeof(key), place);
    return is_new > 0 ? vec_push(&known->thread_of_key, PROFILE_NONE) : is_new;
}

static bool is_free(const struct identities *known, const struct source_recording *source, uint32_t index)
{
    return index != PROFILE_NONE && known->threads.items[index].recording != source->number;
}

/* Another run of the profiler numbers threads anew, and Ruby gives an ended thread's tid to the next. */
static bool is_same_thread(const struct thread_event *old, const struct thread_history *history,
                           const struct thread_event *thread)
{
    if (old->is_main || thread->is_main)
        return old->is_main == thread->is_main;
    return old->name == thread->name &&
           (history->is_alive || MAX(old->start, thread->start) < MIN(old->end, thread->end));
}

int identify_thread(struct identities *known, const struct profile *profile, const struct source_recording *source,
                    struct thread_event *thread)
{
    uint32_t by_id, by_tid;
    uint32_t id = source->is_of_sums ? (uint32_t)hash_mix((uintptr_t)thread->name + thread->is_main) | 1 : thread->id;
    TRY(find_key(known, thread, id, &by_id));
    TRY(find_key(known, thread, 0, &by_tid));
    uint32_t index = known->thread_of_key.items[by_id], namesake = known->thread_of_key.items[by_tid];
    if (!is_free(known, source, index)) {
        bool is_known = thread->tid && is_free(known, source, namesake) &&
                        is_same_thread(&profile->threads.items[namesake], &known->threads.items[namesake], thread);
        index = is_known ? namesake : known->threads.count;
    }
    if (index == known->threads.count)
        TRY(vec_push(&known->threads, (struct thread_history){0}));
    known->threads.items[index] = (struct thread_history){source->number, thread->end >= source->end - CLOCK_SLACK};
    thread->id = known->thread_of_key.items[by_id] = known->thread_of_key.items[by_tid] = index;
    return 0;
}

void identities_release(struct identities *known)
{
    vec_release(&known->processes);
    vec_release(&known->threads);
    map_release(&known->by_pid);
    intern_release(&known->thread_keys);
    vec_release(&known->thread_of_key);
}
