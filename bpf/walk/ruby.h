/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a Ruby stack into keys, leaf first, and sends a frame record for each key that user space does not know.
 *
 * The cost is in the number of reads, so control frames and the value stack are each copied in bulk, and a frame that
 * was seen before costs one look into the table of names and no read at all.
 *
 * A key is a hash of the addresses that a frame runs. The collector may hand those to other code, so the table holds
 * each key together with an epoch: the number of sweeps begun, or of major sweeps if all its objects are old.
 */
#pragma once

#include "walk/ruby_frame.h"

#define RUBY_CHUNK_FRAMES 64
#define RUBY_WINDOW_WORDS 2048
#define RUBY_MAX_STACK_WORDS (1ULL << 28)

struct ruby_scratch {
    struct ruby_frame_scratch frame; /* first: see ruby_scratch_of */
    __u64 ec[RUBY_EC_LIMIT / 8];
    __u64 salt, young_epoch, old_epoch;
    __u64 done, total;               /* frames */
    __u64 window_start, window_size; /* the part of the value stack that is in `window` */
    __u64 env[3];                    /* method entry, parent, flags */
    __u64 ep;
    __u64 found;
    struct ruby_place places[RUBY_CHUNK_FRAMES];
    __u64 control_frames[RUBY_CHUNK_FRAMES * RUBY_CFP_LIMIT / 8 + 8];
    __u64 window[RUBY_WINDOW_WORDS + 2];
};

struct ruby_walk {
    struct ruby_reader reader; /* first: its `object` is that of a struct ruby_scratch */
    struct stack_record *record;
    __u64 *names; /* NAME_SLOTS words */
};

/* Whoever includes this defines it: sends a record, and returns 0 if it went. */
static long ruby_send(void *record, __u64 size);

WALK_INLINE struct ruby_scratch *ruby_scratch_of(const struct ruby_walk *walk)
{
    return (struct ruby_scratch *)walk->reader.object;
}

WALK_INLINE __u64 ruby_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

WALK_INLINE __u64 ruby_key(const struct ruby_scratch *scratch, const struct ruby_place *place)
{
    __u64 hash = ruby_mix(ruby_mix(scratch->salt, place->iseq), place->pc);
    return ruby_mix(ruby_mix(hash, place->method), place->flags) | KEY_NAMED;
}

/* Nothing is freed while marking, and nothing that lives changes its code while compacting: both keep the old epoch. */
WALK_INLINE void ruby_set_epochs(struct ruby_scratch *scratch, const struct stack_record *record)
{
    const struct gc_reading *gc = &record->gc;
    __u64 young = gc->count, old = gc->major, mode = gc->flags & RUBY_GC_MODE_MASK;
    bool compacts_at_once =
        (gc->flags & RUBY_GC_COMPACTING) && (mode != RUBY_GC_SWEEPING || (gc->flags & RUBY_GC_SWEEPS_AT_ONCE));

    if (!gc->is_valid) {
        young = old = record->header.time;
    } else if (mode == RUBY_GC_MARKING || compacts_at_once) {
        young--;
        old -= (gc->info & RUBY_GC_MAJOR_REASONS) != 0;
    }
    scratch->young_epoch = ruby_mix(0x5bd1e995, young);
    scratch->old_epoch = ruby_mix(0xc2b2ae3d27d4eb4fULL, old);
    scratch->salt = ruby_mix(0x27d4eb2f165667c5ULL, record->header.process);
}

WALK_INLINE bool ruby_is_known(const struct ruby_walk *walk, __u64 key)
{
    const struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 epoch = walk->names[ruby_bounded(key, NAME_SLOTS)] ^ key;
    return epoch == scratch->old_epoch || epoch == scratch->young_epoch;
}

/* Reads the three words that end at `ep` into `env`. One that a Proc has captured is on the heap. */
WALK_INLINE int ruby_read_env(const struct ruby_walk *walk, __u64 ep)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 offset = ep - 16 - scratch->window_start;
    if (offset >= scratch->window_size || offset + 24 > scratch->window_size)
        return ruby_read(&walk->reader, scratch->env, sizeof(scratch->env), ep - 16);

    const __u64 *words = &scratch->window[ruby_bounded(offset / 8, RUBY_WINDOW_WORDS)];
    scratch->env[0] = words[0];
    scratch->env[1] = words[1];
    scratch->env[2] = words[2];
    return 0;
}

