#include <criterion/criterion.h>

#include "base/common.h"
#include "record/sources/watchpoints/schedule.h"

#define FIRST_WORD 0x1000
#define STRIDE 16
#define FIRST_PAGE 0x500000
#define PAGE 65536
#define PAGES 3
#define SLICES 200000

static struct watch watch = {.first_word = FIRST_WORD, .page_size = PAGE};
static struct schedule schedule = {
    .watch = &watch, .watchpoints = WATCHPOINTS, .pools = WATCH_POOLS, .pool_stride = STRIDE, .may_use_spots = true};
static int64_t now = NS_PER_S;

/* Begins a slice, in which each pool makes so many objects. Returns its length. */
static double run_slice(const int objects[WATCH_POOLS])
{
    schedule_next(&schedule, now);
    watch.hits++;
    for (int pool = 0; pool < WATCH_POOLS; pool++)
        watch.objects[pool] += objects[pool];
    double length = (double)(schedule.due - now);
    now = schedule.due;
    return length;
}

static bool is_watched(int pool)
{
    for (int i = 0; i < WATCHPOINTS; i++) {
        if (schedule.addresses[i] == FIRST_WORD + (uint64_t)pool * STRIDE)
            return true;
    }
    return false;
}

/* Returns the part of the time in which that pool was watched. */
static double expect_fair_scales(int64_t overdraft, int pool_of_interest)
{
    double time = 0, watched = 0, scaled[WATCH_POOLS] = {0};
    for (int i = 0; i < SLICES; i++) {
        watch.paid_until = now + overdraft;
        double length = run_slice((int[]){900, 0, 10, 10, 5000});
        time += length;
        watched += length * is_watched(pool_of_interest);
        for (int pool = 0; pool < WATCH_POOLS; pool++)
            scaled[pool] += length * is_watched(pool) * watch.scale[pool] / WATCH_UNIT;
    }
    for (int pool = 0; pool < WATCH_POOLS; pool++)
        cr_assert_float_eq(scaled[pool] / time, 1, 0.02, "pool %d: %f", pool, scaled[pool] / time);
    return watched / time;
}

Test(schedule, within_the_budget_a_busy_pool_is_always_watched_and_the_others_fairly)
{
    cr_assert_gt(expect_fair_scales(0, 4), 0.999);
}

Test(schedule, over_the_budget_each_pool_is_watched_less_and_scaled_to_match)
{
    cr_assert_float_eq(expect_fair_scales(600 * NS_PER_MS, 4), 0.25, 0.01);
}

/* Returns the length of the next slice, over the budget. */
static double slice_after_switches(int count, int64_t cost)
{
    while (count--)
        schedule_count_switch(&schedule, cost);
    watch.paid_until = now + 600 * NS_PER_MS;
    return run_slice((int[]){900, 0, 10, 10, 5000});
}

Test(schedule, dear_switches_lengthen_the_slices_but_one_that_was_held_up_does_not)
{
    cr_assert_leq(slice_after_switches(100, 50 * NS_PER_US), 6 * NS_PER_MS);
    cr_assert_leq(slice_after_switches(1, 100 * NS_PER_MS), 6 * NS_PER_MS);
    cr_assert_leq(slice_after_switches(1, 50 * NS_PER_US), 6 * NS_PER_MS);
    cr_assert_geq(slice_after_switches(20, 10 * NS_PER_MS), 100 * NS_PER_MS);
}

Test(schedule, long_runs_are_as_fair)
{
    schedule.shortest_run = 24 * NS_PER_MS;
    cr_assert_float_eq(expect_fair_scales(600 * NS_PER_MS, 4), 0.25, 0.01);
}

Test(schedule, the_time_that_hits_take_does_not_count_as_watched)
{
    double working = 0, scaled = 0;
    for (int i = 0; i < SLICES; i++) {
        watch.paid_until = now + 600 * NS_PER_MS;
        double length = run_slice((int[]){1000, 0, 0, 0, 0}), cost = is_watched(0) ? length / 2 : 0;
        watch.cost += (uint64_t)cost;
        working += length - cost;
        scaled += (length - cost) * is_watched(0) * watch.scale[0] / WATCH_UNIT;
    }
    cr_assert_float_eq(scaled / working, 1, 0.02);
}

Test(schedule, a_single_watchpoint_serves_every_pool)
{
    schedule.watchpoints = 1;
    cr_assert_float_eq(expect_fair_scales(0, 1), 0.2, 0.01);
}

/* Wherever in a page an object begins, the weights of the spots there come to one over time. */
Test(schedule, spots_weigh_every_place_alike)
{
    double time = 0, weights[16] = {0}, places[16] = {0};
    for (int place = 0; place < PAGE / SMALLEST_SLOT; place++)
        places[place % 16] += PAGES;
    for (watch.page_count = 0; watch.page_count < PAGES; watch.page_count++)
        watch.pages[watch.page_count] = FIRST_PAGE + (uint64_t)watch.page_count * PAGE;

    for (int i = 0; i < SLICES; i++) {
        watch.collections++;
        double length = run_slice((int[]){3000, 0, 1000, 0, 5000});
        time += length;
        for (int j = 0; j < WATCHPOINTS && schedule.addresses[j] >= FIRST_PAGE; j++) {
            const struct spot *spot = &watch.spots[j];
            cr_assert(spot->address == schedule.addresses[j] && spot->address % SMALLEST_SLOT == 0 &&
                      spot->address < FIRST_PAGE + PAGES * PAGE);
            weights[spot->address % PAGE / SMALLEST_SLOT % 16] += length * spot->weight;
        }
    }
    for (int i = 0; i < 16; i++)
        cr_assert_float_eq(weights[i] / time / places[i], 1, 0.06, "place %d: %f", i, weights[i] / time / places[i]);
}

Test(schedule, a_large_heap_gets_no_spots)
{
    watch.page_count = WATCH_PAGES;
    for (int i = 0; i < 100; i++) {
        watch.collections++;
        run_slice((int[]){1000, 0, 0, 0, 0});
        cr_assert(is_watched(0) && !watch.drawn_pages);
    }
}

Test(schedule, only_a_slice_that_overruns_by_far_is_a_break)
{
    run_slice((int[WATCH_POOLS]){0});
    now += 50 * NS_PER_MS;
    run_slice((int[WATCH_POOLS]){0});
    cr_assert_eq(watch.breaks, 0);
    now += NS_PER_S;
    run_slice((int[WATCH_POOLS]){0});
    cr_assert_eq(watch.breaks, 1);
}
