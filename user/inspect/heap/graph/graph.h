/* A heap's objects as numbered nodes, in address order, with their edges. Node 0 stands for the roots. */
#pragma once

#include "base/containers/trie.h"
#include "inspect/heap/objects/classes.h"

/* What a graph takes for each slot at its peak, with two edges. */
#define GRAPH_BYTES_A_SLOT 100

/* An edge has a slot while the pages are read, and then a node. */
#define EDGE(target, tier) ((uint32_t)(target) << 3 | (tier))
#define EDGE_TARGET(edge) ((edge) >> 3)
#define EDGE_TIER(edge) ((edge)&7)

struct graph {
    uint32_t count;
    uint32_t *slot, *class;
    uint64_t *bytes;
    uint8_t *traits;
    uint32_t *first_edge; /* and one past the last */
    struct id_vec edges;

    /* Of the way by which graph_reach came to a node: its last step, and its first after a namespace. */
    uint32_t *via, *anchor;

    /* Until graph_link. An epoch is a run of nodes that were read while no object was freed. */
    uint32_t *node_of_slot;
    struct id_vec epochs; /* the first node of each */
};

/* Makes node 0. All that return an int give 0 or -ENOMEM. */
int graph_init(struct graph *graph, uint32_t slots);
void graph_release(struct graph *graph);

/* Makes a node of the edges that were added since the last. */
void graph_add(struct graph *graph, uint32_t slot, uint32_t class, const struct object *object);

/*
 * Points the edges at nodes. Between two epochs a slot may have gone to another object, so an edge across them stays
 * only if its object is old, or can never get old and is still there.
 */
void graph_link(struct graph *graph, struct heap *heap, struct classes *classes);

/* Finds a shortest way to each node among the surest ones, and drops the edges that are less sure than that. */
int graph_reach(struct graph *graph);
