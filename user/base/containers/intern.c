#include "base/containers/intern.h"

#define BLOCK_SIZE ((size_t)32 * 1024)

static void *keep_copy(struct intern *table, const void *bytes, size_t size)
{
    size_t needed = roundup(size + 1, 8);
    if (needed > table->free_size) {
        size_t block_size = MAX(needed, BLOCK_SIZE);
        char *block = malloc(block_size);
        if (!block || vec_push(&table->blocks, block) < 0) {
            free(block);
            return NULL;
        }
        table->free_space = block;
        table->free_size = block_size;
    }
    char *copy = table->free_space;
    table->free_space += needed;
    table->free_size -= needed;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

/* Values whose hashes collide take the keys that follow. For a new value it leaves the first free key in `key`. */
static bool look_up(const struct intern *table, const void *bytes, size_t size, uint32_t *id, uint64_t *key)
{
    struct map_entry *entry;
    for (*key = hash_bytes(bytes, size); (entry = map_find(&table->index, *key)); ++*key) {
        const struct interned *known = &table->values.items[entry->number];
        if (known->size == size && (size == 0 || memcmp(known->bytes, bytes, size) == 0)) {
            *id = entry->number;
            return true;
        }
    }
    return false;
}

bool intern_find(const struct intern *table, const void *bytes, size_t size, uint32_t *id)
{
    return look_up(table, bytes, size, id, &(uint64_t){0});
}

int intern_bytes(struct intern *table, const void *bytes, size_t size, uint32_t *id)
{
    uint64_t key;
    if (look_up(table, bytes, size, id, &key))
        return 0;

    TRY(vec_reserve(&table->values, table->values.count + 1));
    const void *copy = keep_copy(table, bytes, size);
    struct map_entry *entry = copy ? map_insert(&table->index, key) : NULL;
    if (!entry)
        return -ENOMEM;
    *id = entry->number = table->values.count;
    table->values.items[table->values.count++] = (struct interned){copy, size};
    return 1;
}

void intern_release(struct intern *table)
{
    vec_each(block, &table->blocks)
        free(*block);
    vec_release(&table->blocks);
    vec_release(&table->values);
    map_release(&table->index);
    *table = (struct intern){0};
}
