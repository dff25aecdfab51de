/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The turns of a conversation: on an accepted socket a request and its answer, and on any other a round trip. */
#pragma once

#include "hooks/hook.h"

/* A server that has shown no Rack env in this many answers is searched for one only now and then. */
#define PATIENT_SEARCHES 32

#define LONGEST_HOOK_DELAY_NS 1000000000 /* from a write, whose thread may be preempted, to its hook */

/* A process that serves no requests has no round trips to count. */
static __always_inline bool may_serve(const struct process *process)
{
    return process->hooks.env_word || process->hooks.misses;
}

/*
 * An answer lies in the socket until its thread has a CPU and the GVL, and TCP notes its coming only in jiffies. But it
 * times acknowledgements in microseconds, and a peer that answers soon sends no other than the answer itself.
 */
static __noinline void time_trip_exactly(struct hook *hook)
{
    struct socket_record *record = &hook->scratch->record;
    const struct tcp_sock *tcp = (const void *)hook->socket;
    __u32 before = hook->state->empty_acks;
    hook->state->empty_acks = BPF_CORE_READ(tcp, segs_in) - BPF_CORE_READ(tcp, data_segs_in);
    if (hook->state->empty_acks != before || BPF_CORE_READ(tcp, packets_out))
        return;

    __u64 sent = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000, came = BPF_CORE_READ(tcp, delivered_mstamp) * 1000;
    if (sent > came || came > record->header.time || sent + LONGEST_HOOK_DELAY_NS < record->since)
        return;
    record->since = record->header.time - (came - (sent < record->since ? sent : record->since));
    record->lag = 0;
}

static __always_inline void report_read(struct hook *hook)
{
    struct socket_state *state = hook->state;
    struct socket_record *record = &hook->scratch->record;
    const struct inet_connection_sock *connection = (const void *)hook->socket;
    __u8 turn = state->turn;
    if (state->is_ignored || (!state->is_accepted && turn != TURN_WRITING))
        return;
    record->since = state->since;
    record->lag = state->is_tcp ? (__u32)bpf_jiffies64() - BPF_CORE_READ(connection, icsk_ack.lrcvtime) : 0;
    state->turn = TURN_READING;
    state->since = record->header.time;
    identify_caller(hook);

    if (state->is_accepted) {
        hook->process->hooks.misses += !may_serve(hook->process);
        send(record, turn == TURN_READING ? STEP_READ : STEP_FIRST_READ, 0);
    } else {
        if (state->is_tcp)
            time_trip_exactly(hook);
        describe_peer(&record->peer, hook->socket);
        send(record, STEP_ROUND_TRIP, __builtin_offsetof(struct subject, name) + record->peer.length);
    }
}

/* Returns whether the key has that value already. */
static __noinline bool remember(__u64 key, __u64 value)
{
    struct socket_state state;
    __builtin_memset(&state, 0, sizeof(state));
    state.since = value;
    const struct socket_state *last = bpf_map_lookup_elem(&socket_states, &key);
    return (last && last->since == value) || bpf_map_update_elem(&socket_states, &key, &state, BPF_ANY);
}

/*
 * Falcon writes once the application has returned, so the env lies above the top of the stack, where an earlier one may
 * lie too. That would be the last of this stack, or one that was seen since the last collection.
 */
static __always_inline bool is_new_env(const struct hook *hook)
{
    const struct ruby_vm *vm = hook->walk.reader.vm;
    ruby_read_word(&hook->walk.reader, vm->objspace + vm->gc.count);
    bool was_seen = remember(hook->scratch->rack.env, hook->scratch->object.word);
    return !remember(hook->scratch->rack.stack, hook->scratch->rack.env) && !was_seen;
}

static __noinline bool find_env(struct hook *hook)
{
    struct hook_scratch *scratch = hook->scratch;
    struct process *process = hook->process;
    struct rack_scratch *rack = &scratch->rack;
    if (!process->hooks.env_word && process->hooks.misses++ > PATIENT_SEARCHES &&
        process->hooks.misses % PATIENT_SEARCHES)
        return false;
    if (!begin_search(hook))
        return false;

    __u32 words = scratch->record.fiber ? RACK_MOST_WORDS : rack->live;
    rack->env = 0;
    rack->word = process->hooks.env_word < words ? process->hooks.env_word : 0;
    bpf_loop(words + 1, rack_word_step, &hook->walk, 0);
    if (!rack->env)
        return false;
    process->hooks.env_word = rack->word;
    return rack->word < rack->live || is_new_env(hook);
}

static __always_inline void report_write(struct hook *hook, bool is_in_job)
{
    struct socket_state *state = hook->state;
    struct socket_record *record = &hook->scratch->record;
    __u8 turn = state->turn;
    if (!state->is_accepted) {
        state->since = turn == TURN_WRITING ? state->since : record->header.time;
        state->turn = is_in_job || may_serve(hook->process) ? TURN_WRITING : TURN_NONE;
        return;
    }
    if (turn == TURN_NONE)
        return;

    /* What is written with no env at hand answers no request: a TLS handshake, say, or a WebSocket's message. */
    if (identify_caller(hook) && turn != TURN_WRITING && find_env(hook)) {
        rack_read_route(&hook->walk);
        state->turn = record->route.kind == ROUTE_NO_ACTION ? TURN_NAMING : TURN_WRITING;
        send(record, STEP_FIRST_WRITE, sizeof(record->route));
    } else if (state->turn == TURN_READING && record->fiber) { /* or Falcon's own calls have written over it */
        record->route.kind = ROUTE_UNKNOWN;
        state->turn = TURN_WRITING;
        send(record, STEP_FIRST_WRITE, sizeof(record->route));
    } else if (state->turn == TURN_READING) {
        state->turn = TURN_NONE;
    } else {
        send(record, STEP_WRITE, 0);
    }
}
