/*
 * Loads a range of time from recordings and directories. Of an agent's directory it reads the windows for a short
 * range, while they last, and else the coarsest rollups that fit. Among several files, a bad one is passed over.
 */
#pragma once

#include "base/text/calendar.h"
#include "report/model/profile.h"

/* Zeroed, it is all that there is. */
struct time_range {
    struct moment from, to;
    int64_t last; /* in place of `from`: so long before `to`, or before the end */
};

struct selection {
    const char *const *paths;
    size_t path_count;
    struct time_range range;
    struct profile_filter filter; /* but for its times */
    size_t most_bytes;            /* if the files are larger, only their trend is loaded. 0 for any size */
};

/* Logs the cause of a failure. -ENODATA means that the range has nothing, and -EDOM that it ends before it begins. */
int selection_load(const struct selection *selection, struct profile **out);

/* The range that ends where a profile begins, and is as long. */
struct time_range range_before(const struct profile *profile);