/* Frames come leaf first, so their environments lie ever lower: copy what is below this one. */
WALK_INLINE void ruby_move_window(const struct ruby_walk *walk, __u64 ep)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 base = scratch->ec[RUBY_EC_STACK];
    if (ep - 16 - scratch->window_start < scratch->window_size || ep - base >= scratch->ec[RUBY_EC_CFP] - base)
        return;

    __u64 size = ep + 8 - base;
    if (size > RUBY_WINDOW_WORDS * 8ULL - 8)
        size = RUBY_WINDOW_WORDS * 8ULL - 8;
    size = ruby_bounded(size, RUBY_WINDOW_WORDS * 8ULL);
    scratch->window_start = ep + 8 - size;
    scratch->window_size = ruby_read(&walk->reader, scratch->window, size, scratch->window_start) ? 0 : size;
}

/* Goes out through a block's environments to the first that holds anything in its method entry's place. */
WALK_FUNCTION long ruby_guess_method_step(__u32 index, void *context)
{
    const struct ruby_walk *walk = context;
    const struct ruby_scratch *scratch = ruby_scratch_of(walk);
    (void)index;
    return scratch->env[0] || (scratch->env[2] & RUBY_ENV_LOCAL) || ruby_read_env(walk, scratch->env[1] & ~3ULL);
}

/* The same with care: that place may hold a lexical scope, or the $~ and $_ that wrap the method entry. */
WALK_FUNCTION long ruby_find_method_step(__u32 index, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    const struct ruby_object_scratch *object = walk->reader.object;
    (void)index;

    if (ruby_read_env(walk, scratch->ep))
        return 1;
    int result = ruby_read_object(&walk->reader, scratch->env[0]);
    if (result == 0 && (object->slot[0] & RUBY_IMEMO_MASK) == RUBY_IMEMO_SVAR)
        result = ruby_read_object(&walk->reader, object->slot[1]);
    if (result == RUBY_UNREADABLE)
        return 1;
    if (result == 0 && (object->slot[0] & RUBY_IMEMO_MASK) == RUBY_IMEMO_METHOD)
        scratch->found = object->word;
    else if (scratch->env[2] & RUBY_ENV_LOCAL)
        scratch->found = 0;
    scratch->ep = scratch->env[1] & ~3ULL;
    return scratch->found != KEY_UNKNOWN;
}

WALK_INLINE __u64 *ruby_key_slot(const struct ruby_walk *walk, __u32 index)
{
    return &walk->record->words[ruby_bounded(ruby_scratch_of(walk)->done + index, RUBY_MAX_FRAMES)];
}

/* Copies a chunk: between 1 and RUBY_CHUNK_FRAMES control frames. */
WALK_INLINE int ruby_read_control_frames(const struct ruby_walk *walk, __u64 address, __u64 count)
{
    __u64 size = count * walk->reader.vm->layout.frame_size;
    size = ruby_bounded(size - 1, (__u64)RUBY_CHUNK_FRAMES * RUBY_CFP_LIMIT) + 1;
    return ruby_read(&walk->reader, ruby_scratch_of(walk)->control_frames, size, address);
}

WALK_INLINE const __u64 *ruby_control_frame(const struct ruby_walk *walk, __u64 index)
{
    __u64 at = ruby_bounded(index * walk->reader.vm->layout.frame_size / 8, RUBY_CHUNK_FRAMES * 8ULL);
    return &ruby_scratch_of(walk)->control_frames[at];
}

/* First pass over a chunk: a key for each frame, on the guess that its method entry is where it usually is. */
WALK_FUNCTION long ruby_key_step(__u32 index, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    const __u64 *cfp = ruby_control_frame(walk, index);
    struct ruby_place *place = &scratch->places[ruby_bounded(index, RUBY_CHUNK_FRAMES)];
    __u64 *key = ruby_key_slot(walk, index);

    *key = scratch->done + index ? KEY_UNKNOWN : KEY_OTHER;
    place->ep = cfp[RUBY_CFP_EP];
    ruby_move_window(walk, place->ep);
    if (ruby_read_env(walk, place->ep))
        return 0;
    place->flags = scratch->env[2] & (RUBY_MAGIC_MASK | RUBY_FLAG_FINISH);
    place->iseq = cfp[RUBY_CFP_ISEQ];
    place->pc = cfp[RUBY_CFP_PC];

    __u64 magic = place->flags & RUBY_MAGIC_MASK;
    if (magic == RUBY_MAGIC_CFUNC) {
        place->iseq = place->pc = 0;
    } else if (magic == RUBY_MAGIC_BLOCK || magic == RUBY_MAGIC_EVAL || magic == RUBY_MAGIC_RESCUE) {
        walk_loop(RUBY_MAX_SCOPES, ruby_guess_method_step, walk);
    } else if (magic == RUBY_MAGIC_IFUNC || magic == RUBY_MAGIC_DUMMY) {
        *key = magic == RUBY_MAGIC_IFUNC ? KEY_IFUNC : KEY_OTHER;
        return 0;
    } else if (magic == RUBY_MAGIC_TOP || magic == RUBY_MAGIC_CLASS) {
        scratch->env[0] = 0;
    } else if (magic != RUBY_MAGIC_METHOD) {
        return 0;
    }
    if (!place->iseq && magic != RUBY_MAGIC_CFUNC)
        return 0;
    place->method = scratch->env[0];
    *key = ruby_key(scratch, place);
    return 0;
}

