#include "base/containers/map.h"
#include "base/containers/vec.h"

#include <stdlib.h>
#include <string.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(key) & (map->capacity - 1);
}

/* Where `key` is, or where it would go. */
static struct map_entry *slot_of(const struct map *map, uint64_t key)
{
    if (key == 0)
        return &map->entries[map->capacity];
    size_t index = home_of(map, key);
    while (map->entries[index].key != key && map->entries[index].key != 0)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (!map->entries)
        return NULL;
    struct map_entry *entry = slot_of(map, key);
    return (key ? entry->key == key : map->has_zero) ? entry : NULL;
}

static int grow(struct map *map)
{
    struct map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 16;
    grown.entries = array_advise(calloc(grown.capacity + 1, sizeof(*grown.entries)));
    if (!grown.entries)
        return -ENOMEM;
    map_each(entry, map)
        *slot_of(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return 0;
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (entry)
        return entry;
    if ((!map->entries || map->count * 4 >= map->capacity * 3) && grow(map) < 0)
        return NULL;
    entry = slot_of(map, key);
    *entry = (struct map_entry){.key = key};
    map->has_zero |= key == 0;
    map->count++;
    return entry;
}

void *map_get(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

int map_put(struct map *map, uint64_t key, void *pointer)
{
    struct map_entry *entry = map_insert(map, key);
    if (!entry)
        return -ENOMEM;
    entry->pointer = pointer;
    return 0;
}

void *map_remove(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return NULL;
    void *pointer = entry->pointer;
    map->count--;
    if (key == 0) {
        map->has_zero = false;
        return pointer;
    }

    /* Pull later entries of the run into the hole, so that none is cut off from its home. */
    size_t mask = map->capacity - 1, hole = entry - map->entries;
    for (size_t index = (hole + 1) & mask; map->entries[index].key; index = (index + 1) & mask) {
        if (((index - home_of(map, map->entries[index].key)) & mask) >= ((index - hole) & mask)) {
            map->entries[hole] = map->entries[index];
            hole = index;
        }
    }
    map->entries[hole].key = 0;
    return pointer;
}

void map_clear(struct map *map)
{
    if (map->entries)
        memset(map->entries, 0, (map->capacity + 1) * sizeof(*map->entries));
    map->count = 0;
    map->has_zero = false;
}

void map_release(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    if (!map->entries)
        return NULL;
    size_t index = previous ? (size_t)(previous - map->entries) + 1 : 0;
    while (index < map->capacity && map->entries[index].key == 0)
        index++;
    return index < map->capacity || (index == map->capacity && map->has_zero) ? &map->entries[index] : NULL;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = hash_mix(size + 1);
    const unsigned char *at = bytes;
    uint64_t word;
    for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = hash_mix(hash ^ word) + 1;
    }
    if (!size)
        return hash;
    for (word = 0; size-- > 0;)
        word = word << 8 | at[size];
    return hash_mix(hash ^ word) + 1;
}
