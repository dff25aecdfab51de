/*
 * Private to loading: hands requests to the profile. If that has a grain, those of one thread and endpoint that took
 * about as long share a row. But one that is among the slowest of its endpoint so far keeps its own, with its profile.
 */
#pragma once

#include "report/model/profile.h"

#define SLOWEST_KEPT 5

struct slowest {
    int64_t durations[SLOWEST_KEPT];
};

/* Zeroed, it is ready for use. */
struct request_sums {
    struct intern keys;
    struct id_vec rows;   /* by key: the index of the first request that had it */
    struct map endpoints; /* to 1 + an index below */
    VEC(struct slowest) slowest;
};

/* Gives the index of the row that has it, and of the one under which what ran in it goes. Returns 0 or -ENOMEM. */
int request_sums_add(struct request_sums *sums, struct profile *profile, struct profile_request request, uint32_t *row,
                     uint32_t *owner);
int request_sums_add_trips(struct profile *profile, uint32_t row, struct profile_trips trips);

void request_sums_release(struct request_sums *sums);
