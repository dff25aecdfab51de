/* The hottest functions, by self and by total weight. */
#pragma once

#include "model/view.h"

struct method_row {
    uint32_t function; /* PROFILE_NONE gathers the stacks with no frame to show */
    int64_t self;
    int64_t total; /* a recursive function counts once a stack */
};

struct method_table {
    VEC_OF(struct method_row); /* by self, then total, falling */
    int64_t weight;            /* of all that was counted */
};

/* `threads` has a flag for each of the profile's threads, and says which to count; NULL counts all. */
int methods_build(struct method_table *table, const struct profile *profile, enum metric metric, enum frame_set frames,
                  const bool *threads);

void methods_sort_by_total(struct method_table *table);

/* Release a table with vec_release. */
