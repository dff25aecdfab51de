/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The census of suspended fibers. Each has a slot in Ruby's pool of stacks: its VM stack at the top, and below that its
 * machine stack, among whose first words is the fiber itself. The census goes through the slots and takes a fingerprint
 * of each stack, and only the first fiber with a fingerprint is walked. Ruby counts the slots that are in use, so what
 * the census misses is known.
 */
#pragma once

#include "stack.h"

#define FIBER_WORDS 64 /* of a machine stack, that are searched */
#define FIBER_TABLE (2 * FIBER_GROUPS)
#define FIBER_PROBES 8

/* A census may take this part of the time. The clock runs on while the profiler waits for a CPU, so costs are capped.
 */
#define CENSUS_BUDGET_DIVISOR 200
#define DEAREST_FIBER_NS 10000
#define DEAREST_GROUP_NS 200000

/*
 * A census stands until the next, which is right on average. In a short recording it is far off if it met a flood of
 * fibers halfway, so a few may come early. More would favour the moments just after a change.
 */
#define EARLY_CENSUSES 8
#define FLOOD 16

struct census {
    struct ruby_fiber_pool pool;
    struct ruby_fiber_allocation allocation;
    __u64 slot, vm_stack;
    __u64 ec_offset; /* within a fiber */
    __u64 ec, fingerprint, frame_count;
    __u64 words[FIBER_WORDS];
    __u32 found, fiber_word, place;
    __u32 number; /* of this census. The table's other entries are free */
    struct {
        __u64 fingerprint;
        __u32 census, group;
    } table[FIBER_TABLE];
    struct fibers_record record;
};

struct census_walk {
    struct ruby_walk walk;
    struct census *census;
};

/* Returns how many slots to go through: 0 unless a census is due and there are fibers. `*is_put_off` if one is wanted.
 */
static __always_inline __u32 census_begin(struct census_walk *walk, struct process *process, bool *is_put_off)
{
    struct census *census = walk->census;
    const struct ruby_reader *reader = &walk->walk.reader;
    const struct ruby_layout *layout = &reader->vm->layout;
    census->record.header = header_for(RECORD_FIBERS, process->id);
    if (!process->vm.fiber_pool || ruby_read(reader, &census->pool, sizeof(census->pool), process->vm.fiber_pool) ||
        (!census->pool.used && !process->census.used))
        return 0;
    if (census->record.header.time < process->census.due) {
        __u64 before = process->census.used,
              change = census->pool.used > before ? census->pool.used - before : before - census->pool.used;
        if (change < FLOOD + before / 16 || process->census.early >= EARLY_CENSUSES) {
            *is_put_off = true;
            return 0;
        }
        process->census.early++;
    }

    bool is_read = ruby_read_word(reader, reader->vm->address + layout->vm_main_thread) == 0 &&
                   ruby_read_word(reader, reader->object->word + layout->thread_ec) == 0;
    census->ec_offset = reader->object->word;
    if (!is_read || ruby_read_word(reader, census->ec_offset + layout->ec_fiber))
        return 0;
    census->ec_offset -= reader->object->word;
    census->allocation.next = census->pool.allocations;
    census->allocation.slots = census->slot = census->found = census->record.group_count = 0;
    census->record.unseen = census->pool.used;
    census->fiber_word = process->census.fiber_word;
    census->number++;
    return MAX_FIBER_SLOTS;
}

/* Whether the word that `fiber_word` numbers is the fiber of this slot. Leaves its execution context in the scratch. */
static __always_inline bool is_fiber_of_slot(struct census_walk *walk, __u64 word)
{
    struct census *census = walk->census;
    __u64 *ec = scratch_of(&walk->walk)->ruby.ec, fiber = census->words[ruby_bounded(word, FIBER_WORDS)];
    census->ec = fiber + census->ec_offset;
    __u64 machine_stack_size =
        census->allocation.stride - census->pool.vm_stack_size; /* musl's heap may lie just below */
    bool may_be_on_heap =
        fiber % 16 == 0 && fiber >> 16 && !(fiber >> 56) && census->vm_stack - fiber > machine_stack_size;
    return may_be_on_heap && ruby_read(&walk->walk.reader, ec, RUBY_EC_LIMIT, census->ec) == 0 &&
           ec[RUBY_EC_STACK] == census->vm_stack;
}

