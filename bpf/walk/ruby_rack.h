/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the Rack env of the request that a thread is answering, and reads its route. The env is a Hash on the VM stack
 * that has a REQUEST_METHOD. Of its values only the route is copied, which the application's author wrote.
 */
#pragma once

#include "walk/ruby_object.h"
#include "walk/ruby_table.h"

#define RACK_MOST_WORDS 2048 /* of the VM stack */
#define RACK_CHUNK_WORDS 64
#define RACK_MOST_ENTRIES 256
#define RACK_MOST_PAIRS 32
#define RACK_KNOWN_KEYS 4096
#define RACK_LONGEST_KEY 40

enum rack_key {
    RACK_OTHER,
    RACK_METHOD,
    RACK_PROTOCOL,
    RACK_ROUTES,
    RACK_CONTROLLER,
    RACK_PARAMETERS,
    RACK_PATTERN,
    RACK_KEYS = 8,
};

struct rack_scratch {
    __u64 words[RACK_CHUNK_WORDS];
    __u64 entries[RACK_MOST_ENTRIES * 3 + 8]; /* hash, key, value */
    __u64 values[RACK_KEYS];
    __u64 key[RACK_LONGEST_KEY / 8 + 1];
    __u64 stack, chunk, env;
    __u32 live; /* words of the stack that are in use */
    __u32 word, stride;
};

struct rack_walk {
    struct ruby_reader reader;
    struct rack_scratch *scratch;
    __u64 *known_keys; /* RACK_KNOWN_KEYS of them: a key's hash, with its enum rack_key in the low bits */
    struct route *route;
};

/* Copies a String of up to RACK_LONGEST_KEY bytes into `key`, with zeroes after it. */
WALK_FUNCTION int rack_read_key(struct rack_walk *walk, __u64 string)
{
    __u64 *key = walk->scratch->key;
    key[0] = key[1] = key[2] = key[3] = key[4] = key[5] = 0;
    if (ruby_find_string(&walk->reader, string))
        return RUBY_MISMATCH;
    __u64 length = walk->reader.object->string_length;
    walk_pin(length);
    return length > RACK_LONGEST_KEY ? 0 : ruby_read(&walk->reader, key, length, walk->reader.object->string_address);
}

/* The compiler makes five constants of `text`. */
WALK_INLINE bool rack_key_is(const __u64 *key, const char *text, __u64 size)
{
    __u64 words[RACK_LONGEST_KEY / 8] = {0};
#pragma GCC unroll 40
    for (__u64 i = 0; i < RACK_LONGEST_KEY; i++)
        words[i / 8] |= i < size ? (__u64)text[i] << i % 8 * 8 : 0;
    return !((key[0] ^ words[0]) | (key[1] ^ words[1]) | (key[2] ^ words[2]) | (key[3] ^ words[3]) |
             (key[4] ^ words[4]));
}

#define RACK_KEY_IS(walk, literal) rack_key_is((walk)->scratch->key, literal, sizeof(literal))

WALK_FUNCTION __u64 rack_kind_of_key(const struct rack_walk *walk)
{
    return RACK_KEY_IS(walk, "REQUEST_METHOD")                            ? RACK_METHOD
           : RACK_KEY_IS(walk, "SERVER_PROTOCOL")                         ? RACK_PROTOCOL
           : RACK_KEY_IS(walk, "action_dispatch.routes")                  ? RACK_ROUTES
           : RACK_KEY_IS(walk, "action_controller.instance")              ? RACK_CONTROLLER
           : RACK_KEY_IS(walk, "action_dispatch.request.path_parameters") ? RACK_PARAMETERS
           : RACK_KEY_IS(walk, "sinatra.route")                           ? RACK_PATTERN
                                                                          : RACK_OTHER;
}

WALK_INLINE const __u64 *rack_entry(const struct rack_walk *walk, __u32 index)
{
    return &walk->scratch->entries[ruby_bounded(index, RACK_MOST_ENTRIES) * 3];
}

