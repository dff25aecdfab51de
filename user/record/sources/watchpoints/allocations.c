#include "record/sources/watchpoints/allocations.h"

#include <string.h>

#include "base/containers/map.h"
#include "inspect/process/obstacle.h"
#include "record/capture/tasks.h"

/* Ruby 3.2 does not count by pool, so a page's objects are known only if it is watched from start to end. */
#define RUN_WITHOUT_COUNTERS (24 * NS_PER_MS)

#define MALLOC_OVERDRAFT (3 * NS_PER_S) /* 30 ms of hits */
#define FEW_REFILLS 50                  /* of late: a watch for sweeps stays on a pool that has no more */

/*
 * The kernel swaps inherited events between tasks, but goes on counting them for the first. So it may grant one more
 * than a thread has room for, and then warns, which some hosts take for a reason to panic. Hence our own count.
 */
static int watch_if_room(struct allocations *allocations, int program_fd, struct thread_identity *thread,
                         struct fd_vec *events)
{
    return thread->watchpoints++ < WATCHPOINTS
               ? watchpoints_open(&allocations->watchpoint, program_fd, (pid_t)thread->tid, events)
               : -ENOSPC;
}

static int watch_fixed(struct allocations *allocations, const struct programs *programs, struct thread_identity *thread,
                       enum fixed_watch which)
{
    static const char *const names[FIXED_WATCHES] = {"on_sweep", "on_compaction", "on_malloc"};
    allocations->watchpoint.address = allocations->fixed[which].address;
    return allocations->watchpoint.address ? watch_if_room(allocations, programs_fd(programs, names[which]), thread,
                                                           &allocations->fixed[which].events)
                                           : 0;
}

/* The first thread decides how many watchpoints there are: a debugger may have some. One pool needs a second for spots.
 */
static int watch_thread(struct allocations *allocations, const struct programs *programs,
                        struct thread_identity *thread)
{
    struct schedule *schedule = &allocations->schedule;
    bool is_first = !schedule->watchpoints;
    unsigned wanted =
        is_first ? MIN(schedule->pools + 1, WATCHPOINTS - 1U - allocations->follows_objects) : schedule->watchpoints;
    int result = watch_fixed(allocations, programs, thread, WATCH_SWEEPS)
                     ?: watch_fixed(allocations, programs, thread, WATCH_COMPACTIONS);
    for (unsigned i = 0; result == 0 && i < wanted; i++) {
        allocations->watchpoint.address = schedule->watch->first_word + (uint64_t)i * schedule->pool_stride;
        result = watch_if_room(allocations, programs_fd(programs, "on_refill"), thread, &allocations->events[i]);
        if (is_first && result == 0)
            schedule->addresses[schedule->watchpoints++] = allocations->watchpoint.address;
    }
    result = result ?: watch_fixed(allocations, programs, thread, WATCH_MALLOCS);
    if (is_first && result == -ENOSPC)
        allocations->fixed[WATCH_MALLOCS].address = 0;
    /* It has ended, or was started by a thread that had its watchpoints already. */
    return result == -ESRCH || (result == -ENOSPC && schedule->watchpoints) ? 0 : result;
}

/* Twice, since threads start meanwhile, and the kernel ends a list early if the thread it has come to is reaped. */
static int watch_threads(struct allocations *allocations, const struct programs *programs, pid_t pid)
{
    struct identity_vec threads = {0};
    struct map done = {0};
    int result = 0;
    for (int pass = 0; result == 0 && pass < 2; pass++) {
        result = tasks_identify(programs, pid, &threads);
        for (size_t i = 0; result == 0 && i < threads.count; i++) {
            struct map_entry *entry = map_insert(&done, threads.items[i].tid);
            result = !entry ? -ENOMEM : entry->number++ ? 0 : watch_thread(allocations, programs, &threads.items[i]);
        }
    }
    map_release(&done);
    vec_release(&threads);
    return result ?: allocations->schedule.watchpoints ? 0 : -ESRCH;
}

