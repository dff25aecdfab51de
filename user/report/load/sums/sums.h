/*
 * Private to loading: hands events to the profile. If that has a grain, it adds each to the row that differs from it
 * only in time and weight, so memory grows with what is distinct and not with time.
 */
#pragma once

#include "report/model/profile.h"

/* Zeroed, it is ready for use. The ids of each table are the indices of the profile's rows. */
struct sums {
    struct intern samples, spans, cycles;
};

/* The number of the stretch of that length, counted from 1970, in which a time of the profile lies. */
static inline int64_t stretch_of(const struct profile *profile, int64_t time, int64_t length)
{
    return length >= GRAIN_WHOLE ? 0 : (profile->unix_start + time) / length;
}

/* The part of an amount that falls from `from` to `to` of `whole`. The parts of one whole add up to the amount. */
int64_t share_between(int64_t amount, int64_t from, int64_t to, int64_t whole);

/* All give 0 or -ENOMEM. A span that `is_sum` is not divided among grains. */
int sums_add_sample(struct sums *sums, struct profile *profile, const struct profile_sample *sample);
int sums_add_span(struct sums *sums, struct profile *profile, const struct profile_span *span, bool is_sum);
int sums_add_cycle(struct sums *sums, struct profile *profile, const struct gc_event *cycle);

void sums_release(struct sums *sums);

static inline uint32_t count_add(uint32_t left, uint32_t right)
{
    return MIN((uint64_t)left + right, UINT32_MAX);
}