/* A Hash keeps each key's hash, which is seeded at random in each process. So a key is read only once. */
WALK_FUNCTION long rack_entry_step(__u32 index, void *context)
{
    struct rack_walk *walk = context;
    const __u64 *entry = rack_entry(walk, index);
    __u64 hash = entry[0], *known = &walk->known_keys[ruby_bounded(hash >> 8, RACK_KNOWN_KEYS)], seen = *known;
    if (hash == ~0ULL) /* deleted */
        return 0;
    if ((seen ^ hash) >= RACK_KEYS) {
        int result = rack_read_key(walk, entry[1]);
        seen = (hash & -(__u64)RACK_KEYS) | (result ? RACK_OTHER : rack_kind_of_key(walk));
        if (result != RUBY_UNREADABLE)
            *known = seen;
    }
    walk->scratch->values[ruby_bounded(seen, RACK_KEYS)] = entry[2];
    return 0;
}

/* Copies the entries of the large Hash that was just read. Returns how many. */
WALK_FUNCTION __u64 rack_read_entries(struct rack_walk *walk)
{
    struct ruby_object_scratch *object = walk->reader.object;
    __u64 at = walk->reader.vm->layout.hash_table;
    if (ruby_read(&walk->reader, object->entry, 24,
                  (at ? object->word + at : object->slot[2]) + 32)) /* first, end, entries */
        return 0;
    __u64 count = object->entry[1] - object->entry[0], size = count * 24;
    walk_pin(size);
    if (count > RACK_MOST_ENTRIES || size > RACK_MOST_ENTRIES * 24ULL)
        return 0;
    return ruby_read(&walk->reader, walk->scratch->entries, size, object->entry[2] + object->entry[0] * 24) ? 0 : count;
}

/* Sets `env` and `values` if it is one. */
WALK_FUNCTION bool rack_try_env(struct rack_walk *walk, __u64 value)
{
    struct rack_scratch *scratch = walk->scratch;
    if (ruby_read_typed(&walk->reader, value, RUBY_TYPE_MASK | RUBY_HASH_IS_LARGE, RUBY_TYPE_HASH | RUBY_HASH_IS_LARGE))
        return false;
    for (int key = 0; key < RACK_KEYS; key++)
        scratch->values[key] = 0;
    walk_loop(rack_read_entries(walk), rack_entry_step, walk);
    scratch->env = scratch->values[RACK_METHOD] ? value : 0;
    return scratch->env;
}

/* Sets `value` to a word of the VM stack. With `is_first`, nothing that was read before is used. */
WALK_INLINE bool rack_stack_word(struct rack_walk *walk, __u64 word, bool is_first, __u64 *value)
{
    struct rack_scratch *scratch = walk->scratch;
    __u64 address = scratch->stack + word * 8;
    __u64 chunk = address & -sizeof(scratch->words); /* within one page, since the next may never have been touched */
    if (ruby_is_out_of_time(&walk->reader) || ((is_first || chunk != scratch->chunk) &&
                                               ruby_read(&walk->reader, scratch->words, sizeof(scratch->words), chunk)))
        return false;
    scratch->chunk = chunk;
    *value = scratch->words[ruby_bounded(address / 8, RACK_CHUNK_WORDS)];
    return true;
}

/*
 * Step 0 tries the word at which the env was last found. The others go down from the top of the stack, since a server's
 * loop may still hold the env before, and then up from there through what calls that have returned left behind.
 */
WALK_FUNCTION long rack_word_step(__u32 index, void *context)
{
    struct rack_walk *walk = context;
    struct rack_scratch *scratch = walk->scratch;
    __u64 word = !index ? scratch->word : index <= scratch->live ? scratch->live - index : index - 1;
    __u64 value;
    if (!rack_stack_word(walk, word, !index, &value))
        return 1;
    if (!rack_try_env(walk, value))
        return 0;
    scratch->word = word;
    return 1;
}

