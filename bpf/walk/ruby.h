/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a Ruby stack into keys, leaf first, and sends a frame record for each key that user space does not know.
 *
 * The cost is in the number of reads, so control frames and the value stack are each copied in bulk, and a frame that
 * was seen before costs one look into the table of names and no read at all. Next come the calls of a loop's step,
 * since a CPU's mitigations can make a return dearer than the work on a frame. So a step does many ordinary frames.
 */
#pragma once

#include "walk/ruby_naming.h"

#define RUBY_RUN_FRAMES 8
#define RUBY_SIFT_FRAMES 16
#define RUBY_MAX_STACK_WORDS (1ULL << 28)

WALK_INLINE __u64 *ruby_key_slot(const struct ruby_walk *walk, __u32 index)
{
    return &walk->record->words[ruby_bounded(ruby_scratch_of(walk)->done + index, RUBY_MAX_FRAMES)];
}

/* Out of time: the chunk, and so the stack, ends before this frame. */
WALK_INLINE long ruby_cut_chunk(const struct ruby_walk *walk, __u32 index)
{
    ruby_scratch_of(walk)->chunk = index;
    return 1;
}

/* All bits, or none, with no branch for the verifier to follow. */
WALK_INLINE __u64 ruby_mask_unless_zero(__u64 value)
{
    __u64 either = value | -value;
    walk_pin(either);
    return (__u64)((__s64)either >> 63);
}

/* Keys the frames from `next` on for as long as they are methods with their environments in the window. */
WALK_INLINE void ruby_key_methods(const struct ruby_walk *walk)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    for (int i = 0; i < RUBY_RUN_FRAMES && scratch->next < scratch->chunk; i++) {
        const __u64 *cfp = ruby_control_frame(walk, scratch->next);
        const __u64 *env = ruby_env_in_window(scratch, cfp[RUBY_CFP_EP]);
        if (!env)
            return;
        struct ruby_place place = {.method = env[0], .flags = env[2] & (RUBY_MAGIC_MASK | RUBY_FLAG_FINISH)};
        __u64 magic = place.flags & RUBY_MAGIC_MASK, has_code = ruby_mask_unless_zero(magic ^ RUBY_MAGIC_CFUNC);
        place.iseq = cfp[RUBY_CFP_ISEQ] & has_code;
        if (has_code & ((magic ^ RUBY_MAGIC_METHOD) | ~ruby_mask_unless_zero(place.iseq)))
            return;
        *ruby_key_slot(walk, scratch->next++) = ruby_key(scratch, &place, cfp[RUBY_CFP_PC] & has_code);
    }
}

/* First pass over a chunk: a key for each frame, on the guess that its method entry is where it usually is. */
WALK_FUNCTION long ruby_key_step(__u32 step, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    (void)step;

    ruby_key_methods(walk);
    __u64 index = (*(volatile __u64 *)&scratch->next)++;
    if (index >= scratch->chunk)
        return 1;
    if (ruby_is_out_of_time(&walk->reader))
        return ruby_cut_chunk(walk, index);
    ruby_move_window(walk, ruby_control_frame(walk, index)[RUBY_CFP_EP]);
    *ruby_key_slot(walk, index) = ruby_read_place(walk, index) ?: ruby_key(scratch, &scratch->place, scratch->place.pc);
    return 0;
}

/*
 * Second pass: finds the keys that the table does not vouch for. It has left the CPU's caches since the last sample,
 * and with no branch between them its words come back together.
 */
WALK_FUNCTION long ruby_sift_step(__u32 group, void *context)
{
    const struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    const __u64 *keys = ruby_key_slot(walk, group * RUBY_SIFT_FRAMES);
    __u64 count = scratch->doubted_count;
    for (int i = 0; i < RUBY_SIFT_FRAMES; i++) {
        __u64 epoch = ruby_table_get(walk->names, keys[i]) ^ keys[i];
        __u64 is_doubted = -((epoch ^ scratch->epochs.old) >> 32) & -((epoch ^ scratch->epochs.young) >> 32);
        scratch->doubted[ruby_bounded(count, RUBY_CHUNK_FRAMES)] = group * RUBY_SIFT_FRAMES + i;
        count += (is_doubted & keys[i] & KEY_NAMED) >> 63;
    }
    scratch->doubted_count = count;
    return 0;
}

