#include "record/sources/watchpoints/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"

#define SHORTEST_SPOT_SLICE NS_PER_MS
#define SHORT_SLICE (4 * NS_PER_MS)
#define LONG_SLICE (20 * NS_PER_MS)
#define MOST_SLOWING 0.6 /* of a slice, that its hits are believed to have taken */
#define IDLE_TURN (100 * NS_PER_MS)
#define MOST_LATE (200 * NS_PER_MS) /* a slice that overruns by more is a break */

/* Hits are scaled for the slices that miss them. In one that lasts too long, that would give a few lines too much. */
#define MOST_OVERSTAY (2 * SHORT_SLICE)

/* Hits may overdraw their budget for a burst. From there each step halves the time in which refills are watched. */
#define BURST_OVERDRAFT (300 * NS_PER_MS)
#define OVERDRAFT_STEP (150 * NS_PER_MS)
#define LEAST_SHARE 0.02

#define SWITCHING_BUDGET_DIVISOR 30 /* of the profiler's time */
#define MOST_SWITCHING_RISE 8       /* times, from one switch to the next */

#define ACTIVITY_MEMORY (500 * NS_PER_MS)

/* Spots are drawn once the same few pages have served this many collections, and for as long as more follow. */
#define COLLECTIONS_FOR_SPOTS 24
#define LONGEST_COLLECTION_PERIOD (500 * NS_PER_MS)
#define RELIST_PERIOD (2 * NS_PER_S)

/*
 * Spots are fair but few, and refills are the fairer the more pages a pool goes through between two collections. Spots
 * carry half of its weight once it has had this many hits of late for each such page.
 */
#define HALFWAY_HITS_A_PAGE 6
#define FEWEST_HALFWAY_HITS 20
#define SPOT_MEMORY (10 * NS_PER_S)

static double draw(struct schedule *schedule)
{
    return rand_r(&schedule->random) / (RAND_MAX + 1.0);
}

/* Takes in what the slice just ended saw. Returns whether that was anything. */
static bool learn(struct schedule *schedule, int64_t now)
{
    const struct watch *watch = schedule->watch;
    double passed = (double)(now - schedule->began);
    for (unsigned pool = 0; pool < schedule->pools; pool++) {
        uint64_t objects = watch->objects[pool], hits = watch->spot_hits[pool];
        schedule->activity[pool] = schedule->activity[pool] * exp(-passed / ACTIVITY_MEMORY) +
                                   (double)(objects - schedule->last.objects[pool]);
        schedule->spot_hits[pool] =
            schedule->spot_hits[pool] * exp(-passed / SPOT_MEMORY) + (double)(hits - schedule->last.spot_hits[pool]);
        schedule->last.objects[pool] = objects;
        schedule->last.spot_hits[pool] = hits;
    }

    /* While it is in a hit the process makes no objects, so that part of a slice is as if it had not been. */
    uint64_t cost = watch->cost;
    if (schedule->watches_refills)
        schedule->refill_credit +=
            (1 - schedule->share) * MIN((double)(cost - schedule->last.cost) / passed, MOST_SLOWING);
    schedule->last.cost = cost;

    uint64_t collections = watch->collections, hits = watch->hits;
    schedule->collections *= exp(-passed / ACTIVITY_MEMORY);
    if (collections > schedule->last.collections) {
        schedule->collections +=
            MAX((double)collections - (double)MAX(schedule->last.collections, watch->first_collection), 0);
        double period = (double)(now - schedule->collected) / (double)(collections - schedule->last.collections);
        schedule->collection_period += (MIN(period, LONG_SLICE) - schedule->collection_period) / 4;
        schedule->collected = now;
    }
    schedule->last.collections = collections;
    bool was_hit = hits != schedule->last.hits;
    schedule->last.hits = hits;
    return was_hit;
}

