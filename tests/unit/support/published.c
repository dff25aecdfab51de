#include "support/published.h"

#include <string.h>

static union unwind_cell ranges[1 << UNWIND_RANGE_BITS];
static struct unwind_table arenas[(1 << UNWIND_RANGE_BITS) + 1];
static struct unwind_code_map code_map;
static __u32 published_id;
static struct rule_cache published_cache;

void published_set(const struct unwind_description *description)
{
    code_map = description->map;
    published_id = description->id;
    arenas[0] = (struct unwind_table){.cells = ranges, .cell_count = code_map.range_count};
    for (__u32 i = 0; i < code_map.range_count; i++) {
        ranges[i].range = description->ranges[i];
        ranges[i].range.arena = i + 1;
        arenas[i + 1] = description->tables[i] ? *description->tables[i] : (struct unwind_table){0};
    }
    memset(&published_cache, 0, sizeof(published_cache));
}

void published_set_table(const struct unwind_table *table)
{
    struct unwind_range range = {
        .start = table->origin,
        .origin = table->origin,
        .size = table->bucket_count << UNWIND_BUCKET_BITS,
        .bucket_count = table->bucket_count,
    };
    published_set(&(struct unwind_description){
        .id = 1,
        .map = {.address_mask = ~0ULL, .range_count = 1},
        .ranges = &range,
        .tables = &table,
    });
}

union unwind_row published_row(__u64 address)
{
    return (union unwind_row){.bits = rule_in_code_map(0, 0, code_map.range_count, address)};
}

void *unwind_arena_of(__u32 arena)
{
    return arena <= code_map.range_count ? &arenas[arena] : NULL;
}

const union unwind_cell *unwind_cell_of(void *arena, __u32 cell)
{
    const struct unwind_table *table = arena;
    return cell < table->cell_count ? &table->cells[cell] : NULL;
}

const struct unwind_code_map *unwind_code_map_of(__u32 id)
{
    return id == published_id ? &code_map : NULL;
}

struct rule_cache *unwind_rule_cache(void)
{
    return &published_cache;
}
