#include "inspect/heap/graph/dominators.h"

#include <criterion/criterion.h>

#define NODES 40

/* For each node, a bit for each that it points to. */
static uint64_t edges[NODES];

static uint64_t reached_without(uint32_t removed)
{
    uint64_t reached = 1;
    for (uint64_t before = 0; before != reached;) {
        before = reached;
        for (uint32_t node = 0; node < NODES; node++)
            reached |= reached >> node & 1 && node != removed ? edges[node] : 0;
    }
    return reached;
}

static void make_graph(struct graph *graph, unsigned short seed[3], long sparseness)
{
    cr_assert_eq(graph_init(graph, NODES), 0);
    for (uint32_t node = 0; node < NODES; node++) {
        edges[node] = 0;
        for (uint32_t target = 1; target < NODES; target++) {
            if (nrand48(seed) % sparseness == 0 && vec_push(&graph->edges, EDGE(target, TIER_DATA)) == 0)
                edges[node] |= UINT64_C(1) << target;
        }
        graph_add(graph, node, 0, &(struct object){0});
    }
}

Test(dominators, a_node_dominates_just_what_is_lost_without_it)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 500; round++) {
        struct graph graph;
        struct dominators found;
        uint64_t below[NODES] = {0};

        make_graph(&graph, seed, 8 + round % 24);
        cr_assert_eq(dominators_find(&found, &graph), 0);
        uint64_t all = reached_without(NODES);
        cr_assert_eq(found.count, (uint32_t)__builtin_popcountll(all));
        for (uint32_t rank = found.count - 1; rank > 0; rank--) {
            uint32_t node = found.node[rank];
            cr_assert_eq(below[node], all & ~reached_without(node), "round %d, node %u", round, node);
            below[found.node[found.dominator[rank]]] |= below[node] | UINT64_C(1) << node;
        }
        dominators_release(&found);
        graph_release(&graph);
    }
}
