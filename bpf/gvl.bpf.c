// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Exact GVL events, from the entries of two functions of Ruby's scheduler (3.3 and later). There must never be a
 * return probe here: under M:N these functions come back on another stack, and the process dies.
 */
#include "probe.h"

#include <bpf/bpf_tracing.h>

#define GVL_TRAP_NS 1800 /* a breakpoint */
#define LONG_WAIT_NS 1000000

struct waiter {
    __u64 thread, process;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set before loading */
    __type(key, struct waiter);
    __type(value, __u64);
} ready_since SEC(".maps");

/* Returns the time of the event, or 0 if `thread` is no thread. */
static __noinline __u64 send_step(const struct process *process, __u64 thread, enum gvl_step step)
{
    const struct ruby_layout *layout = &process->vm.layout;
    __u64 words[8];
    if (!thread || bpf_probe_read_user(words, sizeof(words), (const void *)thread) ||
        RUBY_WORD_AT(words, layout->thread_vm) != process->vm.address)
        return 0;

    struct gvl_record record = {
        .thread = thread,
        .thread_object = RUBY_WORD_AT(words, layout->thread_self),
        .ractor = RUBY_WORD_AT(words, layout->thread_ractor),
        .step = step,
    };
    record.header = header_for(RECORD_GVL, process->id);
    if (emit(&record, sizeof(record)))
        count_loss(COUNTER_LOST_PROBE_EVENTS);
    return record.header.time;
}

/* thread_sched_to_ready_common(sched, thread, ...). Often it is another thread that makes the call. */
SEC("uprobe")
int on_gvl_ready(struct pt_regs *registers)
{
    struct probe_hit hit;
    if (!probe_enter(&hit, registers) || !hit.state->is_on[PROBE_SET_GVL])
        return 0;

    const struct process *process = hit.process;
    struct waiter waiter = {PT_REGS_PARM2(registers), process->id};
    __u64 time = send_step(process, waiter.thread, GVL_READY);
    if (time)
        bpf_map_update_elem(&ready_since, &waiter, &time, BPF_ANY);
    probe_leave(&hit, PROBE_SET_GVL, GVL_TRAP_NS);
    return 0;
}

/*
 * thread_sched_setup_running_threads(sched, ractor, vm, acquired, released, ...). The compiler may have dropped
 * parameters from before `vm`, so the two threads are found by what they follow.
 */
SEC("uprobe")
int on_gvl_switch(struct pt_regs *registers)
{
    struct probe_hit hit;
    if (!probe_enter(&hit, registers) || !hit.state->is_on[PROBE_SET_GVL])
        return 0;

    const struct process *process = hit.process;
    __u64 third = PT_REGS_PARM3(registers), fourth = PT_REGS_PARM4(registers), fifth = PT_REGS_PARM5(registers);
    walk_pin(third);
    walk_pin(fourth);
    walk_pin(fifth);
    bool is_whole = third == process->vm.address;
    struct waiter waiter = {is_whole ? fourth : third, process->id};
    send_step(process, is_whole ? fifth : fourth, GVL_RELEASED);
    __u64 time = send_step(process, waiter.thread, GVL_ACQUIRED);

    __u64 *since = time ? bpf_map_lookup_elem(&ready_since, &waiter) : NULL;
    if (since && *since && time - *since >= LONG_WAIT_NS) {
        *since = 0;
        probe_send_stack(process, SOURCE_GVL_WAIT, 0, 0, COUNTER_LOST_PROBE_EVENTS);
    }
    probe_leave(&hit, PROBE_SET_GVL, GVL_TRAP_NS);
    return 0;
}
