/* The minutes of a profile's trend that stand out. */
#pragma once

#include "report/model/profile.h"

enum minute_figure {
    MINUTE_CPU,
    MINUTE_GVL_WAIT,
    MINUTE_GC,
    MINUTE_REQUEST_TIME, /* up to here they are times, which can make a minute stand out */
    MINUTE_REQUESTS,
    MINUTE_LONGEST_REQUEST,
    MINUTE_FIGURES,
};

struct minute {
    int64_t start, end;
    int64_t figures[MINUTE_FIGURES];
    enum minute_figure worst; /* the time that is furthest above the usual */
    int64_t excess;           /* by so much */
};

struct minutes {
    VEC_OF(struct minute); /* the worst first */
    struct minute usual;   /* the median of each figure */
};

/* It lists none for a short profile, and none that is near the usual. Release the vector in any case. */
int minutes_rank(struct minutes *minutes, const struct profile *profile, size_t most);
