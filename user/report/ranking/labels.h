/* A metric by the values of one label. */
#pragma once

#include "report/analysis/chance.h"
#include "report/model/profile.h"

struct label_row {
    const char *value; /* NULL for what lacks the label */
    int64_t weight;
    double variance;
};

struct label_table {
    VEC_OF(struct label_row); /* the weightiest first */
    int64_t weight;
    struct chance chance;
};

/* Fills a zeroed table. `threads` has a flag for each of the profile's. Release it even after a failure. */
int labels_rank(struct label_table *table, const struct profile *profile, enum metric metric, const char *key,
                const bool *threads);
