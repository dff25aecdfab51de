#include "inspect/heap/graph/dominators.h"

#include "base/common.h"

/* For each rank, those that have an edge to it, but for its parent in the search. */
struct callers {
    uint32_t *end, *ranks;
};

/* Leaves each rank's parent in `dominator`. `next` is room for the next edge of each. */
static void search(struct dominators *tree, const struct graph *graph, uint32_t *rank_of, uint32_t *next)
{
    tree->count = 1;
    for (uint32_t rank = 0; rank || next[0] < graph->first_edge[1];) {
        if (next[rank] == graph->first_edge[tree->node[rank] + 1]) {
            rank = tree->dominator[rank];
            continue;
        }
        uint32_t target = EDGE_TARGET(graph->edges.items[next[rank]++]);
        if (rank_of[target] || !target)
            continue;
        tree->dominator[tree->count] = rank;
        rank = rank_of[target] = tree->count++;
        tree->node[rank] = target;
        next[rank] = graph->first_edge[target];
    }
}

/* The first round counts them, and the second places them. */
static int find_callers(struct callers *callers, const struct dominators *tree, const struct graph *graph,
                        const uint32_t *rank_of)
{
    for (int round = 0; round < 2; round++) {
        for (uint32_t rank = 0; rank < tree->count; rank++) {
            uint32_t node = tree->node[rank];
            for (uint32_t at = graph->first_edge[node]; at < graph->first_edge[node + 1]; at++) {
                uint32_t target = rank_of[EDGE_TARGET(graph->edges.items[at])];
                if (tree->dominator[target] != rank && round)
                    callers->ranks[callers->end[target]++] = rank;
                else if (tree->dominator[target] != rank)
                    callers->end[target + 1]++;
            }
        }
        for (uint32_t rank = 0; !round && rank < tree->count; rank++)
            callers->end[rank + 1] += callers->end[rank];
        if (!round && !(callers->ranks = calloc(callers->end[tree->count] + 1ULL, sizeof(*callers->ranks))))
            return -ENOMEM;
    }
    return 0;
}

/* The ranks above `done` hang in a forest. Gives the lowest semidominator on the way up from one, and halves that way.
 */
static uint32_t lowest_above(uint32_t rank, uint32_t done, uint32_t *ancestor, uint32_t *lowest)
{
    uint32_t result = UINT32_MAX;
    for (; rank > done; rank = ancestor[rank]) {
        uint32_t above = ancestor[rank];
        if (above > done) {
            lowest[rank] = MIN(lowest[rank], lowest[above]);
            ancestor[rank] = ancestor[above];
        }
        result = MIN(result, lowest[rank]);
    }
    return result;
}

/*
 * Walking up from the parent to the semidominator could take as long as the tree is deep. So each rank also gets a
 * jump further up, placed as in a skew-binary list, which makes that walk logarithmic.
 */
static void narrow(struct dominators *tree, const uint32_t *semi, uint32_t *jump, uint32_t *depth)
{
    jump[0] = depth[0] = 0;
    for (uint32_t rank = 1; rank < tree->count; rank++) {
        uint32_t above = tree->dominator[rank];
        while (above > semi[rank])
            above = jump[above] > semi[rank] ? jump[above] : tree->dominator[above];
        tree->dominator[rank] = above;
        depth[rank] = depth[above] + 1;
        bool is_even = depth[above] - depth[jump[above]] == depth[jump[above]] - depth[jump[jump[above]]];
        jump[rank] = is_even ? jump[jump[above]] : above;
    }
}

static int solve(struct dominators *tree, const struct callers *callers, uint32_t *semi, uint32_t *ancestor)
{
    uint32_t *lowest = calloc(tree->count, sizeof(*lowest));
    if (!lowest)
        return -ENOMEM;
    for (uint32_t rank = tree->count - 1; rank > 0; rank--) {
        uint32_t best = ancestor[rank] = tree->dominator[rank];
        for (uint32_t at = callers->end[rank - 1]; at < callers->end[rank]; at++) {
            uint32_t caller = callers->ranks[at];
            best = MIN(best, caller <= rank ? caller : lowest_above(caller, rank, ancestor, lowest));
        }
        semi[rank] = lowest[rank] = best;
    }
    narrow(tree, semi, ancestor, lowest);
    free(lowest);
    return 0;
}

int dominators_find(struct dominators *tree, struct graph *graph)
{
    size_t room = graph->count + 1ULL;
    *tree = (struct dominators){0, calloc(room, sizeof(uint32_t)), calloc(room, sizeof(uint32_t))};
    uint32_t *first = calloc(room, sizeof(*first)), *second = calloc(room, sizeof(*second)); /* each serves twice */
    struct callers callers = {calloc(room, sizeof(*callers.end)), NULL};
    int result = tree->node && tree->dominator && first && second && callers.end ? 0 : -ENOMEM;
    if (result == 0)
        search(tree, graph, first, second);
    result = result ?: find_callers(&callers, tree, graph, first);
    vec_release(&graph->edges);
    result = result ?: solve(tree, &callers, first, second);
    free(first);
    free(second);
    free(callers.end);
    free(callers.ranks);
    return result;
}

void dominators_release(struct dominators *tree)
{
    free(tree->node);
    free(tree->dominator);
}
