/* Goes once through all pages. It adds up their objects by class, and fills the graph if there is one. */
#pragma once

#include "inspect/heap/graph/graph.h"

/* Set the first group, and zero the rest. */
struct census {
    struct decoder *decoder; /* whose `edge` it takes over */
    struct graph *graph;     /* may be NULL. If memory runs out it is released, and this becomes NULL */
    void (*progress)(uint64_t done, uint64_t total);

    struct classes classes;
    int64_t slot_bytes, used_slot_bytes;
    struct gc_reading first, last;
};

/* Returns 0, -ENOMEM, -ESRCH, -E2BIG if its reads were used up, or -EAGAIN if objects have been moved meanwhile. */
int census_take(struct census *census);

/* The last two again, for reads that come after it. */
int census_check(struct census *census);
