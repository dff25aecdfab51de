#include "inspect/heap/census.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/objects/object.h"

#define LARGEST_PAGE 65536
#define HEADER_WORDS 96
#define UNSWEPT (UINT64_C(1) << 32) /* in the header's second word */

static void add_edge(void *context, uint64_t value, enum tier tier, struct edge_name name)
{
    (void)name;
    struct census *census = context;
    uint32_t slot = heap_slot_of(census->decoder->heap, value);
    if (slot != HEAP_NO_SLOT &&
        (census->graph->edges.count == UINT32_MAX || vec_push(&census->graph->edges, EDGE(slot, tier)) < 0))
        census->decoder->error = -ENOMEM;
}

static void drop_graph(struct census *census)
{
    struct decoder *decoder = census->decoder;
    graph_release(census->graph);
    census->graph = NULL;
    decoder_release(decoder);
    *decoder = (struct decoder){decoder->heap, .statics = decoder->statics};
}

/* Objects are freed while a sweep is under way, but a lazy one says which pages it has yet to come to. */
static uint64_t epoch_of(const struct gc_reading *gc)
{
    uint8_t mode = gc->flags & RUBY_GC_MODE_MASK;
    bool sweeps_unseen = mode > RUBY_GC_MARKING && gc->flags & RUBY_GC_SWEEPS_AT_ONCE;
    return 2 * (gc->count - (mode == RUBY_GC_MARKING)) - sweeps_unseen;
}

int census_check(struct census *census)
{
    struct heap *heap = census->decoder->heap;
    census->last = heap_read_gc(heap);
    if (!census->last.is_valid)
        return heap->space->budget < 0 ? -E2BIG : -ESRCH;
    bool is_moving =
        census->last.flags & RUBY_GC_COMPACTING && (census->last.flags & RUBY_GC_MODE_MASK) > RUBY_GC_MARKING;
    return is_moving || census->last.compactions != census->first.compactions ? -EAGAIN : 0;
}

/* If the epoch has changed since node `first`, the nodes from there on have one of their own. */
static int watch_epoch(struct census *census, uint32_t first)
{
    uint64_t before = epoch_of(&census->last);
    TRY(census_check(census));
    struct graph *graph = census->graph;
    if (graph && (before != epoch_of(&census->last) || before % 2) &&
        (vec_push(&graph->epochs, first) < 0 || vec_push(&graph->epochs, graph->count) < 0))
        drop_graph(census);
    return 0;
}

static int take_object(struct census *census, struct object *object, uint32_t slot, uint8_t traits)
{
    struct decoder *decoder = census->decoder;
    bool is_plain;
    int class = classes_find(&census->classes, decoder->heap, object->slot, &is_plain);
    TRY(class);
    object_decode(decoder, object);
    if (!is_plain)
        decoder_edge(decoder, object->slot[1], TIER_CODE, INNER);
    object->traits |= traits;
    if (decoder->error && census->graph)
        drop_graph(census);
    if (census->graph)
        graph_add(census->graph, slot, class, object);

    struct class_sum *sum = &census->classes.sums.items[class];
    sum->objects++;
    sum->bytes += (int64_t)object->bytes;
    sum->old_objects += !!(traits & TRAIT_OLD);
    sum->old_bytes += traits & TRAIT_OLD ? (int64_t)object->bytes : 0;
    sum->is_estimate |= object->traits & TRAIT_ESTIMATE;
    census->used_slot_bytes += object->slot_size;
    return decoder->error;
}

/* What is in swap reads as free slots. */
static void read_body(struct space *space, uint64_t address, uint64_t *body, size_t size)
{
    if (space_read(space, address, body, size))
        return;
    for (size_t at = 0; at < size; at += SPACE_LINE_SIZE) {
        if (!space_read(space, address + at, body + at / 8, SPACE_LINE_SIZE))
            memset(body + at / 8, 0, SPACE_LINE_SIZE);
    }
}

/* A header has three bitmaps in a row: of objects without a write barrier, of the marked, and of the old. */
static int take_page(struct census *census, const struct page *page, uint64_t *body)
{
    struct heap *heap = census->decoder->heap;
    const struct ruby_heap_layout *layout = &heap->vm->heap;
    uint64_t header[HEADER_WORDS], base = page->start & -(uint64_t)layout->page_size;
    const uint64_t *marks = header + layout->page_marks / 8, *shady = marks - layout->page_bitmap / 8,
                   *old = marks + layout->page_bitmap / 8;
    if (!page->slots ||
        !space_read(heap->space, page->header, header, layout->page_marks + 2ULL * layout->page_bitmap) ||
        (uint16_t)header[0] != page->slot_size)
        return 0;
    read_body(heap->space, base, body, layout->page_size);
    census->slot_bytes += (int64_t)page->slots * page->slot_size;

    for (uint32_t i = 0; i < page->slots; i++) {
        uint64_t offset = page->start - base + (uint64_t)i * page->slot_size, bit = offset / RUBY_SMALLEST_SLOT;
        struct object object = {base + offset, body + offset / 8, .slot_size = page->slot_size};
        if (!object_is_in_use(*object.slot) || (header[1] & UNSWEPT && !(marks[bit / 64] >> bit % 64 & 1)))
            continue;
        bool is_old =
            (*object.slot & heap->vm->layout.old_flags) == heap->vm->layout.old_flags || old[bit / 64] >> bit % 64 & 1;
        TRY(take_object(census, &object, page->first_slot + i,
                        is_old * TRAIT_OLD | (shady[bit / 64] >> bit % 64 & 1) * TRAIT_SHADY));
    }
    return 0;
}

int census_take(struct census *census)
{
    struct decoder *decoder = census->decoder;
    struct heap *heap = decoder->heap;
    census->first = census->last = heap_read_gc(heap);
    if (census->graph) {
        decoder->edge = add_edge;
        decoder->context = census;
        decoder->makes_guesses = true;
        object_decode_roots(decoder);
        graph_add(census->graph, heap->slot_count, 0, &(struct object){.traits = TRAIT_NAMESPACE});
    }

    uint64_t *body = malloc(LARGEST_PAGE);
    int result = body ? watch_epoch(census, 0) : -ENOMEM;
    for (size_t i = 0; result == 0 && i < heap->pages.count; i++) {
        uint32_t first = census->graph ? census->graph->count : 0;
        census->progress(i, heap->pages.count);
        result = take_page(census, &heap->pages.items[i], body) ?: watch_epoch(census, first);
    }
    free(body);
    if (result == 0 && census->graph)
        graph_link(census->graph, heap, &census->classes);
    return result;
}