/* The place is the same in every slot of a build, so the search begins where the last one ended. */
static long fiber_word_step(__u32 index, struct census_walk *walk)
{
    struct census *census = walk->census;
    __u32 word = (census->fiber_word + index) % FIBER_WORDS;
    if (!is_fiber_of_slot(walk, word)) {
        census->ec = 0;
        return census->found > 0;
    }
    census->fiber_word = word;
    return 1;
}

static long fiber_frame_step(__u32 index, struct census_walk *walk)
{
    struct census *census = walk->census;
    __u64 left = census->frame_count - index, at = scratch_of(&walk->walk)->ruby.ec[RUBY_EC_CFP];
    if (index % RUBY_CHUNK_FRAMES == 0 &&
        ruby_read_control_frames(&walk->walk, at + (__u64)index * walk->walk.reader.vm->layout.frame_size,
                                 left < RUBY_CHUNK_FRAMES ? left : RUBY_CHUNK_FRAMES))
        return 1;
    const __u64 *cfp = ruby_control_frame(&walk->walk, index % RUBY_CHUNK_FRAMES);
    census->fingerprint = ruby_mix(ruby_mix(census->fingerprint, cfp[RUBY_CFP_PC]), cfp[RUBY_CFP_ISEQ]);
    return 0;
}

/* Of the execution context in the scratch. */
static __noinline __u64 fiber_fingerprint(struct census_walk *walk)
{
    struct census *census = walk->census;
    const struct ruby_layout *layout = &walk->walk.reader.vm->layout;
    const __u64 *ec = scratch_of(&walk->walk)->ruby.ec;
    __u64 count = (ec[RUBY_EC_STACK] + ec[RUBY_EC_STACK_SIZE] * 8 - ec[RUBY_EC_CFP]) / layout->frame_size;
    census->frame_count = count < RUBY_MAX_FRAMES ? count : RUBY_MAX_FRAMES;
    census->fingerprint = ruby_mix(count, ec[ruby_bounded(layout->ec_thread / 8, RUBY_EC_LIMIT / 8)]);
    bpf_loop(census->frame_count, fiber_frame_step, walk, 0);
    return census->fingerprint;
}

static __always_inline bool census_is_over(const struct census *census)
{
    return census->found >= census->pool.used || (census->slot >= census->allocation.slots && !census->allocation.next);
}

static __always_inline bool read_next_slot(struct census_walk *walk)
{
    struct census *census = walk->census;
    struct ruby_fiber_allocation *allocation = &census->allocation;
    const struct ruby_reader *reader = &walk->walk.reader;
    if (census->slot >= allocation->slots) {
        census->slot = 0;
        if (ruby_read(reader, allocation, sizeof(*allocation), allocation->next) ||
            allocation->pool != reader->vm->fiber_pool) {
            allocation->slots = allocation->next = 0;
            return false;
        }
    }
    /* Ruby takes the slots of an allocation from its end, and the rest may never have been touched. */
    census->vm_stack =
        allocation->base + allocation->stride * (allocation->slots - census->slot++) - census->pool.vm_stack_size;
    if (ruby_read(reader, census->words, sizeof(census->words), census->vm_stack - sizeof(census->words)))
        return false;
    bpf_loop(FIBER_WORDS, fiber_word_step, walk, 0);
    return census->ec != 0;
}

/* Counts the fiber of the next slot. Returns 0 if it is the first of its group: it is then in the scratch, to be
 * walked. */