/* Second pass: names the frames whose keys are new. Apart from the first, its looks into the table can overlap. */
WALK_FUNCTION long ruby_name_step(__u32 index, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 *key = ruby_key_slot(walk, index);
    if (!(*key & KEY_NAMED) || ruby_is_known(walk, *key))
        return 0;

    struct ruby_place *place = &scratch->places[ruby_bounded(index, RUBY_CHUNK_FRAMES)];
    scratch->ep = place->ep;
    scratch->found = KEY_UNKNOWN;
    walk_loop(RUBY_MAX_SCOPES, ruby_find_method_step, walk);
    place->method = scratch->found == KEY_UNKNOWN ? 0 : scratch->found;
    *key = ruby_key(scratch, place);
    if (scratch->found != KEY_UNKNOWN && ruby_is_known(walk, *key))
        return 0;

    bool is_leaf = scratch->done + index == 0;
    struct frame_record *record = &scratch->frame.record;
    int result = ruby_describe_frame(&walk->reader, place, is_leaf);
    if (result) {
        *key = result == RUBY_MISMATCH && is_leaf && scratch->found != KEY_UNKNOWN ? KEY_OTHER : KEY_UNKNOWN;
        return 0;
    }
    if (scratch->found == KEY_UNKNOWN) {
        record->texts[FRAME_TEXT_CLASS].state = TEXT_UNREADABLE;
        *key = ruby_mix(*key, KEY_UNKNOWN) | KEY_NAMED; /* no look-up asks for this, so the next sample tries again */
    }

    record->header = walk->record->header;
    record->header.kind = RECORD_FRAME;
    record->key = *key;
    __u64 size =
        ruby_bounded(scratch->frame.used, sizeof(record->bytes)) + __builtin_offsetof(struct frame_record, bytes);
    bool is_old = scratch->frame.old_flags == walk->reader.vm->layout.old_flags;
    if (ruby_send(record, size) == 0)
        walk->names[ruby_bounded(*key, NAME_SLOTS)] = *key ^ (is_old ? scratch->old_epoch : scratch->young_epoch);
    else
        *key = KEY_UNKNOWN;
    return 0;
}

WALK_FUNCTION long ruby_chunk_step(__u32 index, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 frame_size = walk->reader.vm->layout.frame_size, count = scratch->total - scratch->done;
    (void)index;

    if (count > RUBY_CHUNK_FRAMES)
        count = RUBY_CHUNK_FRAMES;
    if (!count || ruby_read_control_frames(walk, scratch->ec[RUBY_EC_CFP] + scratch->done * frame_size, count))
        return 1;
    walk_loop(count, ruby_key_step, walk);
    walk_loop(count, ruby_name_step, walk);
    scratch->done += count;
    return 0;
}

/* Walks the execution context in the scratch's `ec` into the record, whose header and `gc` must be set. */
WALK_INLINE void ruby_walk_stack(struct ruby_walk *walk)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    struct stack_record *record = walk->record;
    __u64 base = scratch->ec[RUBY_EC_STACK], words = scratch->ec[RUBY_EC_STACK_SIZE], cfp = scratch->ec[RUBY_EC_CFP];

    if (!base || !cfp) /* a thread or fiber that is starting or ending */
        return;
    if (words > RUBY_MAX_STACK_WORDS || cfp - base > words * 8) {
        record->flags |= SEEN_UNREADABLE;
        return;
    }

    __u64 frames = (base + words * 8 - cfp) / walk->reader.vm->layout.frame_size;
    if (frames) /* the first frame of every stack is a dummy */
        frames--;
    scratch->total = frames < RUBY_MAX_FRAMES ? frames : RUBY_MAX_FRAMES;
    scratch->done = scratch->window_start = scratch->window_size = 0;
    ruby_set_epochs(scratch, record);
    walk_loop(RUBY_MAX_FRAMES / RUBY_CHUNK_FRAMES, ruby_chunk_step, walk);

    record->ruby_count = scratch->done;
    if (scratch->done < frames)
        record->flags |= scratch->done ? SEEN_TRUNCATED : SEEN_UNREADABLE;
}
