/* Reads Ruby's two kinds of hash table, and its shapes. */
#pragma once

#include "inspect/heap/read/heap.h"

#define TABLE_SIZE 56 /* of struct st_table */

struct table {
    uint64_t address, entries; /* the second of the first entry in use */
    uint64_t count;            /* with those that were deleted */
    uint64_t bytes;            /* outside the struct */
    uint64_t storage;          /* what the struct points to, which changes when the table is rebuilt */
};

struct table_entry {
    uint64_t hash, key, value;
};

static inline bool table_entry_is_live(const struct table_entry *entry)
{
    return entry->hash != UINT64_MAX;
}

/* False unless there is a sound st_table at that address. */
bool st_table_read(struct heap *heap, uint64_t address, struct table *table);

/* As space_words, as is the next. */
const struct table_entry *st_table_entries(struct heap *heap, const struct table *table);

struct id_item {
    uint32_t serial, collision; /* a serial of 0 is no item */
    uint64_t value;
};

/* The number of items of an id_table, free ones too, or 0. */
uint32_t id_table_capacity(struct heap *heap, uint64_t address);
const struct id_item *id_table_items(struct heap *heap, uint64_t address, uint32_t *count);

static inline uint64_t id_of_serial(const struct heap *heap, uint32_t serial)
{
    return serial > heap->vm->layout.last_operator_id ? (uint64_t)serial << 4 : serial;
}

struct shape {
    uint64_t name; /* of its last variable */
    uint32_t parent, count, capacity;
    bool has_table;
};

/* `list` is the address of shape 0. A shape that cannot be read has no variables. */
struct shape shape_read(struct heap *heap, uint64_t list, uint32_t id);