/* Third pass: names those. */
WALK_FUNCTION long ruby_name_step(__u32 step, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    struct ruby_place *place = &scratch->place;
    __u32 index = scratch->doubted[ruby_bounded(step, RUBY_CHUNK_FRAMES)];
    __u64 *key = ruby_key_slot(walk, index);

    if (index >= scratch->chunk)
        return 1;
    if (ruby_is_known(walk, *key))
        return 0;
    if (ruby_is_out_of_time(&walk->reader))
        return ruby_cut_chunk(walk, index);
    __u64 nameless = ruby_read_place(walk, index);
    if (nameless) {
        *key = nameless;
        return 0;
    }

    scratch->ep = place->ep;
    scratch->found = KEY_UNKNOWN;
    walk_loop(RUBY_MAX_SCOPES, ruby_find_method_step, walk);
    place->method = scratch->found == KEY_UNKNOWN ? 0 : scratch->found;
    place->is_leaf = scratch->done + index == 0;
    *key = ruby_key(scratch, place, place->pc);
    if (scratch->found == KEY_UNKNOWN || !ruby_is_known(walk, *key))
        *key = ruby_name_frame(walk, place, *key);
    return budget_is_spent(&walk->reader.object->budget) ? ruby_cut_chunk(walk, index) : 0;
}

/* The frames of `ec` come next. False if it makes no sense. */
WALK_FUNCTION bool ruby_begin_context(const struct ruby_walk *walk)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    __u64 base = scratch->ec[RUBY_EC_STACK], words = scratch->ec[RUBY_EC_STACK_SIZE], cfp = scratch->ec[RUBY_EC_CFP];
    if (words > RUBY_MAX_STACK_WORDS || cfp - base > words * 8)
        return false;

    __u64 frames = (base + words * 8 - cfp) / walk->reader.vm->layout.frame_size;
    scratch->first = scratch->done;
    scratch->total = scratch->done + (frames ? frames - 1 : 0); /* the first frame of every stack is a dummy */
    scratch->window_start = scratch->window_room = 0;
    return true;
}

WALK_INLINE long ruby_go_to_resumer(struct ruby_walk *walk)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    if (!ruby_enter_resumer(&walk->reader, &scratch->resumption, scratch->ec))
        return 1;
    scratch->total = RUBY_MAX_FRAMES + 1; /* the stack is cut, unless all goes well */
    if (scratch->done >= RUBY_MAX_FRAMES)
        return 1;
    *ruby_key_slot(walk, 0) = KEY_RESUMED;
    scratch->done++;
    return !ruby_begin_context(walk);
}

WALK_FUNCTION long ruby_chunk_step(__u32 index, void *context)
{
    struct ruby_walk *walk = context;
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    (void)index;
    if (scratch->done == scratch->total)
        return ruby_go_to_resumer(walk);

    __u64 count = (scratch->total < RUBY_MAX_FRAMES ? scratch->total : RUBY_MAX_FRAMES) - scratch->done;
    __u64 at = scratch->ec[RUBY_EC_CFP] + (scratch->done - scratch->first) * walk->reader.vm->layout.frame_size;
    if (count > RUBY_CHUNK_FRAMES)
        count = RUBY_CHUNK_FRAMES;
    scratch->chunk = count;
    if (!count || ruby_read_control_frames(walk, at, count))
        return 1;
    scratch->next = scratch->doubted_count = 0;
    walk_loop(scratch->chunk, ruby_key_step, walk);
    walk_loop((scratch->chunk + RUBY_SIFT_FRAMES - 1) / RUBY_SIFT_FRAMES, ruby_sift_step, walk);
    walk_loop(scratch->doubted_count, ruby_name_step, walk);
    scratch->done += scratch->chunk;
    return budget_is_spent(&walk->reader.object->budget);
}

/* Walks the scratch's `ec`, and on through its `resumption`, into the record, whose header and `gc` must be set. */
WALK_INLINE void ruby_walk_stack(struct ruby_walk *walk)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    struct stack_record *record = walk->record;

    if (!scratch->ec[RUBY_EC_STACK] || !scratch->ec[RUBY_EC_CFP]) /* a thread or fiber that is starting or ending */
        return;
    scratch->done = 0;
    if (!ruby_begin_context(walk)) {
        record->flags |= SEEN_UNREADABLE;
        return;
    }

    for (int i = 0; i < RUBY_HEAP_ENVS; i++)
        scratch->heap_envs[i].ep = 0;
    scratch->epochs = ruby_epochs_of(record);
    scratch->salt = ruby_mix(0x27d4eb2f165667c5ULL, record->header.process);
    walk_loop(RUBY_MAX_FRAMES + 1, ruby_chunk_step, walk);

    record->ruby_count = scratch->done;
    if (scratch->done == scratch->total)
        return;
    if (budget_is_spent(&walk->reader.object->budget))
        record->flags |= SEEN_TRUNCATED | SEEN_OUT_OF_TIME;
    else
        record->flags |= scratch->done ? SEEN_TRUNCATED : SEEN_UNREADABLE;
}
