#include "inspect/heap/graph/graph.h"

#include <string.h>

#include "base/common.h"

#define UNREACHED UINT8_MAX

int graph_init(struct graph *graph, uint32_t slots)
{
    size_t room = (size_t)slots + 2;
    *graph = (struct graph){
        .slot = calloc(room, sizeof(*graph->slot)),
        .class = calloc(room, sizeof(*graph->class)),
        .bytes = calloc(room, sizeof(*graph->bytes)),
        .traits = calloc(room, sizeof(*graph->traits)),
        .first_edge = calloc(room, sizeof(*graph->first_edge)),
        .node_of_slot = calloc(room, sizeof(*graph->node_of_slot)),
    };
    return graph->slot && graph->class && graph->bytes && graph->traits && graph->first_edge && graph->node_of_slot
               ? vec_push(&graph->epochs, 0)
               : -ENOMEM;
}

void graph_release(struct graph *graph)
{
    void *arrays[] = {graph->slot,       graph->class, graph->bytes,  graph->traits,
                      graph->first_edge, graph->via,   graph->anchor, graph->node_of_slot};
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        free(arrays[i]);
    vec_release(&graph->edges);
    vec_release(&graph->epochs);
    *graph = (struct graph){0};
}

void graph_add(struct graph *graph, uint32_t slot, uint32_t class, const struct object *object)
{
    uint32_t node = graph->count++;
    graph->slot[node] = slot;
    graph->class[node] = class;
    graph->bytes[node] = object->bytes;
    graph->traits[node] = object->traits;
    graph->first_edge[node + 1] = graph->edges.count;
    graph->node_of_slot[slot] = node;
}

static bool is_still_there(const struct graph *graph, struct heap *heap, struct classes *classes, uint32_t node)
{
    uint64_t slot[2];
    return space_peek(heap->space, heap_address_of(heap, graph->slot[node]), slot, sizeof(slot)) && slot[0] &&
           classes_find(classes, heap, slot, &(bool){0}) == (int)graph->class[node];
}

void graph_link(struct graph *graph, struct heap *heap, struct classes *classes)
{
    uint32_t kept = 0, at = 0;
    space_forget(heap->space);
    for (size_t epoch = 0; epoch < graph->epochs.count; epoch++) {
        uint32_t first = graph->epochs.items[epoch];
        uint32_t end = epoch + 1 < graph->epochs.count ? graph->epochs.items[epoch + 1] : graph->count;
        for (uint32_t node = first; node < end; node++) {
            for (; at < graph->first_edge[node + 1]; at++) {
                uint32_t edge = graph->edges.items[at], target = graph->node_of_slot[EDGE_TARGET(edge)];
                if (target && target != node &&
                    ((target >= first && target < end) || graph->traits[target] & TRAIT_OLD ||
                     (graph->traits[target] & TRAIT_SHADY && is_still_there(graph, heap, classes, target))))
                    graph->edges.items[kept++] = EDGE(target, EDGE_TIER(edge));
            }
            graph->first_edge[node + 1] = kept;
        }
    }
    free(graph->node_of_slot);
    graph->node_of_slot = NULL;
}

static void drop_unsure_edges(struct graph *graph, const uint8_t *tiers)
{
    uint32_t kept = 0;
    for (uint32_t node = 0, at = 0; node < graph->count; node++) {
        for (; at < graph->first_edge[node + 1]; at++) {
            uint32_t edge = graph->edges.items[at];
            if (tiers[node] != UNREACHED && MAX(tiers[node], EDGE_TIER(edge)) <= tiers[EDGE_TARGET(edge)])
                graph->edges.items[kept++] = edge;
        }
        graph->first_edge[node + 1] = kept;
    }
}

static void search(struct graph *graph, uint8_t *tiers, uint32_t *queue)
{
    uint32_t reached = 1;
    memset(tiers + 1, UNREACHED, graph->count - 1);
    for (uint32_t tier = 0; tier < TIERS; tier++) {
        for (uint32_t i = 0; i < reached; i++) {
            uint32_t node = queue[i];
            for (uint32_t at = graph->first_edge[node]; at < graph->first_edge[node + 1]; at++) {
                uint32_t edge = graph->edges.items[at], target = EDGE_TARGET(edge);
                if (EDGE_TIER(edge) > tier || tiers[target] != UNREACHED)
                    continue;
                tiers[target] = tier;
                graph->via[target] = node;
                graph->anchor[target] = graph->traits[node] & TRAIT_NAMESPACE ? target : graph->anchor[node];
                queue[reached++] = target;
            }
        }
    }
}

int graph_reach(struct graph *graph)
{
    uint8_t *tiers = calloc(graph->count, sizeof(*tiers));
    uint32_t *queue = calloc(graph->count, sizeof(*queue));
    graph->via = calloc(graph->count, sizeof(*graph->via));
    graph->anchor = calloc(graph->count, sizeof(*graph->anchor));
    int result = tiers && queue && graph->via && graph->anchor ? 0 : -ENOMEM;
    if (result == 0) {
        search(graph, tiers, queue);
        drop_unsure_edges(graph, tiers);
    }
    free(tiers);
    free(queue);
    return result;
}
