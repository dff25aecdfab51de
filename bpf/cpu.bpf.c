// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A CPU sample: runs on each CPU's clock, whatever is running there. */
#include "run_queues.h"
#include "stack.h"
#include "walk/ruby_mutex.h"

#include <bpf/bpf_tracing.h>

#define MOST_COUNTED_WAITERS 64

struct waiter_count {
    struct ruby_walk *walk;
    __u64 head, node;
};

static long count_step(__u32 index, struct waiter_count *count)
{
    const struct ruby_reader *reader = &count->walk->reader;
    if (ruby_read_word(reader, count->node) || reader->object->word == count->node)
        return 1;
    count->walk->record->waiters = index + 1;
    count->node = reader->object->word;
    return count->node == count->head;
}

/* The blame for waits goes to the holder's samples, each by the number of threads that it keeps waiting. */
static __always_inline void count_waiters(struct ruby_walk *walk)
{
    const struct ruby_vm *vm = walk->reader.vm;
    bool is_ruby = settings.ticks_read_stacks && walk->record->thread;
    walk->record->mutex_waiters = is_ruby ? ruby_count_mutex_waiters(&walk->reader, &scratch_of(walk)->thread) : 0;
    walk->record->waiters = 0;
    if (!settings.ticks_read_stacks || !(walk->record->flags & SEEN_OWNS_GVL))
        return;
    struct waiter_count count = {walk, walk->record->ractor + vm->layout.ractor_queue,
                                 ruby_lock_word(vm, &scratch_of(walk)->thread, vm->layout.ractor_queue)};
    if (count.node != count.head)
        bpf_loop(MOST_COUNTED_WAITERS, count_step, &count, 0);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (settings.ticks_read_stacks)
        run_queues_learn(task);
    const struct process *process = task->mm ? process_of(task) : NULL;
    struct ruby_walk walk;
    if (!process || !stack_prepare(&walk, element_of(&scratches, bpf_get_smp_processor_id()), task, process))
        return 0;

    struct stack_record *record = walk.record;
    if (!settings.ticks_read_stacks)
        ruby_read_allocated(&walk.reader, &scratch_of(&walk)->gc, &record->gc);
    stack_of_current(&walk, SOURCE_TIMER);
    const struct shared *state = element_of(&shared, 0);
    record->value = state ? state->sample_weight : 0;
    record->task_began = task->start_time;
    count_waiters(&walk);
    stack_add_native(&walk);
    stack_add_kernel(record, context);
    stack_send(record, COUNTER_LOST_SAMPLES);
    return 0;
}
