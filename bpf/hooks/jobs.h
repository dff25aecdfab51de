/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Jobs of Sidekiq and Resque. A worker talks to Redis to fetch a job, and again to fetch the next. So a job runs from a
 * long enough reply, which came with no job on the worker's stack, to the next write with none there.
 *
 * It is named at its first write. Sidekiq's may make none, so a uprobe also looks for it whenever Ruby looks up a
 * constant by a String, as a worker does to find the job's class.
 */
#pragma once

#include "hooks/hook.h"

#define SHORTEST_JOB 24          /* bytes; "there is none" takes five */
#define SHORTEST_SIDEKIQ_JOB 100 /* with its id and its times */

enum job_runner {
    RUNNER_NONE,
    RUNNER_SIDEKIQ,
    RUNNER_RESQUE,
};

enum job_turn {
    JOB_UNKNOWN,
    JOB_FETCHING,
    JOB_GREETED, /* the first reply on a connection, which may be no job */
    JOB_BEGUN,
    JOB_NAMED,
};

/* Sidekiq's workers are threads that are called so, and Resque's is the main thread of a process that has its title. */
static __noinline enum job_runner runner_of(struct hook *hook)
{
    struct rack_walk *walk = &hook->walk;
    const struct task_struct *task = walk->reader.source;
    struct hook_scratch *scratch = hook->scratch;
    if (task->pid == task->tgid)
        return job_read_text(walk, BPF_CORE_READ(task, mm, arg_start), 7) && RACK_KEY_IS(walk, "resque-") &&
                       identify_caller(hook)
                   ? RUNNER_RESQUE
                   : RUNNER_NONE;

    __builtin_memset(scratch->rack.key, 0, sizeof(scratch->rack.key));
    bpf_probe_read_kernel(scratch->rack.key, 8, task->comm);
    if (!(RACK_KEY_IS(walk, "sidekiq.") || RACK_KEY_IS(walk, "processo")) || !identify_caller(hook) ||
        ruby_find_string(&walk->reader, ruby_thread_field(&scratch->thread, walk->reader.vm->layout.thread_name)))
        return RUNNER_NONE;
    return job_read_text(walk, scratch->object.string_address + scratch->object.string_length - 9, 9) &&
                   RACK_KEY_IS(walk, "processor")
               ? RUNNER_SIDEKIQ
               : RUNNER_NONE;
}

/* Its `since` is the word of the stack by which its last job was found. */
static __noinline struct socket_state *worker_of(const struct hook *hook)
{
    const struct socket_record *record = &hook->scratch->record;
    __u64 key = ruby_mix(ruby_mix(record->thread, record->thread_object),
                         record->header.process + hook->process->hooks.rests_until) |
                1ULL << 63;
    struct socket_state *worker = bpf_map_lookup_elem(&socket_states, &key), fresh;
    if (worker)
        return worker;
    __builtin_memset(&fresh, 0, sizeof(fresh));
    bpf_map_update_elem(&socket_states, &key, &fresh, BPF_ANY);
    return bpf_map_lookup_elem(&socket_states, &key);
}

static __always_inline bool find_job(struct job_walk *walk, enum job_runner runner)
{
    walk->job->ways = runner == RUNNER_RESQUE ? JOB_WAYS : 1;
    walk->job->hash = 0;
    bpf_loop(walk->rack.scratch->live * walk->job->ways, job_word_step, walk, 0);
    return walk->job->hash;
}

static __always_inline bool is_to_peer(const struct socket_state *state)
{
    return !state->is_accepted && !state->is_ignored;
}

static __always_inline bool needs_name(const struct socket_state *worker)
{
    return worker->turn == JOB_BEGUN || worker->turn == JOB_GREETED;
}

/* Returns whether there is a job on the stack, which it names if that has yet to be done. */
static __always_inline bool see_job(struct hook *hook, struct socket_state *worker, enum job_runner runner)
{
    struct hook_scratch *scratch = hook->scratch;
    struct job_walk walk = {hook->walk, &scratch->job};
    __u64 value;
    if (worker->turn == JOB_NAMED && worker->word < scratch->rack.live &&
        rack_stack_word(&walk.rack, worker->word, true, &value) && value == worker->since)
        return true;
    if (!find_job(&walk, runner))
        return false;
    if (needs_name(worker) && job_read_name(&walk))
        send(&scratch->record, STEP_JOB_NAME, sizeof(scratch->record.route));
    worker->turn = JOB_NAMED;
    worker->word = scratch->rack.word;
    worker->since = scratch->job.value;
    return true;
}

static __noinline void job_after_read(struct hook *hook, __u64 size)
{
    enum job_runner runner = size < SHORTEST_JOB || !is_to_peer(hook->state) ? RUNNER_NONE : runner_of(hook);
    struct socket_state *worker = runner ? worker_of(hook) : NULL;
    if (!worker || worker->turn > JOB_FETCHING || (runner == RUNNER_SIDEKIQ && size < SHORTEST_SIDEKIQ_JOB))
        return;
    struct job_walk walk = {hook->walk, &hook->scratch->job};
    if (worker->turn == JOB_UNKNOWN && (!begin_search(hook) || find_job(&walk, runner)))
        return;
    bool is_sure = runner == RUNNER_SIDEKIQ && (worker->turn == JOB_UNKNOWN || hook->state->has_replied);
    worker->turn = is_sure ? JOB_BEGUN : JOB_GREETED;
    hook->state->has_replied = true;
    hook->scratch->record.since = runner == RUNNER_RESQUE;
    send(&hook->scratch->record, STEP_JOB_BEGIN, 0);
}

/* Returns whether the write is part of a job whose round trips count. Resque's are made in a child. */
static __noinline bool job_after_write(struct hook *hook)
{
    enum job_runner runner = is_to_peer(hook->state) ? runner_of(hook) : RUNNER_NONE;
    struct socket_state *worker = runner ? worker_of(hook) : NULL;
    if (!worker || !begin_search(hook))
        return false;
    if (see_job(hook, worker, runner))
        return runner == RUNNER_SIDEKIQ;
    hook->scratch->record.since = worker->turn == JOB_BEGUN;
    if (worker->turn > JOB_FETCHING)
        send(&hook->scratch->record, STEP_JOB_END, 0);
    worker->turn = JOB_FETCHING;
    return false;
}

static __always_inline void job_at_lookup(struct hook *hook)
{
    struct socket_state *worker = runner_of(hook) == RUNNER_SIDEKIQ ? worker_of(hook) : NULL;
    if (worker && needs_name(worker) && begin_search(hook))
        see_job(hook, worker, RUNNER_SIDEKIQ);
}
