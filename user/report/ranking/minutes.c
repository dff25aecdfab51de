#include "report/ranking/minutes.h"

#include <math.h>

#include "base/clock.h"

#define MINUTE (60 * NS_PER_S)
#define FEWEST_MINUTES 5
#define LEAST_EXCESS 0.1   /* of the usual */
#define LEAST_DEVIATIONS 4 /* of sampling */
#define LEAST_TIME (100 * NS_PER_MS)

static int gather(struct minutes *minutes, const struct profile *profile)
{
    vec_each(row, &profile->trend) {
        if (!minutes->count || (profile->unix_start + row->start) % MINUTE == 0)
            TRY(vec_push(minutes, (struct minute){.start = row->start}));
        struct minute *minute = vec_last(minutes);
        minute->end = row->start + row->duration;
        minute->figures[MINUTE_CPU] += row->cpu;
        minute->figures[MINUTE_GVL_WAIT] += row->gvl_wait;
        minute->figures[MINUTE_GC] += row->gc;
        minute->figures[MINUTE_REQUEST_TIME] += row->request_time;
        minute->figures[MINUTE_REQUESTS] += row->requests;
        minute->figures[MINUTE_LONGEST_REQUEST] = MAX(minute->figures[MINUTE_LONGEST_REQUEST], row->longest_request);
    }
    return 0;
}

static int compare_by_figure(const void *left, const void *right, void *figure)
{
    return COMPARE(((const struct minute *)left)->figures[*(int *)figure],
                   ((const struct minute *)right)->figures[*(int *)figure]);
}

static int compare_minutes(const void *left, const void *right)
{
    const struct minute *a = left, *b = right;
    return COMPARE(b->excess, a->excess) ?: COMPARE(a->start, b->start);
}

/* Both come in order of time, so `gap` moves on. */
static bool is_in_a_gap(const struct profile *profile, const struct minute *minute, size_t *gap)
{
    while (*gap < profile->gaps.count && profile->gaps.items[*gap].end < minute->end)
        ++*gap;
    return *gap < profile->gaps.count && profile->gaps.items[*gap].start <= minute->start;
}

int minutes_rank(struct minutes *minutes, const struct profile *profile, size_t most)
{
    size_t gap = 0;
    *minutes = (struct minutes){0};
    TRY(gather(minutes, profile));
    vec_keep(minutes, !is_in_a_gap(profile, row, &gap));
    minutes->count = minutes->count < FEWEST_MINUTES ? 0 : minutes->count;

    for (int figure = 0; minutes->count && figure < MINUTE_FIGURES; figure++) {
        qsort_r(minutes->items, minutes->count, sizeof(*minutes->items), compare_by_figure, &figure);
        int64_t usual = minutes->usual.figures[figure] = minutes->items[minutes->count / 2].figures[figure];
        double least =
            fmax(LEAST_EXCESS * (double)usual, LEAST_DEVIATIONS * sqrt((double)usual * (double)profile->period));
        vec_each(minute, minutes) {
            int64_t excess = minute->figures[figure] - usual;
            if (figure <= MINUTE_REQUEST_TIME && excess > MAX(minute->excess, LEAST_TIME) && (double)excess > least) {
                minute->excess = excess;
                minute->worst = figure;
            }
        }
    }
    vec_keep(minutes, row->excess);
    vec_sort(minutes, compare_minutes);
    minutes->count = MIN(minutes->count, most);
    return 0;
}