/* Says how much of the weight spots carry. Returns the part of the time that they are to get, which may be 0. */
static double plan_spots(struct schedule *schedule, int64_t now)
{
    struct watch *watch = schedule->watch;
    uint32_t pages = watch->page_count;
    if (pages < WATCH_PAGES)
        schedule->listed = now;
    else if (now - schedule->listed > RELIST_PERIOD)
        watch->owner = 0; /* the heap may have shrunk, or another process's be small */

    bool is_small = schedule->may_use_spots && pages < WATCH_PAGES &&
                    watch->collections - watch->first_collection >= COLLECTIONS_FOR_SPOTS &&
                    now - schedule->collected < LONGEST_COLLECTION_PERIOD;
    double most = 0;
    for (unsigned pool = 0; pool < schedule->pools; pool++) {
        schedule->spot_hits[pool] *= is_small;
        double pages_used = schedule_refills(schedule, pool) / (schedule->collections + 1);
        double halfway = MAX(HALFWAY_HITS_A_PAGE * pages_used, FEWEST_HALFWAY_HITS);
        double part = 1 - 1 / (1 + pow(schedule->spot_hits[pool] / halfway, 2));
        watch->spot_part[pool] = (uint32_t)(part * WATCH_UNIT);
        most = MAX(most, part);
    }
    watch->drawn_pages = is_small ? pages : 0;
    return is_small && pages ? 0.4 + 0.4 * most : 0;
}

/*
 * A page is a row of places of the smallest size, and a slot of pool N begins at every 2^Nth. A spot is drawn for a
 * pool, as often as that is busy, but a page may be any pool's by the time that it is used. So its weight counts every
 * way in which it could have been drawn.
 */
static void draw_spot(struct schedule *schedule, unsigned index, uint32_t pages, double share)
{
    struct watch *watch = schedule->watch;
    unsigned places = watch->page_size / SMALLEST_SLOT, pool = 0;
    double odds[WATCH_POOLS] = {0}, sum = 0;
    for (unsigned i = 0; i < schedule->pools; i++)
        sum += odds[i] = schedule->activity[i] + 1;
    for (double left = draw(schedule) * sum; pool + 1 < schedule->pools && left >= odds[pool]; pool++)
        left -= odds[pool];

    unsigned place = (unsigned)(draw(schedule) * (((places - 1) >> pool) + 1)) << pool;
    double chance = 0;
    for (unsigned i = 0; i < schedule->pools && place % (1U << i) == 0; i++)
        chance += odds[i] / sum / (((places - 1) >> i) + 1) / pages;

    uint64_t address = watch->pages[(size_t)(draw(schedule) * pages)] + (uint64_t)place * SMALLEST_SLOT;
    address += (SMALLEST_SLOT - address % SMALLEST_SLOT) % SMALLEST_SLOT;
    watch->spots[index] = (struct spot){
        .address = address, .pool = pool, .weight = (uint32_t)MIN(1 / (chance * share * schedule->watchpoints), 1e9)};
    schedule->addresses[index] = address;
}

