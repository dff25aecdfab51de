/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Remembers which keys user space has names for, and for how long that holds.
 *
 * A key is a hash of addresses, which the collector may hand to other code. So the upper half of a key's word in the
 * table ties it to an epoch: the number of sweeps begun, or of major sweeps if all its objects are old. Within that
 * epoch the name stands without a read. A class can get its name with no collection, so for a method of one that has
 * none the epoch is the sample.
 *
 * The lower half is a checksum of the key and of its method's identity, or 0. The identity is far cheaper to read again
 * than the name, so a name outlasts its epoch if the checksum still matches.
 */
#pragma once

#include "walk/ruby_object.h"

#ifdef __bpf__
#include "maps.h"
#define RUBY_TABLE_SLOTS settings.name_slots
#else
#define RUBY_TABLE_SLOTS NAME_SLOTS
#endif

struct ruby_epochs {
    __u64 sample, young, old;
};

WALK_INLINE __u64 ruby_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

/* Nothing is freed while marking, and nothing that lives changes its code while compacting: both keep the old epoch. */
WALK_INLINE struct ruby_epochs ruby_epochs_of(const struct stack_record *record)
{
    const struct gc_reading *gc = &record->gc;
    __u64 young = gc->count, old = gc->major, mode = gc->flags & RUBY_GC_MODE_MASK;
    bool compacts_at_once =
        (gc->flags & RUBY_GC_COMPACTING) && (mode != RUBY_GC_SWEEPING || (gc->flags & RUBY_GC_SWEEPS_AT_ONCE));
    bool may_be_major = false;

    if (!gc->is_valid) {
        young = old = record->header.time;
    } else if (mode == RUBY_GC_MARKING || compacts_at_once) {
        young--;
        may_be_major = gc->info & RUBY_GC_MAJOR_REASONS;
        old -= may_be_major;
    }
    young = ruby_mix(0x5bd1e995, young);
    __u64 sample = ruby_mix(0x85ebca6b, record->header.time);

    /* Where GC.config forbids major cycles, minor ones have their reasons. Then `old` would be an epoch too early. */
    if (may_be_major && !(gc->flags & RUBY_GC_COMPACTING))
        return (struct ruby_epochs){sample, young, young};
    return (struct ruby_epochs){sample, young, ruby_mix(0xc2b2ae3d27d4eb4fULL, old)};
}

/* `table` has RUBY_TABLE_SLOTS words, and other CPUs and user space write to it too. */
WALK_INLINE __u64 ruby_table_get(const __u64 *table, __u64 key)
{
    return *(const volatile __u64 *)&table[ruby_bounded(key, RUBY_TABLE_SLOTS)];
}

WALK_INLINE void ruby_table_put(__u64 *table, __u64 key, __u64 epoch, __u32 checksum)
{
    table[ruby_bounded(key, RUBY_TABLE_SLOTS)] = (key ^ epoch) >> 32 << 32 | checksum;
}

WALK_INLINE bool ruby_word_is_of(__u64 word, __u64 key, __u64 epoch)
{
    return (word ^ key ^ epoch) >> 32 == 0;
}

WALK_INLINE bool ruby_word_is_fresh(__u64 word, __u64 key, const struct ruby_epochs *epochs)
{
    return ruby_word_is_of(word, key, epochs->old) || ruby_word_is_of(word, key, epochs->young) ||
           ruby_word_is_of(word, key, epochs->sample);
}

/* `identity` is that of the key's method, or 0 if it has none. */
WALK_INLINE __u32 ruby_checksum(__u64 key, __u64 identity)
{
    return identity ? ruby_mix(identity, key) >> 32 : 0;
}

WALK_INLINE bool ruby_table_has_checksum(const __u64 *table, __u64 key, __u64 identity)
{
    __u32 checksum = ruby_checksum(key, identity);
    return checksum && checksum == (__u32)ruby_table_get(table, key);
}
