/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Follows sampled objects for as long as they live. A slot that has the same class later may hold another object, so
 * each is tested by its mark bit in every collection, after the marking and before any slot is freed.
 *
 * A list has three parts: the old, which only a major collection can free; the others that have survived one; and
 * the new. When it is full, a random half is let go, and the others stand for twice as many.
 */
#pragma once

#include "alloc/objects.h"

#define MOST_FOLLOWED 4096 /* testing them all takes about 2 ms */
#define MOST_HALVINGS 30

struct followed_object {
    __u64 address;
    __u32 serial, halvings;
};

struct object_list {
    __u64 sweeps, majors;         /* at the last test */
    __u32 old, tested, count;     /* where its parts end */
    __u32 halvings, new_halvings; /* of all; and of the new ones, which is no fewer */
    __u32 last_serial, first, kept;
    bool must_tell_all;
    struct followed_object objects[MOST_FOLLOWED];
    struct survivors_record record;
};

/* By process id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1); /* set before loading */
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct object_list));
} object_lists SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct object_list));
} empty_list SEC(".maps");

struct list_walk {
    const struct process *process;
    struct object_list *list;
};

static __always_inline bool find_list(struct list_walk *walk)
{
    walk->process = process_of(bpf_get_current_task_btf());
    __u32 id = walk->process ? walk->process->id : 0;
    walk->list = bpf_map_lookup_elem(&object_lists, &id);
    return walk->process && walk->list;
}

static __always_inline struct followed_object *object_at(struct object_list *list, __u64 index)
{
    return &list->objects[ruby_bounded(index, MOST_FOLLOWED)];
}

static __always_inline __u64 majors_of(const struct ruby_vm *vm)
{
    return word_at(vm->objspace + vm->gc.count + vm->gc.major);
}

static long thin_step(__u32 index, struct list_walk *walk)
{
    struct object_list *list = walk->list;
    struct followed_object object = *object_at(list, list->first + index);
    object.halvings++;
    if (bpf_get_prandom_u32() % 2)
        *object_at(list, list->kept++) = object;
    return 0;
}

/* A flood of garbage between two collections must not thin out those that have lasted. */
static __always_inline void thin(struct list_walk *walk)
{
    struct object_list *list = walk->list;
    bool thins_all = list->tested > MOST_FOLLOWED / 2;
    list->first = list->kept = thins_all ? 0 : list->tested;
    bpf_loop(list->count - list->first, thin_step, walk, 0);
    list->count = list->kept;
    list->new_halvings += list->new_halvings < MOST_HALVINGS;
    if (!thins_all)
        return;
    list->halvings += list->halvings < MOST_HALVINGS;
    list->old = 0;
    list->tested /= 2;
    list->must_tell_all = true;
}

/* Returns whether it will be followed. */
__noinline int follow_object(__u64 address, __u32 serial)
{
    struct list_walk walk;
    const struct object_list *empty = element_of(&empty_list, 0);
    if (!find_list(&walk) && walk.process && empty) {
        __u32 id = walk.process->id;
        bpf_map_update_elem(&object_lists, &id, empty, BPF_NOEXIST);
    }
    if (!find_list(&walk) || !address) {
        count_loss(COUNTER_LOST_ALLOC_SAMPLES);
        return false;
    }
    struct object_list *list = walk.list;
    if (!list->last_serial) {
        list->sweeps = sweeps_of(&walk.process->vm);
        list->majors = majors_of(&walk.process->vm);
    }
    if (list->count >= MOST_FOLLOWED)
        thin(&walk);
    list->last_serial = serial;
    if (list->count >= MOST_FOLLOWED || bpf_get_prandom_u32() & ((1U << list->new_halvings % 32) - 1))
        return false;
    *object_at(list, list->count++) = (struct followed_object){address, serial, list->new_halvings};
    return true;
}

static __noinline void send_survivors(struct survivors_record *record)
{
    __u64 count = record->count;
    walk_pin(count);
    if (count > SURVIVORS_A_RECORD ||
        emit(record, __builtin_offsetof(struct survivors_record, survivors) + count * sizeof(struct survivor)))
        count_loss(COUNTER_LOST_ALLOC_SAMPLES);
    record->count = 0;
}

/* In a page's header the bitmap of the old follows that of the marked. */
static long judge_step(__u32 index, struct list_walk *walk)
{
    const struct ruby_heap_layout *layout = &walk->process->vm.heap;
    struct object_list *list = walk->list;
    struct followed_object object = *object_at(list, list->first + index);
    __u64 offset = object.address & (layout->page_size - 1), bit = offset / SMALLEST_SLOT;
    __u64 page = word_at(object.address - offset), marks = page + layout->page_marks + bit / 64 * 8;
    if (!(word_at(marks) >> bit % 64 & 1))
        return 0;

    bool is_old = word_at(marks + layout->page_bitmap) >> bit % 64 & 1;
    struct followed_object *place = object_at(list, list->kept++);
    if (is_old) {
        *place = *object_at(list, list->old);
        place = object_at(list, list->old++);
    }
    *place = object;
    __u64 bytes = (__u16)word_at(page) + buffer_bytes(&walk->process->vm, object.address);
    struct survivor *survivor = &list->record.survivors[ruby_bounded(list->record.count++, SURVIVORS_A_RECORD)];
    *survivor = (struct survivor){object.serial, smaller(bytes, ~0U), object.halvings, is_old};
    if (list->record.count == SURVIVORS_A_RECORD)
        send_survivors(&list->record);
    return 0;
}

/* After a sweep that went unseen, the slots of those that it could free may hold anything. */
static __always_inline void judge_survivors(void)
{
    struct list_walk walk;
    if (!find_list(&walk))
        return;
    struct object_list *list = walk.list;
    __u64 sweeps = sweeps_of(&walk.process->vm), majors = majors_of(&walk.process->vm);
    if (sweeps == list->sweeps)
        return;
    bool is_major = majors != list->majors;
    if (sweeps != list->sweeps + 1 && list->count > (is_major ? 0 : list->old)) {
        list->count = is_major ? 0 : list->old;
        count_loss(COUNTER_LOST_ALLOC_SAMPLES);
    }
    list->record.header = header_for(RECORD_SURVIVORS, walk.process->id);
    list->record.last_serial = list->last_serial;
    list->record.is_whole = is_major || list->must_tell_all;
    list->record.is_last = false;
    list->first = list->kept = list->old = list->record.is_whole ? 0 : list->old;
    bpf_loop(smaller(list->count - list->first, MOST_FOLLOWED), judge_step, &walk, 0);
    list->record.is_last = true;
    send_survivors(&list->record);

    list->count = list->tested = list->kept;
    list->halvings -= list->halvings && list->count < MOST_FOLLOWED / 8;
    list->new_halvings = list->halvings;
    list->sweeps = sweeps;
    list->majors = majors;
    list->must_tell_all = false;
}

static long move_step(__u32 index, struct list_walk *walk)
{
    struct followed_object *object = object_at(walk->list, index);
    if ((word_at(object->address) & RUBY_TYPE_MASK) == RUBY_TYPE_MOVED)
        object->address = word_at(object->address + walk->process->vm.layout.moved_destination);
    return 0;
}

static __always_inline void move_survivors(void)
{
    struct list_walk walk;
    if (find_list(&walk))
        bpf_loop(smaller(walk.list->count, MOST_FOLLOWED), move_step, &walk, 0);
}