/* Busiest first; of equals, the smaller slots. */
static void rank_pools(struct schedule *schedule)
{
    unsigned *ranked = schedule->ranked;
    for (unsigned pool = 0; pool < schedule->pools; pool++) {
        unsigned at = pool;
        for (; at > 0 && schedule->activity[ranked[at - 1]] < schedule->activity[pool]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = pool;
    }
}

/* The busiest pools have a watchpoint each, and the rest share the last. */
static unsigned steady_pools(const struct schedule *schedule)
{
    return MIN(schedule->watchpoints, schedule->pools) - 1;
}

/* Ranks hold until each has had its turn. Else a pool would rise by being watched, and leave the others short. */
static void pass_turn(struct schedule *schedule, int64_t now)
{
    if (!schedule->turn || schedule->turn == schedule->pools) {
        rank_pools(schedule);
        schedule->turn = steady_pools(schedule);
    }
    schedule->turn++;
    schedule->turned = now;
}

static void watch_refills(struct schedule *schedule, double share)
{
    struct watch *watch = schedule->watch;
    unsigned steady = steady_pools(schedule);
    bool is_wanted[WATCH_POOLS] = {0};
    for (unsigned rank = 0; rank < schedule->pools; rank++) {
        unsigned pool = schedule->ranked[rank], sharers = rank < steady ? 1 : schedule->pools - steady;
        watch->scale[pool] = (uint32_t)(WATCH_UNIT * sharers / share);
        is_wanted[pool] = rank < steady || rank + 1 == schedule->turn;
    }

    /* A watchpoint that can stay where it is does. */
    for (unsigned i = 0; i < schedule->watchpoints; i++) {
        uint64_t pool = (schedule->addresses[i] - watch->first_word) / schedule->pool_stride;
        if (pool < schedule->pools && is_wanted[pool])
            is_wanted[pool] = false;
        else
            schedule->addresses[i] = 0;
    }
    for (unsigned pool = 0, i = 0; pool < schedule->pools; pool++) {
        if (!is_wanted[pool])
            continue;
        while (schedule->addresses[i])
            i++;
        schedule->addresses[i] = watch->first_word + (uint64_t)pool * schedule->pool_stride;
        watch->watched_since[pool] = schedule->began;
    }
}

/*
 * Refills earn their share of each slice, and are watched for a run of slices once they have earned it. The share holds
 * from the end of one run to the end of the next, since the run's hits are scaled by it.
 */
static void choose(struct schedule *schedule, int64_t now, double slice, bool was_hit)
{
    double run = schedule->share < 1 ? ceil(MAX((double)schedule->shortest_run / slice, 1)) : 1;
    schedule->refill_credit += schedule->share;
    if (!schedule->run_left && (schedule->refill_credit >= run || schedule->share == 1)) {
        schedule->run_left = (unsigned)run;
        if (schedule->share < 1 || was_hit || !schedule->turn || now - schedule->turned >= IDLE_TURN)
            pass_turn(schedule, now);
    }
    schedule->watches_refills = schedule->run_left;
    schedule->run_left -= schedule->watches_refills;
    schedule->refill_credit -= schedule->watches_refills;
}

/*
 * A switch waits for the target's CPU, which a hypervisor may hold up for a tenth of a second. That says nothing of the
 * next one, so a leap in the cost counts in full only when it has come twice.
 */
void schedule_count_switch(struct schedule *schedule, int64_t cost)
{
    int64_t believed = MIN(cost, MOST_SWITCHING_RISE * MAX(schedule->last_switching_cost, schedule->switching_cost));
    schedule->switching_cost += (believed - schedule->switching_cost) / 16;
    schedule->last_switching_cost = cost;
}

void schedule_next(struct schedule *schedule, int64_t now)
{
    struct watch *watch = schedule->watch;
    if (schedule->due && now - schedule->due > MOST_LATE)
        watch->breaks++;
    bool was_hit = learn(schedule, now);

    double overdraft = (double)((int64_t)watch->paid_until - now - BURST_OVERDRAFT) / OVERDRAFT_STEP;
    double spot_share = plan_spots(schedule, now);
    if (!schedule->due || (schedule->watches_refills && !schedule->run_left))
        schedule->share = MIN(MAX(exp2(-MAX(overdraft, 0)), LEAST_SHARE), 1 - spot_share);
    uint32_t pages = spot_share > 0 ? watch->drawn_pages : 0;

    /* A spot is hit at most once between two collections, so there is no gain in moving it more often. */
    double slice = pages                 ? MAX(schedule->collection_period, SHORTEST_SPOT_SLICE)
                   : schedule->share < 1 ? SHORT_SLICE
                                         : LONG_SLICE;
    slice = MAX(slice, (double)(schedule->switching_cost * SWITCHING_BUDGET_DIVISOR));
    schedule->began = now;
    schedule->due = now + (int64_t)(slice * (0.5 + draw(schedule)));
    watch->slice_until = schedule->due + MOST_OVERSTAY;

    choose(schedule, now, slice, was_hit);
    if (schedule->watches_refills) {
        watch_refills(schedule, schedule->share);
    } else if (pages) {
        for (unsigned i = 0; i < schedule->watchpoints; i++)
            draw_spot(schedule, i, pages, 1 - schedule->share);
    } else {
        memset(schedule->addresses, 0, sizeof(schedule->addresses));
    }
}
