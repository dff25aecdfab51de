#include "inspect/heap/read/statics.h"

#include "base/common.h"
#include "inspect/heap/read/tables.h"

#define FEWEST_GLOBALS 32 /* a Ruby has more as it starts */
#define TESTED_ENTRIES 64
#define FIELDS_OBJECT 0xd01a

/* Ruby keeps the list and, next to it, its first shape, which has no parent. */
static uint64_t shapes_at(struct heap *heap, uint64_t address)
{
    uint64_t list = space_word(heap->space, address);
    if (!heap_may_point(list) || space_word(heap->space, address + 8) != list)
        return 0;
    const struct shape root = shape_read(heap, list, 0), next = shape_read(heap, list, 1);
    return root.parent == UINT32_MAX && !root.name && !root.count && list % heap->space->page_size == 0 &&
                   (next.parent == 0 || next.parent == UINT32_MAX) && space_word(heap->space, list)
               ? list
               : 0;
}

/* An entry of that table has its variable, and then its ID. */
static bool are_globals(struct heap *heap, uint64_t table)
{
    uint32_t count, tested = 0, capacity = id_table_capacity(heap, table);
    const struct id_item *items = capacity >= FEWEST_GLOBALS ? id_table_items(heap, table, &count) : NULL;
    struct strbuf name = {0};
    bool is_right = items;
    for (uint32_t i = 0; is_right && i < count && tested < FEWEST_GLOBALS; i++) {
        if (!items[i].serial)
            continue;
        strbuf_truncate(&name, 0);
        is_right = heap_name_id(heap, id_of_serial(heap, items[i].serial), &name) && *strbuf_text(&name) == '$';
        tested++;
    }
    strbuf_release(&name);
    return is_right && tested == FEWEST_GLOBALS;
}

static bool has_outside_variables(struct heap *heap, const struct table_entry *entry)
{
    if (heap_slot_of(heap, entry->key) == HEAP_NO_SLOT || !heap_may_point(entry->value))
        return false;
    return heap->layout->has_fields_objects
               ? heap_page_of(heap, entry->value) &&
                     (space_word(heap->space, entry->value) & RUBY_IMEMO_MASK) == FIELDS_OBJECT
               : !heap_page_of(heap, entry->value) && space_word(heap->space, entry->key) & HAS_OUTSIDE_VARIABLES;
}

/* Some entries may be of objects that have just been freed. The first are the oldest. */
static int take_outside(struct statics *statics, struct heap *heap, uint64_t address)
{
    struct table table;
    if (!st_table_read(heap, address, &table))
        return 0;
    int64_t votes = 0;
    for (uint64_t i = 0; i < MIN(table.count, TESTED_ENTRIES); i++) {
        struct table_entry entry;
        if (space_peek(heap->space, table.entries + i * sizeof(entry), &entry, sizeof(entry)) &&
            table_entry_is_live(&entry))
            votes += has_outside_variables(heap, &entry) ? 1 : -1;
    }
    const struct table_entry *entries = votes > 0 ? st_table_entries(heap, &table) : NULL;
    for (uint64_t i = 0; entries && i < table.count; i++) {
        struct map_entry *entry =
            table_entry_is_live(&entries[i]) ? map_insert(&statics->outside, entries[i].key) : &(struct map_entry){0};
        if (!entry)
            return -ENOMEM;
        entry->number = entries[i].value;
    }
    return 0;
}

int statics_find(struct statics *statics, struct heap *heap)
{
    *statics = (struct statics){.shapes = heap->vm->shapes};
    for (uint64_t at = heap->data_start; at + 8 <= heap->data_end; at += 8) {
        uint64_t word = space_state(heap->space, at) & PAGE_PRESENT ? space_word(heap->space, at) : 0;
        if (!heap_may_point(word) || heap_page_of(heap, word) || space_state(heap->space, word) & PAGE_SWAPPED)
            continue;
        const struct region *region = space_region(heap->space, word);
        /* musl's malloc hands out what is left of the pages of a library's data. */
        if (region && (!region->is_writable || !(space_state(heap->space, word) & PAGE_PRESENT)))
            continue;
        if (!statics->shapes && heap->layout->shape_size)
            statics->shapes = heap->layout->has_fields_objects ? shapes_at(heap, at) : shapes_at(heap, word);
        if (!statics->globals && are_globals(heap, word))
            statics->globals = word;
        if (!statics->outside.count)
            TRY(take_outside(statics, heap, word));
    }
    return 0;
}

void statics_release(struct statics *statics)
{
    map_release(&statics->outside);
}
