/* Loads recordings one by one, in the order of their starts. profile_load is the same for those that are open. */
#pragma once

#include "report/model/profile.h"

/* Zeroed, it keeps every event. */
struct load_plan {
    int64_t unix_start; /* of the profile, and no later than any recording's; 0 for the first one's */
    int64_t grain;      /* see struct profile. It cannot be 0 if a recording's is not */
    int64_t end;        /* in the profile's time; it is needed with `slot` */
    int64_t slot;       /* the length of each row of the trend; 0 for none */
    int64_t level_step; /* a process keeps one level for each such time; 0 for all */
    size_t most_rows;   /* of sums and stacks. Past it the load fails with -E2BIG, and logs nothing. 0 for any number */
    bool merges_places; /* a native function has one frame, with no address or line */
    bool is_trend_only; /* the profile gets no metric */
};

struct loader;

/* Gives a loader even if it fails, unless that is NULL. */
int loader_new(const struct profile_filter *filter, const struct load_plan *plan, struct loader **out);
int loader_add(struct loader *loader, const struct store_reader *reader);

/* Frees the loader, and gives the profile unless `error` or its own work fails. Returns that failure. */
int loader_finish(struct loader *loader, int error, struct profile **out);
