#include "inspect/heap/arenas.h"

#include <string.h>

#include "base/common.h"
#include "base/containers/sorted.h"
#include "base/text/search.h"

#define HEAP_ALIGNMENT (UINT64_C(64) << 20) /* of the memory of every arena but the main one */
#define FAST_BINS 10
#define BINS 127
#define MOST_ARENAS 4096
#define MOST_BLOCKS (1 << 24)
#define ATTEMPTS 8
#define CHUNK_FLAGS UINT64_C(7)
#define IS_MAPPED 2

/* struct malloc_state, from glibc 2.27. */
struct arena {
    uint64_t lock[2], fast_bins[FAST_BINS], top, remainder, bins[BINS][2], bin_map[2], next;
};

struct chunk {
    uint64_t before, size, next, previous;
};

struct search {
    struct space *space;
    uint64_t main;
};

/* A bin is the two links of a chunk that has nothing else. */
static uint64_t bin_of(uint64_t arena, size_t bin)
{
    return arena + offsetof(struct arena, bins) + bin * 16 - offsetof(struct chunk, next);
}

/* The arenas are a ring. The main one has empty bins, which point to themselves. */
static void try_main(void *context, uint64_t address, uint64_t word)
{
    struct search *search = context;
    uint64_t start = address - offsetof(struct arena, next), next = word;
    struct arena arena;
    if (search->main || (word != start && (word % HEAP_ALIGNMENT >= 128 || word < HEAP_ALIGNMENT || word >> 48)) ||
        !space_read(search->space, start, &arena, sizeof(arena)))
        return;
    size_t empty = 0;
    for (size_t bin = 0; bin < BINS; bin++)
        empty += arena.bins[bin][0] == bin_of(start, bin) && arena.bins[bin][1] == bin_of(start, bin);
    for (int i = 0; empty && i < MOST_ARENAS && next && next != start; i++)
        next = space_word(search->space, next + offsetof(struct arena, next));
    search->main = empty && next == start ? start : 0;
}

static bool take_chunk(struct arenas *arenas, struct space *space, uint64_t address, struct chunk *chunk, int *error)
{
    if (address % 16 || arenas->free.count >= MOST_BLOCKS || !space_read(space, address, chunk, sizeof(*chunk)))
        return false;
    uint64_t size = chunk->size & ~CHUNK_FLAGS;
    if (size < sizeof(*chunk) || size % 16 || size >> 40)
        return false;
    *error = *error ?: vec_push(&arenas->free, (struct range){address, address + size});
    return !*error;
}

/* Returns whether the list was whole. */
static bool take_bin(struct arenas *arenas, struct space *space, uint64_t bin, int *error)
{
    struct chunk chunk = {0};
    space_read(space, bin + offsetof(struct chunk, next), &chunk.next, sizeof(chunk.next));
    for (uint64_t last = bin, at = chunk.next; at != bin; last = at, at = chunk.next) {
        if (!take_chunk(arenas, space, at, &chunk, error))
            return false;
        if (chunk.previous != last) {
            arenas->free.count--;
            return false;
        }
    }
    return true;
}

/* From glibc 2.32 a link is mixed with its own address. A list that changes can lead in a circle. */
static void take_fast_bin(struct arenas *arenas, struct space *space, uint64_t at, uint64_t size, int *error)
{
    struct chunk chunk;
    for (uint64_t steps = 1, seen = 0; at && at != seen && take_chunk(arenas, space, at, &chunk, error); steps++) {
        if ((chunk.size & ~CHUNK_FLAGS) != size) {
            arenas->free.count--;
            return;
        }
        seen = steps & (steps - 1) ? seen : at;
        uint64_t revealed = chunk.next ^ (at + offsetof(struct chunk, next)) >> 12;
        at = !revealed || (revealed % 16 == 0 && space_region(space, revealed)) ? revealed : chunk.next;
    }
}