WALK_INLINE bool rack_copy_part(struct rack_walk *walk, __u64 part, __u64 string)
{
    if (ruby_find_string(&walk->reader, string))
        return false;
    __u64 length = walk->reader.object->string_length;
    length = ruby_bounded(length < ROUTE_PART_LIMIT ? length : ROUTE_PART_LIMIT - 1, ROUTE_PART_LIMIT);
    part = ruby_bounded(part, 2);
    bool is_read = ruby_read(&walk->reader, walk->route->parts[part], length, walk->reader.object->string_address) == 0;
    walk->route->lengths[part] = is_read ? length : 0;
    return is_read;
}

/* The key and the value of one of the entries that rack_read_pairs has copied. */
WALK_INLINE const __u64 *rack_pair(const struct rack_walk *walk, __u64 index)
{
    __u64 stride = walk->scratch->stride;
    return &walk->scratch->entries[ruby_bounded(index * stride + stride - 2, 2ULL * RACK_MOST_ENTRIES)];
}

/* One of a route's parameters, whose keys are symbols. The others may come from the URL, and are not looked at. */
WALK_FUNCTION long rack_parameter_step(__u32 index, void *context)
{
    struct rack_walk *walk = context;
    struct ruby_object_scratch *object = walk->reader.object;
    const __u64 *pair = rack_pair(walk, index);
    __u64 name = 0;
    if ((pair[0] & 0xff) == RUBY_STATIC_SYMBOL)
        name = ruby_id_name(&walk->reader, pair[0] >> 8) ? 0 : object->word;
    else if (ruby_read_typed(&walk->reader, pair[0], RUBY_TYPE_MASK, RUBY_TYPE_SYMBOL) == 0)
        name = object->slot[3];
    if (rack_read_key(walk, name))
        return 0;
    bool is_action = RACK_KEY_IS(walk, "action");
    if (is_action || RACK_KEY_IS(walk, "controller"))
        rack_copy_part(walk, is_action, pair[1]);
    return walk->route->lengths[0] && walk->route->lengths[1];
}

/* Copies the first entries of a Hash of any size into `entries`, each of `stride` words. Returns how many. */
WALK_FUNCTION __u64 rack_read_pairs(struct rack_walk *walk, __u64 hash)
{
    struct ruby_object_scratch *object = walk->reader.object;
    __u64 at = walk->reader.vm->layout.hash_table;
    if (ruby_read_typed(&walk->reader, hash, RUBY_TYPE_MASK, RUBY_TYPE_HASH))
        return 0;
    walk->scratch->stride = object->slot[0] & RUBY_HASH_IS_LARGE ? 3 : 2;
    __u64 count = (object->slot[0] >> 20 & 15) % 9;
    if (object->slot[0] & RUBY_HASH_IS_LARGE) {
        count = rack_read_entries(walk);
        return count < RACK_MOST_PAIRS ? count : RACK_MOST_PAIRS;
    }
    return ruby_read(&walk->reader, walk->scratch->entries, 128, at ? object->word + at + 8 : object->slot[2]) ? 0
                                                                                                               : count;
}

/* Of the env that was found. */
WALK_INLINE void rack_read_route(struct rack_walk *walk)
{
    const __u64 *values = walk->scratch->values;
    struct route *route = walk->route;
    route->kind = values[RACK_ROUTES] ? ROUTE_NO_ACTION : ROUTE_NONE;
    route->lengths[0] = route->lengths[1] = 0;
    if (ruby_find_string(&walk->reader, values[RACK_PROTOCOL]) == 0 &&
        walk->reader.object->string_length == sizeof("HTTP/2") - 1) {
        route->kind = ROUTE_MULTIPLEXED;
    } else if (values[RACK_CONTROLLER]) {
        walk_loop(rack_read_pairs(walk, values[RACK_PARAMETERS]), rack_parameter_step, walk);
        route->kind = route->lengths[0] && route->lengths[1] ? ROUTE_ACTION : ROUTE_NO_ACTION;
    } else if (rack_copy_part(walk, 0, values[RACK_PATTERN])) {
        route->kind = ROUTE_PATTERN;
    }
}