static __noinline int census_next(struct census_walk *walk)
{
    struct census *census = walk->census;
    struct scratch *scratch = scratch_of(&walk->walk);
    const struct ruby_reader *reader = &walk->walk.reader;
    const struct ruby_layout *layout = &reader->vm->layout;
    if (!read_next_slot(walk))
        return RUBY_ABSENT;
    census->found++;
    if (ruby_read_thread(reader, &scratch->thread,
                         scratch->ruby.ec[ruby_bounded(layout->ec_thread / 8, RUBY_EC_LIMIT / 8)]))
        return RUBY_ABSENT;
    if (ruby_thread_field(&scratch->thread, layout->thread_ec) == census->ec) { /* it runs */
        census->record.unseen--;
        return RUBY_ABSENT;
    }

    __u64 fingerprint = fiber_fingerprint(walk);
    for (__u32 probe = 0; probe < FIBER_PROBES; probe++) {
        census->place = (fingerprint >> 32) + probe;
        __typeof__(*census->table) *entry = &census->table[ruby_bounded(census->place, FIBER_TABLE)];
        if (entry->census != census->number)
            return census->record.group_count < FIBER_GROUPS ? 0 : RUBY_ABSENT;
        if (entry->fingerprint == fingerprint) {
            census->record.counts[ruby_bounded(entry->group, FIBER_GROUPS)]++;
            census->record.unseen--;
            break;
        }
    }
    return RUBY_ABSENT;
}

/* The fiber has been walked. It may have run meanwhile, and must then not speak for a group. */
static __noinline void census_add_group(struct census_walk *walk)
{
    struct census *census = walk->census;
    struct scratch *scratch = scratch_of(&walk->walk);
    struct stack_record *record = walk->walk.record;
    __u64 fingerprint = census->fingerprint;
    if (ruby_read(&walk->walk.reader, scratch->ruby.ec, RUBY_EC_LIMIT, census->ec) ||
        fiber_fingerprint(walk) != fingerprint)
        return;

    record->value = census->record.group_count;
    record->flags |= ruby_thread_has_scheduler(walk->walk.reader.vm, &scratch->thread) ? SEEN_SCHEDULER : 0;
    if (stack_send(record, COUNTER_LOST_TICKS))
        return;
    __typeof__(*census->table) *entry = &census->table[ruby_bounded(census->place, FIBER_TABLE)];
    entry->fingerprint = fingerprint;
    entry->census = census->number;
    entry->group = census->record.group_count++;
    census->record.counts[ruby_bounded(entry->group, FIBER_GROUPS)] = 1;
    census->record.unseen--;
}

/* Returns false if it was lost. */
static __always_inline bool census_end(struct census_walk *walk, struct process *process)
{
    struct census *census = walk->census;
    struct fibers_record *record = &census->record;
    __u64 now = bpf_ktime_get_ns(), groups = record->group_count;
    __u64 cost = now - record->header.time,
          most = (__u64)census->found * DEAREST_FIBER_NS + (groups + 1) * DEAREST_GROUP_NS;
    process->census.due = now + (cost < most ? cost : most) * CENSUS_BUDGET_DIVISOR;
    process->census.fiber_word = census->fiber_word;
    process->census.used = census->pool.used ?: 1; /* until user space knows that there are none */

    /* Fibers that ended during the census are not missing. */
    if (ruby_read(&walk->walk.reader, &census->words[0], 8,
                  process->vm.fiber_pool + __builtin_offsetof(struct ruby_fiber_pool, used)) == 0 &&
        census->words[0] < census->pool.used)
        record->unseen -= census->pool.used - census->words[0] < record->unseen ? census->pool.used - census->words[0]
                                                                                : record->unseen;
    walk_pin(groups);
    if (groups > FIBER_GROUPS || emit(record, __builtin_offsetof(struct fibers_record, counts) + groups * 4)) {
        count_loss(COUNTER_LOST_TICKS);
        return false;
    }
    process->census.used = census->pool.used;
    return true;
}
