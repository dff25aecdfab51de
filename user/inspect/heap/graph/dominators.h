/*
 * A node dominates another if every way from the roots to that one leads through it: were it let go, both would be
 * freed. This finds each node's nearest dominator, by the method called semi-NCA.
 */
#pragma once

#include "inspect/heap/graph/graph.h"

/* The nodes that can be reached, by their rank in a depth-first search. The roots have rank 0. */
struct dominators {
    uint32_t count;
    uint32_t *node;
    uint32_t *dominator; /* a lower rank */
};

/* It frees the graph's edges. Returns 0 or -ENOMEM; release them in either case. */
int dominators_find(struct dominators *tree, struct graph *graph);
void dominators_release(struct dominators *tree);
