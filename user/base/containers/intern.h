/*
 * Numbers distinct byte strings 0, 1, 2... in order of first sight, and keeps one copy of each. It serves for text
 * and for structs without padding. Copies never move, are aligned to 8 and end in a NUL. A zeroed table is empty.
 */
#pragma once

#include <string.h>

#include "base/containers/map.h"
#include "base/containers/vec.h"

struct interned {
    const void *bytes;
    size_t size;
};

struct intern {
    VEC(struct interned) values;
    struct map index;
    VEC(char *) blocks;
    char *free_space;
    size_t free_size;
};

/* Sets `id`. Returns 1 if the value is new, 0 if it was known, or -ENOMEM. */
int intern_bytes(struct intern *table, const void *bytes, size_t size, uint32_t *id);

/* Sets `id` if the value is known, and returns whether it is. */
bool intern_find(const struct intern *table, const void *bytes, size_t size, uint32_t *id);

static inline int intern_string(struct intern *table, const char *text, uint32_t *id)
{
    return intern_bytes(table, text, strlen(text), id);
}

static inline const void *intern_value(const struct intern *table, uint32_t id)
{
    return table->values.items[id].bytes;
}

static inline size_t intern_count(const struct intern *table)
{
    return table->values.count;
}

void intern_release(struct intern *table);
