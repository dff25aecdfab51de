#include "session/allocations.h"

#include <string.h>

#include "capture/tasks.h"
#include "ruby/vm.h"

#define BUDGET_PERCENT 5.0 /* of a core */
#define REFILL_NS 5000.0
#define STACK_NS 8000.0
#define SMALLEST_GAP 256
#define CYCLE (20 * NS_PER_MS)
#define MEMORY 0.98 /* what is kept, at each cycle, of what has been learnt */

static int watch_threads(struct allocations *allocations, const struct programs *programs, const struct probe *probe,
                         pid_t pid, const struct ruby_vm *vm)
{
    struct identity_vec threads = {0};
    int result = tasks_identify(programs, pid, &threads);
    for (size_t i = 0; result == 0 && i < threads.count; i++) {
        for (size_t pool = 0; result == 0 && pool < vm->gc.pools && pool < MAX_WATCHED_POOLS; pool++) {
            uint64_t address = allocations->state->first_page_slot + pool * vm->layout.cache_stride;
            result = probes_set_watchpoint(probe, (pid_t)threads.items[i].tid, address, &allocations->events,
                                           &allocations->links);
        }
        /* It has ended, or has just been started by a thread that had its watchpoints already. */
        if (result == -ESRCH || (result == -ENOSPC && i > 0))
            result = 0;
    }
    vec_release(&threads);
    return result;
}

const char *allocations_begin(struct allocations *allocations, const struct programs *programs,
                              const struct probe *probe, pid_t pid, const struct ruby_vm *vm)
{
    struct probe_state *state = allocations->state;
    if (!vm->layout.ractor_cache)
        return "that needs Ruby 3.1 or later";
    state->first_page_slot = ruby_allocation_page_slot(pid, vm);
    if (!state->first_page_slot)
        return "this build's heap is not laid out as expected";

    state->gap = 4 * SMALLEST_GAP;
    state->scale = ALLOC_SCALE_UNIT;
    int result = watch_threads(allocations, programs, probe, pid, vm);
    if (result < 0)
        return result == -ENOSPC ? "its hardware watchpoints are in use"
                                 : "the kernel gives it no hardware watchpoints";
    allocations->pid = pid;
    allocations->vm = *vm;
    allocations->is_on = true;
    allocations->random = allocations->since = clock_now();
    allocations->due = allocations->since + CYCLE;
    return NULL;
}

/* By Ruby's own count, since the last call. */
static double newly_allocated(struct allocations *allocations)
{
    uint64_t before = allocations->allocated;
    allocations->allocated = ruby_allocated(allocations->pid, &allocations->vm);
    return before && allocations->allocated > before ? (double)(allocations->allocated - before) : 0;
}

/* From the time just ended, in which they were on, decides how much of the next cycle they will be. */
static void measure(struct allocations *allocations, int64_t now)
{
    struct probe_state *state = allocations->state;
    double seconds = (double)(now - allocations->since) / NS_PER_S;
    double refills = (double)(state->refills - allocations->refills) / seconds;
    double objects = (double)(state->objects - allocations->objects) / seconds;
    double affordable = (BUDGET_PERCENT / 100 * NS_PER_S - ALLOCATION_STACKS_A_SECOND * STACK_NS) / REFILL_NS;
    double share = MIN(MAX(affordable / (refills + 1), 0.02), 1);

    allocations->share = allocations->share ? (3 * allocations->share + share + 0.01) / 4 : share;
    state->gap = (uint32_t)MIN(MAX(objects * share / ALLOCATION_STACKS_A_SECOND, SMALLEST_GAP), 1e6);
}

/*
 * A process allocates more slowly while it is watched, and this thread may be late to switch. So what the times on
 * say of the times off is held against Ruby's own count, and later weights are corrected by the difference.
 */
static double correction(const struct allocations *allocations)
{
    return allocations->guessed_off > 0 ? MIN(MAX(allocations->made_off / allocations->guessed_off, 0.25), 4) : 1;
}

/* A cycle is a time off and then a time on. What is seen in the second stands for both. */
int64_t allocations_pace(struct allocations *allocations, int64_t now)
{
    struct probe_state *state = allocations->state;
    if (!allocations->events.count || now < allocations->due)
        return allocations->events.count ? allocations->due : INT64_MAX;

    double cycle = CYCLE * (0.5 + (double)rand_r(&allocations->random) / RAND_MAX), off = 0;
    if (allocations->is_on) {
        measure(allocations, now);
        if (allocations->share < 1)
            perf_set_enabled(&allocations->events, allocations->is_on = false);
        allocations->guessed_off += newly_allocated(allocations) * allocations->off_to_on;
        allocations->made_off += allocations->last_made_off;
        allocations->last_made_off = 0;
        if (!allocations->is_on) {
            allocations->since = now;
            return allocations->due = now + (int64_t)(cycle * (1 - allocations->share));
        }
    } else {
        off = (double)(now - allocations->since);
        memset(state->seen, 0, sizeof(state->seen));
        allocations->last_made_off = newly_allocated(allocations);
        allocations->made_off *= MEMORY;
        allocations->guessed_off *= MEMORY;
    }

    double on = off ? MIN(off * allocations->share / (1 - allocations->share), cycle) : cycle;
    allocations->off_to_on = off / on;
    state->scale = (uint32_t)MIN(ALLOC_SCALE_UNIT * (1 + allocations->off_to_on * correction(allocations)), 1e9);
    allocations->refills = state->refills;
    allocations->objects = state->objects;
    allocations->since = now;
    if (!allocations->is_on)
        perf_set_enabled(&allocations->events, allocations->is_on = true);
    return allocations->due = now + (int64_t)on;
}

void allocations_release(struct allocations *allocations)
{
    perf_close(&allocations->links);
    perf_close(&allocations->events);
}
