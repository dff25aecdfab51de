/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Makes a stack record: every source of stacks goes through these steps, and so through the same walkers. */
#pragma once

#include "emit.h"
#include "scope.h"
#include "walk/native.h"
#include "walk/ruby.h"
#include "walk/ruby_gc.h"
#include "walk/ruby_thread.h"

#include <bpf/bpf_tracing.h>

_Static_assert(sizeof(((struct stack_record *)0)->words) / 8 >= RUBY_MAX_FRAMES + NATIVE_MAX_FRAMES + KERNEL_MAX_FRAMES,
               "a record holds all");

/*
 * Too large for a per-CPU map, so the CPU's number indexes a plain array. The ticks' elements follow, and then one for
 * each CPU's probes, which the timer can interrupt.
 */
struct scratch {
    struct ruby_scratch ruby; /* first: see scratch_of */
    struct ruby_thread_scratch thread;
    struct ruby_gc_scratch gc;
    struct stack_record record;
    struct native_scratch native;
    __u64 is_taken; /* a probe can be preempted by another on its CPU */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* set before loading */
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps") __weak;

static __always_inline struct scratch *scratch_of(const struct ruby_walk *walk)
{
    return (struct scratch *)walk->reader.object;
}

static __always_inline bool stack_prepare(struct ruby_walk *walk, struct scratch *scratch, struct task_struct *task,
                                          const struct process *process)
{
    __u64 *known_names = element_of(&names, 0);
    if (!scratch || !known_names)
        return false;
    *walk = (struct ruby_walk){{task, &process->vm, &scratch->ruby.frame.object}, &scratch->record, known_names};
    scratch->record.header.process = process->id;
    scratch->record.code_map = process->code_map;
    ruby_read_gc(&walk->reader, &scratch->gc, &scratch->record.gc);
    return true;
}

static __always_inline void stack_begin(struct stack_record *record, enum stack_source source, __u32 tid)
{
    record->header = header_for(RECORD_STACK, record->header.process);
    record->thread = record->thread_object = record->ractor = record->ec = record->value = 0;
    record->ruby_count = record->native_count = record->kernel_count = 0;
    record->native_flags = record->name_length = record->flags = 0;
    record->source = source;
    record->tid = tid;
}

/*
 * Takes the result of looking for a thread, and says in the record who it is. True if there are frames to walk.
 * The time limit of the walks counts from the record's time.
 */
static __always_inline bool stack_identify(struct ruby_walk *walk, int found)
{
    struct stack_record *record = walk->record;
    budget_begin(&walk->reader.object->budget, record->header.time);
    if (found == RUBY_UNREADABLE)
        record->flags |= SEEN_UNREADABLE;
    struct scratch *scratch = scratch_of(walk);
    scratch->ruby.resumption.fiber = 0;
    if (found == 0)
        ruby_describe_thread(&walk->reader, &scratch->thread, record);
    if (found == 0 && record->source != SOURCE_FIBER)
        ruby_begin_resumption(walk->reader.vm, &scratch->ruby.resumption, &scratch->thread, scratch->ruby.ec);
    if (!(record->flags & SEEN_NAMED) && record->tid) {
        long size =
            bpf_probe_read_kernel_str(record->name, sizeof(walk->reader.source->comm), walk->reader.source->comm);
        record->name_length = size > 0 ? size - 1 : 0;
    }
    return found == 0;
}

static __always_inline int stack_find_thread(struct ruby_walk *walk)
{
    struct scratch *scratch = scratch_of(walk);
    return ruby_find_thread(&walk->reader, &scratch->thread, scratch->ruby.ec,
                            arch_thread_pointer(walk->reader.source));
}

static __always_inline void stack_add_native(struct ruby_walk *walk)
{
    struct stack_record *record = walk->record;
    struct native_scratch *native = &scratch_of(walk)->native;
    if (!settings.native)
        return;

    arch_read_registers((const struct pt_regs *)bpf_task_pt_regs(walk->reader.source), native);
    budget_take_over(&native->budget, &walk->reader.object->budget);
    native_walk(walk->reader.source, native, record->code_map);
    __u64 at = record->ruby_count, count = native->count;
    walk_pin(at);
    walk_pin(count);
    if (at <= RUBY_MAX_FRAMES && count <= NATIVE_MAX_FRAMES &&
        bpf_probe_read_kernel(&record->words[at], count * 8, native->frames) == 0)
        record->native_count = count;
    record->native_flags = native->flags;
    if (native->flags & NATIVE_OUT_OF_TIME)
        record->flags |= SEEN_OUT_OF_TIME;
}

/* Where kernel frames go: KERNEL_MAX_FRAMES words. */
static __always_inline __u64 *stack_kernel_room(struct stack_record *record)
{
    __u64 at = record->ruby_count + record->native_count;
    walk_pin(at);
    if (at > RUBY_MAX_FRAMES + NATIVE_MAX_FRAMES)
        return record->words;
    return &record->words[at];
}

static __always_inline void stack_took_kernel(struct stack_record *record, long size)
{
    record->kernel_count = size > 0 ? (__u64)size / 8 : 0;
}

/* Of the code that a perf event has interrupted. */
static __always_inline void stack_add_kernel(struct stack_record *record, struct bpf_perf_event_data *context)
{
    bool is_in_kernel = (long)PT_REGS_IP(&context->regs) < 0;
    if (settings.kernel && is_in_kernel)
        stack_took_kernel(record, bpf_get_stack(context, stack_kernel_room(record), KERNEL_MAX_FRAMES * 8, 0));
}

/* Returns 0 if it went. */
static __always_inline long stack_send(struct stack_record *record, enum counter if_lost)
{
    __u64 words = record->ruby_count + record->native_count + record->kernel_count;
    walk_pin(words);
    if (words <= STACK_RECORD_WORDS && emit(record, __builtin_offsetof(struct stack_record, words) + words * 8) == 0)
        return 0;
    count_loss(if_lost);
    return -1;
}

/* The Ruby stack of the task that the program has interrupted. */
static __always_inline void stack_of_current(struct ruby_walk *walk, enum stack_source source)
{
    stack_begin(walk->record, source, tid_of(walk->reader.source));
    if (stack_identify(walk, stack_find_thread(walk)))
        ruby_walk_stack(walk);
}
