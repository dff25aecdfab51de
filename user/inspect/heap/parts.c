#include "inspect/heap/parts.h"

#include <string.h>

#include "base/common.h"
#include "base/containers/sorted.h"
#include "base/text/search.h"

#define LARGEST_GUARD 65536

struct split {
    int64_t all[HEAP_PARTS], private[HEAP_PARTS];
};

/* A thread's or a fiber's stack has a few pages below it that nothing may touch. */
static bool is_stack(const struct region_vec *regions, const struct region *region)
{
    const struct region *below = region > regions->items ? region - 1 : NULL;
    return starts_with(region->name, "[stack") || (below && below->end == region->start && !below->is_readable &&
                                                   !below->is_file && below->end - below->start <= LARGEST_GUARD);
}

static int64_t overlap(const struct range_vec *ranges, uint64_t start, uint64_t end)
{
    int64_t sum = 0;
    for (const struct range *range = sorted_floor(ranges, start) ?: ranges->items;
         range && range < ranges->items + ranges->count && range->start < end; range++)
        sum += range->end > start ? (int64_t)(MIN(range->end, end) - MAX(range->start, start)) : 0;
    return sum;
}

static void add(struct split *split, enum heap_part part, int64_t bytes, uint8_t state)
{
    split->all[part] += bytes;
    split->private[part] += state & PAGE_PRIVATE ? bytes : 0;
}

static void split_pages(struct split *split, const struct heap *heap, const struct arenas *arenas,
                        const struct region *region, enum heap_part rest)
{
    struct space *space = heap->space;
    const uint8_t *states = space->states[region - space->regions->items];
    int64_t size = (int64_t)space->page_size;
    for (uint64_t at = region->start, mapped_end = 0; states && at < region->end; at += size, states++) {
        if (!(*states & PAGE_PRESENT))
            continue;
        if (heap_page_of(heap, at)) {
            add(split, PART_RUBY_HEAP, size, *states);
        } else if (overlap(&arenas->owned, at, at + size)) {
            int64_t free = overlap(&arenas->free, at, at + size);
            add(split, PART_MALLOC_FREE, free, *states);
            add(split, PART_MALLOC_USED, size - free, *states);
        } else {
            if (arenas->count && at >= mapped_end)
                mapped_end = at + arenas_mapped_block(space, at);
            add(split, at < mapped_end ? PART_MALLOC_USED : rest, size, *states);
        }
    }
}

/* The pages were listed a moment after the kernel counted them, and its page of zeroes is present but not resident. */
static void fit(int64_t sizes[HEAP_PARTS], int64_t total, enum heap_part rest)
{
    int64_t known = 0, left = total;
    for (unsigned part = 0; part < HEAP_PARTS; part++)
        known += part == rest ? 0 : sizes[part];
    for (unsigned part = 0; part < HEAP_PARTS; part++) {
        sizes[part] = part == rest    ? 0
                      : known > total ? (int64_t)((double)sizes[part] / (double)known * (double)total)
                                      : sizes[part];
        left -= sizes[part];
    }
    sizes[rest] = left;
}

void parts_split(struct heap_row rows[HEAP_PARTS], const struct heap *heap, const struct arenas *arenas)
{
    const struct region_vec *regions = heap->space->regions;
    for (int part = 0; part < HEAP_PARTS; part++)
        rows[part] = (struct heap_row){.kind = HEAP_PART, .name = heap_part_names[part]};
    vec_each(region, regions) {
        struct split split = {0};
        enum heap_part rest = region->is_file                           ? PART_FILES
                              : region->is_executable && !*region->name ? PART_JIT
                              : is_stack(regions, region)               ? PART_STACKS
                                                                        : PART_OTHER;
        if (!region->is_file && !region->is_executable)
            split_pages(&split, heap, arenas, region, rest);
        fit(split.all, region->rss, rest);
        fit(split.private, region->private, rest);
        for (int part = 0; part < HEAP_PARTS; part++) {
            rows[part].bytes += split.all[part];
            rows[part].private_bytes += MIN(split.private[part], split.all[part]);
        }
    }
    for (int part = PART_RUBY_HEAP; part <= PART_MALLOC_FREE; part++) {
        if (part == PART_RUBY_HEAP ? !heap->pages.count : !arenas->count)
            rows[part].bytes = rows[part].private_bytes = FIGURE_UNKNOWN;
        rows[part].is_estimate = part != PART_RUBY_HEAP && arenas->is_cut;
    }
}
