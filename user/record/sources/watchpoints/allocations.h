/* Samples the allocations of one process and of those that it forks: sets a watch, and moves it as its schedule says.
 */
#pragma once

#include "record/capture/watchpoints.h"
#include "record/sources/watchpoints/schedule.h"

/* Watchpoints that the schedule does not move. */
enum fixed_watch {
    WATCH_SWEEPS,
    WATCH_COMPACTIONS,
    WATCH_MALLOCS, /* without the other two, since there are only four */
    FIXED_WATCHES,
};

struct allocations {
    struct watchpoint watchpoint; /* but for the address */
    struct fd_vec events[WATCHPOINTS];
    struct {
        uint64_t address; /* 0 if it is not wanted */
        struct fd_vec events;
    } fixed[FIXED_WATCHES];
    bool follows_objects;
    struct schedule schedule;
};

/* Set `watchpoint`, `follows_objects` and `schedule.watch` first. -ENOSPC if too few watchpoints are free. Release them
 * in either case. */
int allocations_begin(struct allocations *allocations, const struct programs *programs, pid_t pid,
                      const struct ruby_vm *vm, uint64_t first_word);

/* Moves the watchpoints if it is time to. Returns when to call it next. */
int64_t allocations_pace(struct allocations *allocations, int64_t now);

void allocations_release(struct allocations *allocations);
