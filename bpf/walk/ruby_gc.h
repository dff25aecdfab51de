/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the collector's state and counters. */
#pragma once

#include "walk/ruby_object.h"

/* Every counter lies within this many bytes before and after the count of collections. */
#define RUBY_GC_BEFORE_COUNT 104
#define RUBY_GC_AFTER_COUNT 40
#define RUBY_MAX_POOLS 5

struct ruby_gc_scratch {
    __u64 profile[32];
    __u64 pools[128];
};

WALK_INLINE __u64 ruby_gc_counter(const struct ruby_gc_scratch *scratch, __s16 from_count)
{
    return RUBY_WORD_AT(scratch->profile, (__u32)(RUBY_GC_BEFORE_COUNT + from_count));
}

WALK_FUNCTION int ruby_read_gc(const struct ruby_reader *reader, struct ruby_gc_scratch *scratch, struct gc_reading *gc)
{
    const struct ruby_gc_layout *layout = &reader->vm->gc;
    __u64 objspace = reader->vm->objspace;

    gc->is_valid = false;
    gc->allocated = gc->freed = gc->ractor = 0;
    if (!objspace || ruby_read(reader, &gc->flags, 1, objspace + layout->flags) ||
        ruby_read(reader, scratch->profile, RUBY_GC_BEFORE_COUNT + RUBY_GC_AFTER_COUNT,
                  objspace + layout->count - RUBY_GC_BEFORE_COUNT))
        return RUBY_UNREADABLE;

    gc->count = ruby_gc_counter(scratch, 0);
    gc->major = ruby_gc_counter(scratch, layout->major);
    gc->compactions = ruby_gc_counter(scratch, layout->compactions);
    gc->info = ruby_gc_counter(scratch, layout->info) >> (((__u32)layout->info & 4) * 8);
    gc->mark_time = layout->mark_time ? ruby_gc_counter(scratch, layout->mark_time) : 0;
    gc->sweep_time = layout->sweep_time ? ruby_gc_counter(scratch, layout->sweep_time) : 0;

    if ((gc->flags & RUBY_GC_RUNNING) && reader->vm->layout.vm_lock_owner)
        ruby_read(reader, &gc->ractor, sizeof(gc->ractor), reader->vm->address + reader->vm->layout.vm_lock_owner);

    /* The count rises a moment before Ruby says which kind of cycle it was. */
    __u64 unsorted = gc->count - gc->major - ruby_gc_counter(scratch, layout->minor);
    if (unsorted == 1 && (gc->info & RUBY_GC_MAJOR_REASONS))
        gc->major++;
    gc->is_valid = unsorted <= 1;
    gc->is_unsorted = unsorted == 1;
    return 0;
}

/* Sets `allocated` and `freed`, which count from the VM's start. The second follows the first, or else the count. */
WALK_FUNCTION int ruby_read_allocated(const struct ruby_reader *reader, struct ruby_gc_scratch *scratch,
                                      struct gc_reading *gc)
{
    const struct ruby_gc_layout *layout = &reader->vm->gc;
    __u64 stride = layout->pool_stride;
    __u64 size = ruby_bounded(stride * (RUBY_MAX_POOLS - 1) / 8 + 1, sizeof(scratch->pools) / 8) * 8 + 8;

    if (!gc->is_valid || !layout->allocated ||
        ruby_read(reader, scratch->pools, size, reader->vm->objspace + layout->allocated))
        return RUBY_UNREADABLE;
    gc->allocated = scratch->pools[0];
    gc->freed = stride ? scratch->pools[1] : ruby_gc_counter(scratch, 8);
    for (__u64 pool = 1; stride && pool < RUBY_MAX_POOLS; pool++) {
        gc->allocated += RUBY_WORD_AT(scratch->pools, pool * stride);
        gc->freed += RUBY_WORD_AT(scratch->pools, pool * stride + 8);
    }
    return 0;
}
