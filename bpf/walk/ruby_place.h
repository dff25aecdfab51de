/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds what a control frame is running, and the key of that, in copies of a thread's control frames and values. */
#pragma once

#include "walk/ruby_fiber.h"
#include "walk/ruby_frame.h"
#include "walk/ruby_table.h"

#define RUBY_CHUNK_FRAMES 64
#define RUBY_HEAP_ENVS 16
#define RUBY_ANY_PC 1
#define RUBY_WINDOW_WORDS 2048

/* Blocks lead to the environments of frames further down, so one walk needs most of these more than once. */
struct ruby_heap_env {
    __u64 ep, words[3];
};

struct ruby_scratch {
    struct ruby_frame_scratch frame; /* first: see ruby_scratch_of */
    __u64 ec[RUBY_EC_LIMIT / 8];
    struct ruby_epochs epochs;
    __u64 salt, hash, identity;
    __u64 done, chunk, total; /* frames */
    __u64 first;              /* of those, the one that is the leaf of `ec` */
    __u64 next;               /* the first frame of the chunk that has no key yet */
    __u64 doubted_count;
    __u8 doubted[RUBY_CHUNK_FRAMES]; /* those of the chunk that may need a name */
    struct ruby_resumption resumption;
    __u64 window_start, window_room; /* `window` has the environments that begin so many bytes from there */
    __u64 env[3];                    /* method entry, parent, flags */
    __u64 ep;
    __u64 found;
    struct ruby_place place;
    struct ruby_heap_env heap_envs[RUBY_HEAP_ENVS];
    __u64 control_frames[RUBY_CHUNK_FRAMES * RUBY_CFP_LIMIT / 8 + 8];
    __u64 window[RUBY_WINDOW_WORDS + 2];
};

struct ruby_walk {
    struct ruby_reader reader; /* first: its `object` is that of a struct ruby_scratch */
    struct stack_record *record;
    __u64 *names; /* see walk/ruby_table.h */
};

WALK_INLINE struct ruby_scratch *ruby_scratch_of(const struct ruby_walk *walk)
{
    return (struct ruby_scratch *)walk->reader.object;
}

/* A frame's key. With RUBY_ANY_PC it is the key of what all frames of that code share: all but the line. */
WALK_INLINE __u64 ruby_key(const struct ruby_scratch *scratch, const struct ruby_place *place, __u64 pc)
{
    __u64 hash = ruby_mix(ruby_mix(scratch->salt ^ place->flags, place->iseq), pc);
    return ruby_mix(hash, place->method) | KEY_NAMED;
}

WALK_INLINE const __u64 *ruby_env_in_window(const struct ruby_scratch *scratch, __u64 ep)
{
    __u64 offset = ep - 16 - scratch->window_start;
    return offset < scratch->window_room ? &scratch->window[ruby_bounded(offset / 8, RUBY_WINDOW_WORDS)] : NULL;
}

/* Reads the three words that end at `ep` into `env`. One that a Proc has captured is on the heap. */
WALK_INLINE int ruby_read_env(const struct ruby_walk *walk, __u64 ep)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    const __u64 *words = ruby_env_in_window(scratch, ep);

    if (!words) {
        struct ruby_heap_env *kept = &scratch->heap_envs[ruby_bounded(ruby_mix(0, ep) >> 32, RUBY_HEAP_ENVS)];
        if (kept->ep != ep || !ep) {
            kept->ep = 0;
            if (ruby_read(&walk->reader, kept->words, sizeof(kept->words), ep - 16))
                return RUBY_UNREADABLE;
            kept->ep = ep;
        }
        words = kept->words;
    }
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
    if (ep - 16 - scratch->window_start < scratch->window_room || ep - base >= scratch->ec[RUBY_EC_CFP] - base)
        return;

    __u64 size = ep + 8 - base;
    if (size > RUBY_WINDOW_WORDS * 8ULL - 8)
        size = RUBY_WINDOW_WORDS * 8ULL - 8;
    size = ruby_bounded(size, RUBY_WINDOW_WORDS * 8ULL);
    scratch->window_start = ep + 8 - size;
    scratch->window_room =
        size < 24 || ruby_read(&walk->reader, scratch->window, size, scratch->window_start) ? 0 : size - 23;
}

WALK_INLINE bool ruby_env_ends_guess(const struct ruby_scratch *scratch)
{
    return scratch->env[0] || (scratch->env[2] & RUBY_ENV_LOCAL);
}

/* Goes out through a block's environments to the first that holds anything in its method entry's place. */
WALK_FUNCTION long ruby_guess_method_step(__u32 index, void *context)
{
    const struct ruby_walk *walk = context;
    const struct ruby_scratch *scratch = ruby_scratch_of(walk);
    (void)index;
    return ruby_read_env(walk, scratch->env[1] & ~3ULL) || ruby_env_ends_guess(scratch);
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

/* Fills in `place` but for its method entry, which is guessed. Returns the key that a frame has without one, or 0. */
WALK_INLINE __u64 ruby_read_place(struct ruby_walk *walk, __u32 index)
{
    struct ruby_scratch *scratch = ruby_scratch_of(walk);
    const __u64 *cfp = ruby_control_frame(walk, index);
    struct ruby_place *place = &scratch->place;
    __u64 unreadable = scratch->done + index ? KEY_UNKNOWN : KEY_OTHER;

    *place = (struct ruby_place){.iseq = cfp[RUBY_CFP_ISEQ], .pc = cfp[RUBY_CFP_PC], .ep = cfp[RUBY_CFP_EP]};
    if (ruby_read_env(walk, place->ep))
        return unreadable;
    place->flags = scratch->env[2] & (RUBY_MAGIC_MASK | RUBY_FLAG_FINISH);

    __u64 magic = place->flags & RUBY_MAGIC_MASK;
    if (magic == RUBY_MAGIC_IFUNC || magic == RUBY_MAGIC_DUMMY)
        return magic == RUBY_MAGIC_IFUNC ? KEY_IFUNC : KEY_OTHER;
    if (!place->iseq && magic != RUBY_MAGIC_CFUNC)
        return unreadable;

    if (magic == RUBY_MAGIC_CFUNC)
        place->iseq = place->pc = 0;
    else if (magic == RUBY_MAGIC_BLOCK || magic == RUBY_MAGIC_EVAL || magic == RUBY_MAGIC_RESCUE)
        walk_loop(ruby_env_ends_guess(scratch) ? 0 : RUBY_MAX_SCOPES, ruby_guess_method_step, walk);
    else if (magic == RUBY_MAGIC_TOP || magic == RUBY_MAGIC_CLASS)
        scratch->env[0] = 0;
    else if (magic != RUBY_MAGIC_METHOD)
        return unreadable;
    place->method = scratch->env[0];
    return 0;
}
