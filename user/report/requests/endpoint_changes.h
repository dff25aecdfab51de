/* Endpoints and jobs on the two sides of a comparison. Each array has the side before, and then the one after. */
#pragma once

#include "report/model/profile.h"

struct endpoint_change {
    const char *name;
    bool is_job;
    int64_t count[2], p50[2], p99[2]; /* FIGURE_UNKNOWN as in endpoints.h */
    double each[2], variance[2];      /* the metric's weight for each request, where the count is above 0 */
};

struct endpoint_changes {
    VEC_OF(struct endpoint_change);
};

/* The names are kept in `strings`. Those that changed by more than chance come first, the dearest change first. */
int endpoint_changes_find(struct endpoint_changes *changes, const struct profile *const profiles[2], enum metric metric,
                          struct intern *strings);

static inline bool endpoint_change_is_known(const struct endpoint_change *change)
{
    return change->count[0] > 0 && change->count[1] > 0;
}

/* Twice the standard error of the change in `each`, and whether that change is within three. */
double endpoint_change_error(const struct endpoint_change *change);
bool endpoint_change_is_noise(const struct endpoint_change *change);
