/*
 * Decides what a watch's watchpoints look at in each slice of time, and what a hit then stands for. abi/watch.h has
 * the terms. It makes no system call.
 *
 * There are more pools than watchpoints, so the least busy pools take turns. A hit costs whether or not a stack is
 * taken, so over the budget some slices watch nothing. On a small heap most slices watch spots. Slices are of random
 * length and are chosen by what came before them, so what one sees is a fair sample of those around it.
 */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "record/capture/watchpoints.h"

/* Set the first group and zero the rest. */
struct schedule {
    struct watch *watch;
    unsigned watchpoints, pools, pool_stride;
    bool may_use_spots;
    int64_t shortest_run; /* of slices in a row that watch refills */
    unsigned random;

    uint64_t addresses[WATCHPOINTS]; /* the result: what each is to watch; 0 for nothing */

    int64_t began, due, turned, collected, listed;
    int64_t switching_cost, last_switching_cost; /* the first is a mean of late */
    double share, refill_credit, collection_period;
    bool watches_refills;
    unsigned run_left;
    unsigned ranked[WATCH_POOLS], turn; /* the pools, and the rank of the one whose turn it is, from 1 */
    double activity[WATCH_POOLS], spot_hits[WATCH_POOLS], collections; /* of late; the first in objects */
    struct {
        uint64_t hits, cost, collections, objects[WATCH_POOLS], spot_hits[WATCH_POOLS];
    } last; /* the watch's, at `began` */
};

/* Begins the next slice, which lasts until `due`. */
void schedule_next(struct schedule *schedule, int64_t now);

/* Takes in the CPU time in which the watchpoints were moved. Where that is much, slices get longer. */
void schedule_count_switch(struct schedule *schedule, int64_t cost);

/* How many a pool has had of late, watched or not. */
static inline double schedule_refills(const struct schedule *schedule, unsigned pool)
{
    return schedule->activity[pool] * (SMALLEST_SLOT << pool) / schedule->watch->page_size;
}