static int take_arena(struct arenas *arenas, struct space *space, uint64_t address, uint64_t *next)
{
    struct arena arena;
    int error = 0;
    *next = 0;
    if (!space_read(space, address, &arena, sizeof(arena)))
        return 0;
    take_chunk(arenas, space, arena.top, &(struct chunk){0}, &error);
    for (size_t bin = 0; bin < FAST_BINS; bin++)
        take_fast_bin(arenas, space, arena.fast_bins[bin], 32 + bin * 16, &error);
    for (size_t bin = 0; bin < BINS; bin++) {
        size_t before = arenas->free.count;
        int attempt = 1;
        for (; !take_bin(arenas, space, bin_of(address, bin), &error) && attempt < ATTEMPTS; attempt++)
            arenas->free.count = before;
        arenas->is_cut |= attempt == ATTEMPTS;
    }
    arenas->count++;
    *next = arena.next;
    return error;
}

/* Such a heap begins with its arena, the heap before it, its size, and how much of it may be written. */
static int take_heaps(struct arenas *arenas, struct space *space, const struct region *region,
                      const struct range_vec *ring)
{
    if (strcmp(region->name, "[heap]") == 0)
        return vec_push(&arenas->owned, (struct range){region->start, region->end});
    for (uint64_t at = (region->start + HEAP_ALIGNMENT - 1) & -HEAP_ALIGNMENT; at < region->end; at += HEAP_ALIGNMENT) {
        uint64_t words[4];
        if (!(space_state(space, at) & PAGE_PRESENT) || !space_read(space, at, words, sizeof(words)))
            continue;
        const struct range *arena = sorted_floor(ring, words[0]);
        if (!arena || arena->start != words[0] || words[2] > words[3] || words[3] > HEAP_ALIGNMENT)
            continue;
        TRY(vec_push(&arenas->owned, (struct range){at, at + words[3]}));
        TRY(vec_push(&arenas->free, (struct range){at + words[2], at + words[3]}));
    }
    return 0;
}

static void merge(struct range_vec *ranges)
{
    vec_sort(ranges, sorted_compare);
    size_t kept = 0;
    vec_each(range, ranges) {
        if (kept && range->start <= ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, range->end);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

int arenas_read(struct arenas *arenas, struct space *space, uint64_t block)
{
    struct search search = {space, 0};
    struct range_vec ring = {0};
    int result = 0;
    *arenas = (struct arenas){0};
    vec_each(region, space->regions) {
        if (region->is_data && (starts_with(region->name, "libc.so") || starts_with(region->name, "libc-")))
            space_each_word(space, region, try_main, &search);
    }
    for (uint64_t at = search.main;
         result == 0 && at && ring.count < MOST_ARENAS && (at != search.main || !ring.count);)
        result = vec_push(&ring, (struct range){at, at}) ?: take_arena(arenas, space, at, &at);
    vec_sort(&ring, sorted_compare);
    vec_each(region, space->regions)
        result = result
                     ?: ring.count && region->is_writable && !region->is_file && region->rss
                        ? take_heaps(arenas, space, region, &ring)
                        : 0;
    vec_release(&ring);
    merge(&arenas->owned);
    merge(&arenas->free);

    const struct range *owner = sorted_floor(&arenas->owned, block);
    if (!owner || block >= owner->end)
        arenas->count = arenas->owned.count = arenas->free.count = 0;
    return result;
}

void arenas_release(struct arenas *arenas)
{
    vec_release(&arenas->owned);
    vec_release(&arenas->free);
}

uint64_t arenas_mapped_block(struct space *space, uint64_t address)
{
    uint64_t words[2];
    bool is_one = space_read(space, address, words, sizeof(words)) && !words[0] &&
                  words[1] % space->page_size == IS_MAPPED &&
                  words[1] - IS_MAPPED <= space_region(space, address)->end - address;
    return is_one ? words[1] - IS_MAPPED : 0;
}