int allocations_begin(struct allocations *allocations, const struct programs *programs, pid_t pid,
                      const struct ruby_vm *vm, uint64_t first_word)
{
    struct schedule *schedule = &allocations->schedule;
    *schedule->watch = (struct watch){.first_word = first_word, .page_size = vm->heap.page_size};
    for (unsigned pool = 0; pool < WATCH_POOLS; pool++)
        schedule->watch->scale[pool] = WATCH_UNIT;
    schedule->pools = MIN(vm->gc.pools, WATCH_POOLS);
    schedule->pool_stride = vm->layout.cache_stride;
    schedule->may_use_spots = !obstacle_to_spots().cause;
    schedule->shortest_run = vm->gc.pools > 1 && !vm->gc.pool_stride ? RUN_WITHOUT_COUNTERS : 0;
    schedule->random = arc4random();
    uint64_t count = vm->objspace + vm->gc.count;
    if (allocations->follows_objects) {
        allocations->fixed[WATCH_SWEEPS].address = vm->heap.sweep_word
                                                       ? count + vm->heap.sweep_word
                                                       : first_word + (schedule->pools - 1ULL) * schedule->pool_stride;
        allocations->fixed[WATCH_COMPACTIONS].address = count + vm->gc.compactions;
    } else {
        allocations->fixed[WATCH_MALLOCS].address = vm->objspace + vm->heap.malloc_count;
    }
    TRY(watch_threads(allocations, programs, pid));
    schedule->watch->mallocs_since = allocations->fixed[WATCH_MALLOCS].address ? clock_now() : 0;
    return 0;
}

/* It is on until it has overdrawn its budget, and then off until that is paid. */
static void pace_mallocs(struct allocations *allocations, int64_t now)
{
    struct watch *watch = allocations->schedule.watch;
    int64_t overdraft = (int64_t)watch->mallocs_paid_until - now;
    if (!allocations->fixed[WATCH_MALLOCS].address ||
        (watch->mallocs_since ? overdraft < MALLOC_OVERDRAFT : overdraft > 0))
        return;
    bool is_on = !watch->mallocs_since;
    watch->mallocs_since = 0;
    perf_set_enabled(&allocations->fixed[WATCH_MALLOCS].events, is_on);
    watch->mallocs_since = is_on ? clock_now() : 0;
}

/* A sweep zeroes the word of every pool. That watchpoint never rests, so it belongs on a pool with few refills. */
static void pace_sweeps(struct allocations *allocations)
{
    const struct schedule *schedule = &allocations->schedule;
    uint64_t pool = (allocations->fixed[WATCH_SWEEPS].address - schedule->watch->first_word) / schedule->pool_stride,
             best = pool;
    if (pool >= schedule->pools)
        return;
    for (unsigned other = 0; other < schedule->pools; other++)
        best = schedule_refills(schedule, other) < schedule_refills(schedule, best) ? other : best;
    if (schedule_refills(schedule, pool) <= FEW_REFILLS + 4 * schedule_refills(schedule, best))
        return;
    allocations->watchpoint.address = allocations->fixed[WATCH_SWEEPS].address =
        schedule->watch->first_word + best * schedule->pool_stride;
    watchpoints_move(&allocations->watchpoint, &allocations->fixed[WATCH_SWEEPS].events);
}

int64_t allocations_pace(struct allocations *allocations, int64_t now)
{
    struct schedule *schedule = &allocations->schedule;
    if (now < schedule->due)
        return schedule->due;

    pace_mallocs(allocations, now);
    pace_sweeps(allocations);
    uint64_t before[WATCHPOINTS];
    memcpy(before, schedule->addresses, sizeof(before));
    schedule_next(schedule, now);
    if (memcmp(before, schedule->addresses, sizeof(before)) == 0)
        return schedule->due;

    /* Each thread has its own, so this takes long where there are many. */
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned i = 0; i < schedule->watchpoints; i++) {
        allocations->watchpoint.address = schedule->addresses[i];
        if (schedule->addresses[i] != before[i] && schedule->addresses[i])
            watchpoints_move(&allocations->watchpoint, &allocations->events[i]);
        else if (schedule->addresses[i] != before[i])
            perf_set_enabled(&allocations->events[i], false);
    }
    schedule_count_switch(schedule, clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
    return schedule->due;
}

void allocations_release(struct allocations *allocations)
{
    allocations->schedule.watch->first_word = 0;
    for (unsigned i = 0; i < WATCHPOINTS; i++)
        perf_close(&allocations->events[i]);
    for (unsigned i = 0; i < FIXED_WATCHES; i++)
        perf_close(&allocations->fixed[i].events);
}
