/*
 * Names a node by the way to it, as a Ruby programmer would write that: Cache::STORE, $audit, Thread[:trail].@steps.
 * A way begins anew at each class that has a name, and at each thread. No key or index of a collection is in it.
 */
#pragma once

#include "inspect/heap/graph/graph.h"

/* Set the first group, and zero the rest. */
struct paths {
    const struct graph *graph;
    struct decoder *decoder; /* whose `edge` it takes over */

    struct intern texts;
    struct map of_node; /* to 1 + the id of its text */
    struct map of_edge; /* by a node and a slot, to 1 + its index below */
    VEC(struct named_edge {
        struct edge_name name;
        enum tier tier;
    }) edges;
    uint32_t decoding;
};

/* The text lasts as long as `paths`. Returns 0 or -ENOMEM. */
int paths_name(struct paths *paths, uint32_t node, const char **out);

void paths_release(struct paths *paths);
