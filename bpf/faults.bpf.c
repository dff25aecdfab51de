/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A sample of page faults: runs at every so many of each CPU's. The kernel keeps the timer's program out meanwhile. */
#include "scope.h"
#include "stack.h"

SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct process *process = task->mm ? process_of(task) : NULL;
    struct ruby_walk walk;
    if (!process || !stack_prepare(&walk, element_of(&scratches, bpf_get_smp_processor_id()), task, process))
        return 0;
    stack_of_current(&walk, SOURCE_FAULT);
    walk.record->value = context->sample_period;
    stack_add_native(&walk);
    stack_add_kernel(walk.record, context);
    stack_send(walk.record, COUNTER_LOST_FAULT_SAMPLES);
    return 0;
}
