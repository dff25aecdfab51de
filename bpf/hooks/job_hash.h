/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds a job on the VM stack of its worker. Sidekiq and Resque both parse a job into a Hash with a "class" and "args".
 * Only the name of the class is copied.
 */
#pragma once

#include "walk/ruby_rack.h"

#define JOB_WAYS 4 /* in which a word of Resque's stack can lead to the Hash */

struct job_scratch {
    __u64 class, arguments, wrapped_class;
    __u64 hash, value; /* what was found, and the word of the stack that led to it */
    __u32 ways;
};

struct job_walk {
    struct rack_walk rack;
    struct job_scratch *job;
};

WALK_FUNCTION long job_entry_step(__u32 index, void *context)
{
    struct job_walk *walk = context;
    const __u64 *pair = rack_pair(&walk->rack, index);
    if (rack_read_key(&walk->rack, pair[0]))
        return 0;
    if (RACK_KEY_IS(&walk->rack, "class"))
        walk->job->class = pair[1];
    else if (RACK_KEY_IS(&walk->rack, "args"))
        walk->job->arguments = pair[1];
    else if (RACK_KEY_IS(&walk->rack, "job_class"))
        walk->job->wrapped_class = pair[1];
    return 0;
}

/* Resque keeps the Hash in the second variable of an object, which is in its slot or behind one of two pointers. */
WALK_INLINE __u64 job_follow(const struct ruby_reader *reader, __u64 value, __u64 way)
{
    if (ruby_read_typed(reader, value, RUBY_TYPE_MASK, RUBY_TYPE_OBJECT))
        return 0;
    if (way == 1)
        return reader->object->slot[3];
    return ruby_read_word(reader, reader->object->slot[ruby_bounded(way, JOB_WAYS)] + 8) ? 0 : reader->object->word;
}

/* Goes up from the root, so that a job comes before those that it enqueues. */
WALK_FUNCTION long job_word_step(__u32 index, void *context)
{
    struct job_walk *walk = context;
    struct job_scratch *job = walk->job;
    __u64 word = index / job->ways, way = index % job->ways, value;
    if (!rack_stack_word(&walk->rack, word, !index, &value))
        return 1;
    job->value = value;
    job->hash = way ? job_follow(&walk->rack.reader, value, way) : value;
    job->class = job->arguments = 0;
    walk_loop(rack_read_pairs(&walk->rack, job->hash), job_entry_step, walk);
    walk->rack.scratch->word = word;
    if (job->class && job->arguments)
        return 1;
    job->hash = 0;
    return 0;
}

/* For RACK_KEY_IS. */
WALK_INLINE bool job_read_text(struct rack_walk *walk, __u64 address, __u32 size)
{
    __u64 *key = walk->scratch->key;
    key[0] = key[1] = key[2] = key[3] = key[4] = 0;
    return ruby_read(&walk->reader, key, size, address) == 0;
}

/* Of the job that was found. ActiveJob's own class is in the first argument of a wrapper. */
WALK_INLINE bool job_read_name(struct job_walk *walk)
{
    struct rack_walk *rack = &walk->rack;
    struct job_scratch *job = walk->job;
    rack->route->kind = ROUTE_JOB;
    rack->route->lengths[0] = rack->route->lengths[1] = 0;
    if (!rack_copy_part(rack, 0, job->class))
        return false;
    bool is_wrapper = job_read_text(rack, rack->reader.object->string_address, 20) &&
                      (RACK_KEY_IS(rack, "ActiveJob::QueueAdap") || RACK_KEY_IS(rack, "Sidekiq::ActiveJob::"));
    if (!is_wrapper || ruby_array_element(&rack->reader, job->arguments, 0))
        return true;
    job->wrapped_class = 0;
    walk_loop(rack_read_pairs(rack, rack->reader.object->word), job_entry_step, walk);
    return !job->wrapped_class || rack_copy_part(rack, 0, job->wrapped_class);
}
