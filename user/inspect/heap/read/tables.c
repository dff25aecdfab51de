#include "inspect/heap/read/tables.h"

#include <string.h>

#define LARGEST_POWER 32

bool st_table_read(struct heap *heap, uint64_t address, struct table *table)
{
    struct {
        uint8_t entry_power, bin_power, index_power;
        uint32_t rebuilds;
        uint64_t type, live, bins, first, end, entries;
    } raw;
    if (!heap_may_point(address) || !space_peek(heap->space, address, &raw, sizeof(raw)) ||
        raw.entry_power > LARGEST_POWER || raw.bin_power != raw.entry_power + 1 || raw.index_power > 3 ||
        raw.end > UINT64_C(1) << raw.entry_power || raw.first > raw.end || !heap_may_point(raw.entries))
        return false;
    uint64_t bytes = (sizeof(struct table_entry) << raw.entry_power) +
                     (raw.bins ? UINT64_C(1) << raw.bin_power << raw.index_power : 0);
    *table = (struct table){address, raw.entries + raw.first * sizeof(struct table_entry), raw.end - raw.first, bytes,
                            raw.entries};
    return true;
}

const struct table_entry *st_table_entries(struct heap *heap, const struct table *table)
{
    return (const struct table_entry *)space_words(heap->space, table->entries, table->count * 3);
}

uint32_t id_table_capacity(struct heap *heap, uint64_t address)
{
    uint32_t sizes[3]; /* room, items, and items with the deleted */
    bool is_sound = heap_may_point(address) && space_peek(heap->space, address, sizes, sizeof(sizes)) &&
                    !(sizes[0] & (sizes[0] - 1)) && sizes[0] < 1 << 26 && sizes[1] <= sizes[2] && sizes[2] <= sizes[0];
    return is_sound ? sizes[0] : 0;
}

const struct id_item *id_table_items(struct heap *heap, uint64_t address, uint32_t *count)
{
    *count = id_table_capacity(heap, address);
    const uint64_t *words =
        *count ? space_words(heap->space, space_word(heap->space, address + 16), *count * 2ULL) : NULL;
    *count = words ? *count : 0;
    return (const struct id_item *)words;
}

struct shape shape_read(struct heap *heap, uint64_t list, uint32_t id)
{
    const struct objects_layout *layout = heap->layout;
    struct shape shape = {.has_table = id & layout->shape_table_flag, .parent = UINT32_MAX};
    uint8_t bytes[40];
    if (!list || !space_peek(heap->space, list + (uint64_t)(id & layout->shape_mask) * layout->shape_size, bytes,
                             layout->shape_size))
        return shape;
    memcpy(&shape.name, bytes + 8, sizeof(shape.name));
    memcpy(&shape.parent, bytes + layout->shape_parent, sizeof(shape.parent));
    memcpy(&shape.count, bytes + layout->shape_count, layout->shape_number_size);
    memcpy(&shape.capacity, bytes + layout->shape_capacity, layout->shape_number_size);
    shape.has_table |= layout->shape_table_type && bytes[24] == layout->shape_table_type;
    return shape;
}
