/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs share that run in the target's own threads: at uprobes, USDT sites and watchpoints. */
#pragma once

#include "stack.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAX_PROBED_PROCESSES);
    __type(key, __u32);
    __type(value, struct probe_state);
} probe_states SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} no_programs SEC(".maps") __weak;

struct probe_hit {
    const struct process *process;
    struct probe_state *state;
    __u64 time;
    __u32 source;
};

/*
 * For uprobes. False if the probe is another process's: a forked child inherits breakpoints.
 *
 * From Linux 6.13 a program's larger frames lie in one stack for each CPU, although a uprobe's program can be preempted
 * by another run of itself. A program with a tail call keeps the thread's stack, and this one leads nowhere.
 */
static __always_inline bool probe_enter(struct probe_hit *hit, void *context)
{
    bpf_tail_call(context, &no_programs, 0);
    __u64 cookie = bpf_get_attach_cookie(context);
    hit->time = bpf_ktime_get_ns();
    hit->source = cookie >> 16;
    hit->state = element_of(&probe_states, cookie & 0xffff);
    hit->process = process_of(bpf_get_current_task_btf());
    return hit->state && hit->process && hit->state->process == hit->process->id;
}

static __always_inline bool probe_costs_most(const struct probe_state *state, enum probe_set set)
{
    for (int other = 0; other < PROBE_SETS; other++) {
        if (state->spent[other] > state->spent[set])
            return false;
    }
    return true;
}

/*
 * Charges a hit to the budget. When that is used up, the set of probes that has cost most stops, and says so.
 * `trap_ns` is what entering and leaving the probe costs, which no program can time.
 */
static __always_inline void probe_leave(const struct probe_hit *hit, enum probe_set set, __u64 trap_ns)
{
    struct probe_state *state = hit->state;
    if (!state->has_budget)
        return;

    __u64 now = bpf_ktime_get_ns(), cost = now - hit->time + trap_ns;
    __u64 passed = now > state->credited_until ? now - state->credited_until : 0;
    __s64 credit = state->credit + (__s64)(passed / PROBE_BUDGET_DIVISOR);
    if (cost > PROBE_BURST_NS / 20) /* it was preempted */
        cost = PROBE_BURST_NS / 20;
    if (credit >= PROBE_BURST_NS) {
        credit = PROBE_BURST_NS;
        __builtin_memset(state->spent, 0, sizeof(state->spent));
    }
    state->credited_until = now;
    state->credit = credit - (__s64)cost;
    state->spent[set] += cost;
    if (state->credit >= 0 || !probe_costs_most(state, set))
        return;

    struct probes_record record = {header_for(RECORD_PROBES_SPENT, state->process), set};
    if (bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_FORCE_WAKEUP) == 0) {
        state->is_on[set] = false;
        state->spent[set] = 0;
        state->credit = PROBE_BURST_NS / 10;
    }
}

/* Sends the Ruby stack of the thread that hit the probe. */
static __always_inline void probe_send_stack(const struct process *process, enum stack_source source, __u64 value,
                                             __u64 object, enum counter if_lost)
{
    struct scratch *scratch = element_of(&scratches, settings.cpu_count + TICKERS + bpf_get_smp_processor_id());
    if (!scratch || __sync_val_compare_and_swap(&scratch->is_taken, 0, 1)) {
        count_loss(if_lost);
        return;
    }
    struct ruby_walk walk;
    if (stack_prepare(&walk, scratch, bpf_get_current_task_btf(), process)) {
        if (source == SOURCE_ALLOC)
            ruby_read_allocated(&walk.reader, &scratch->gc, &scratch->record.gc);
        stack_of_current(&walk, source);
        scratch->record.value = value;
        scratch->record.object = object;
        stack_send(&scratch->record, if_lost);
    }
    scratch->is_taken = 0;
}
