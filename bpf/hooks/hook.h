/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What every run of a hook on sockets does: it finds the process and the socket, sends records, and keeps the budget.
 */
#pragma once

#include "emit.h"
#include "hooks/job_hash.h"
#include "request.h"
#include "scope.h"
#include "socket_subject.h"
#include "walk/arch.h"

#define MAX_SOCKETS 16384
#define STRANGER_SLOTS 4096
#define HOOKS 5 /* one may preempt another, so each has a scratch of its own. The last is the probe of jobs */

/* The hooks may take 1.5% of a process's time, and run ahead of that for a while. Past that they rest. */
#define HOOK_BUDGET_DIVISOR 67
#define HOOK_OVERDRAFT_NS 4000000000ULL
#define HOOK_REST_NS 30000000000ULL
#define HOOK_ENTRY_NS 150
#define DEAREST_HOOK_NS 100000 /* the clock runs on while the thread is preempted */

enum turn {
    TURN_NONE,
    TURN_READING,
    TURN_WRITING,
    TURN_NAMING, /* writing, but Rails had not come to an action */
};

struct socket_state {
    __u64 since; /* when its turn began */
    __u8 turn;
    bool is_accepted, is_tcp, is_ignored, has_replied;
    union {
        __u32 word;       /* of a worker: where on its stack the job is */
        __u32 empty_acks; /* of a peer: its segments without data, up to the last answer */
    };
};

/* By inode. What is known of an env or of a worker of jobs is here too, by its address. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_SOCKETS);
    __type(key, __u64);
    __type(value, struct socket_state);
} socket_states SEC(".maps");

struct hook_scratch {
    struct ruby_object_scratch object;
    struct ruby_thread_scratch thread;
    __u64 ec[RUBY_EC_LIMIT / 8];
    struct rack_scratch rack;
    struct job_scratch job;
    struct socket_record record;
    __u64 is_taken; /* the probe can be preempted by itself */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, HOOKS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct hook_scratch));
} hook_scratches SEC(".maps");

/* Tasks whose process is not in `processes`, as of some number of additions. Most calls on a host are theirs. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, STRANGER_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} strangers SEC(".maps");

struct hook {
    struct rack_walk walk;
    struct process *process;
    struct hook_scratch *scratch;
    struct socket_state *state;
    const struct sock *socket;
};

static __noinline void describe_peer(struct subject *peer, const struct sock *socket)
{
    peer->kind = peer->role = peer->length = peer->port = peer->is_cut = 0;
    subject_of_socket(peer, socket);
}

static __always_inline struct socket_state *state_of_socket(struct hook *hook)
{
    struct socket_record *record = &hook->scratch->record;
    const struct sock *socket = hook->socket;
    record->socket = BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino);
    struct socket_state *state = bpf_map_lookup_elem(&socket_states, &record->socket);
    if (state || !record->socket)
        return state;

    describe_peer(&record->peer, socket);
    struct socket_state fresh;
    __builtin_memset(&fresh, 0, sizeof(fresh));
    fresh.is_accepted = record->peer.role == ROLE_OF_ACCEPTED;
    fresh.is_tcp = record->peer.kind == SUBJECT_TCP;
    fresh.is_ignored = (record->peer.role == ROLE_OF_LISTENER) | (!record->peer.length & !fresh.is_accepted);
    bpf_map_update_elem(&socket_states, &record->socket, &fresh, BPF_ANY);
    return bpf_map_lookup_elem(&socket_states, &record->socket);
}

/* For a stranger the kernel inlines all of this. A fork adds a process before that can come here. */
static __always_inline struct process *find_process(const struct task_struct *task)
{
    const struct shared *state = element_of(&shared, 0);
    __u64 *slot = element_of(&strangers, (__u32)task->pid % STRANGER_SLOTS);
    if (!state || !slot)
        return NULL;
    __u64 mark = ruby_mix(ruby_mix(task->start_time, task->pid), *(const volatile __u64 *)&state->additions);
    if (*slot == mark)
        return NULL;

    __u32 pid = pid_of(task);
    if (bpf_map_lookup_elem(&processes, &pid))
        return process_at(pid, task);
    *slot = mark;
    return NULL;
}

/* The hook has its process and its scratch. */
static __always_inline bool prepare(struct hook *hook, __u64 now)
{
    struct hook_scratch *scratch = hook->scratch;
    scratch->record.header = (struct record_header){RECORD_SOCKET, hook->process->id, now};
    hook->walk = (struct rack_walk){{bpf_get_current_task_btf(), &hook->process->vm, &scratch->object},
                                    &scratch->rack,
                                    element_of(&rack_keys, 0),
                                    &scratch->record.route};
    return hook->walk.known_keys;
}

static __always_inline bool enter(struct hook *hook, __u32 index)
{
    if (!(hook->process = find_process(bpf_get_current_task_btf())))
        return false;
    __u64 now = bpf_ktime_get_ns();
    if (now < hook->process->hooks.rests_until || !(hook->scratch = element_of(&hook_scratches, index)) ||
        !prepare(hook, now) || !(hook->state = state_of_socket(hook)))
        return false;
    if (hook->state->since < hook->process->hooks.rests_until) /* turns went unseen */
        hook->state->turn = TURN_NONE;
    return true;
}

/* Sends the record up to its union, and `more` bytes of that. */
static __noinline void send(struct socket_record *record, enum socket_step step, __u64 more)
{
    record->step = step;
    if (emit(record, __builtin_offsetof(struct socket_record, route) + ruby_bounded(more, 2ULL * SUBJECT_NAME_LIMIT)))
        count_loss(COUNTER_LOST_SOCKET_EVENTS);
}

static __always_inline void leave(struct hook *hook)
{
    struct socket_record *record = &hook->scratch->record;
    __u64 now = bpf_ktime_get_ns(), cost = now - record->header.time + HOOK_ENTRY_NS,
          paid = hook->process->hooks.paid_until;
    paid = (paid > now ? paid : now) + (cost < DEAREST_HOOK_NS ? cost : DEAREST_HOOK_NS) * HOOK_BUDGET_DIVISOR;
    hook->process->hooks.paid_until = paid;
    if (paid - now < HOOK_OVERDRAFT_NS)
        return;
    record->since = hook->process->hooks.rests_until = now + HOOK_REST_NS;
    send(record, STEP_REST, 0);
}

static __noinline bool identify_caller(struct hook *hook)
{
    struct hook_scratch *scratch = hook->scratch;
    struct socket_record *record = &scratch->record;
    record->thread = record->fiber = 0;
    if (ruby_find_thread(&hook->walk.reader, &scratch->thread, scratch->ec,
                         arch_thread_pointer(hook->walk.reader.source)))
        return false;
    request_name_worker(record, hook->walk.reader.vm, &scratch->thread);
    return true;
}

/* Prepares a search of the VM stack of the caller, who has been identified. */
static __always_inline bool begin_search(struct hook *hook)
{
    struct hook_scratch *scratch = hook->scratch;
    if (ruby_read_word(&hook->walk.reader, scratch->ec[RUBY_EC_CFP] + RUBY_CFP_SP * sizeof(__u64)))
        return false;
    scratch->rack.stack = scratch->ec[RUBY_EC_STACK];
    __u64 live = (scratch->object.word - scratch->rack.stack) / 8;
    scratch->rack.live = live < RACK_MOST_WORDS ? live : RACK_MOST_WORDS;
    budget_begin(&scratch->object.budget, scratch->record.header.time);
    return true;
}
