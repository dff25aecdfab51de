// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the maps of processes true through fork, exec and exit, and tells user space what a pid is. */
#include "emit.h"
#include "scope.h"
#include "task_totals.h"
#include "walk/arch.h"
#include "walk/ruby_gc.h"

#include <bpf/bpf_tracing.h>

#define TASK_IS_KERNEL_THREAD 0x00200000
#define SIGKILL 9
#define SIGCHLD 17
#define PERF_TYPE_BREAKPOINT 5
#define MOST_EVENTS 4096 /* of one task */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};

struct fork_scratch {
    struct process child;
    struct ruby_object_scratch object;
    struct ruby_gc_scratch gc;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct fork_scratch));
} fork_scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set before loading */
    __type(key, __u32);
    __type(value, struct departure);
} departures SEC(".maps");

/* A word for each exec in scope, after which user space wants to hear of mappings at once. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} execs SEC(".maps");

static __noinline void emit_task(enum record_kind kind, __u32 process, const struct task_struct *task)
{
    struct task_record record = {header_for(kind, process), .pid = pid_of(task), .tid = tid_of(task)};
    read_totals(task, &record.totals);
    record.was_oom_killed = BPF_CORE_READ(task, signal, oom_mm) && task->signal->group_exit_code == SIGKILL;
    if (kind != RECORD_THREAD_EXIT || emit(&record, sizeof(record))) /* a thread's exit is worth no wakeup */
        emit_lifecycle(&record, sizeof(record));
}

/* The child has the parent's memory at the parent's addresses, so it is readable from its first sample. */
static __always_inline void inherit(const struct process *parent, struct task_struct *child, __u32 pid)
{
    struct fork_scratch *scratch = element_of(&fork_scratches, 0);
    struct shared *state = element_of(&shared, 0);
    if (!scratch || !state || bpf_probe_read_kernel(&scratch->child, sizeof(*parent), parent))
        return;

    scratch->child.id = 2 * (__sync_fetch_and_add(&state->forks, 1) + 1);
    scratch->child.parent = parent->id;
    scratch->child.start_time = child->start_time;
    scratch->child.census.due = scratch->child.census.early = 0;
    scratch->child.hooks.paid_until = scratch->child.hooks.rests_until = 0;
    if (bpf_map_update_elem(&processes, &pid, &scratch->child, BPF_ANY)) {
        count_loss(COUNTER_LOST_PROCESSES);
        return;
    }

    struct fork_record record = {.header = header_for(RECORD_FORK, scratch->child.id),
                                 .start_time = child->start_time,
                                 .exec_count = parent->exec_count,
                                 .pid = pid,
                                 .parent = parent->id};
    struct ruby_reader reader = {NULL, &parent->vm, &scratch->object};
    ruby_read_gc(&reader, &scratch->gc, &record.gc);
    ruby_read_allocated(&reader, &scratch->gc, &record.gc);
    emit_lifecycle(&record, sizeof(record));
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    (void)ctx;
    if (child->pid != child->tgid || !settings.follows_children)
        return 0;

    __u32 parent_pid = pid_of(parent), pid = pid_of(child);
    if (settings.follows_pids && bpf_map_lookup_elem(&followed, &parent_pid) &&
        bpf_map_update_elem(&followed, &pid, &parent_pid, BPF_ANY))
        count_loss(COUNTER_LOST_PROCESSES);

    /* A child of vfork shares its parent's memory, and does nothing but exec. */
    const struct process *process = process_at(parent_pid, parent);
    if (process && child->mm != parent->mm)
        inherit(process, child, pid);
    return 0;
}

/* Returns the id that the process had, or 0 if it was no Ruby. */
static __always_inline __u32 forget(__u32 pid, const struct task_struct *task)
{
    const struct process *process = bpf_map_lookup_elem(&processes, &pid);
    __u32 id = process ? process->id : 0;
    if (!process || bpf_map_delete_elem(&processes, &pid))
        return 0;
    emit_task(RECORD_EXIT, id, task);
    return id;
}

static __always_inline long note_departure(__u32 pid, struct task_struct *task, __u32 id, bool is_final)
{
    __u64 cpu = cpu_time_of(task);
    struct departure departure = {
        .time = bpf_ktime_get_ns(),
        .start_time = task->group_leader->start_time,
        .exec_count = task->self_exec_id,
        .cpu = task->signal->sum_sched_runtime + cpu,
        .own_cpu = cpu,
        .task = task->pid,
        .parent = pid_of(task->real_parent),
        .process = id,
        .is_final = is_final,
    };
    return bpf_map_update_elem(&departures, &pid, &departure, BPF_ANY);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    (void)ctx;
    __u32 pid = pid_of(task), id = forget(pid, task);
    if (id)
        note_departure(pid, task, id, true);
    if (settings.follows_pids ? bpf_map_lookup_elem(&followed, &pid) != NULL : pid && is_in_cgroup(task))
        bpf_ringbuf_output(&execs, &pid, sizeof(pid), 0);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit_of_task, struct task_struct *task)
{
    (void)ctx;
    __u32 pid = pid_of(task);
    if (task->signal->live.counter) {
        const struct process *process = process_at(pid, task);
        if (process)
            emit_task(RECORD_THREAD_EXIT, process->id, task);
        return 0;
    }

    /* Threads that exit together can each find that none is left. */
    struct shared *state = element_of(&shared, 0);
    const struct departure *noted = bpf_map_lookup_elem(&departures, &pid);
    if (noted && !noted->is_final && noted->start_time == task->group_leader->start_time)
        return 0;
    __u32 id = forget(pid, task);
    bool was_followed = settings.follows_pids && bpf_map_delete_elem(&followed, &pid) == 0;
    bool is_ours = id || was_followed || (!settings.follows_pids && pid && is_in_cgroup(task));
    if (is_ours && note_departure(pid, task, id, false) == 0 && id && state)
        __sync_fetch_and_add(&state->tearing_down, 1);
    if (was_followed)
        emit_task(RECORD_UNFOLLOWED, 0, task);
    return 0;
}

/* Freeing a process's memory takes long, and comes after sched_process_exit. Its last act is to tell its parent. */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal, int signal)
{
    (void)ctx;
    struct task_struct *task = bpf_get_current_task_btf();
    if (signal != SIGCHLD || !(task->flags & TASK_IS_EXITING))
        return 0;
    __u32 pid = pid_of(task);
    struct departure *departure = bpf_map_lookup_elem(&departures, &pid);
    struct shared *state = element_of(&shared, 0);
    if (!state || !departure || departure->is_final || departure->start_time != task->group_leader->start_time)
        return 0;

    __s64 more = departure->task == (__u32)task->pid ? (__s64)(cpu_time_of(task) - departure->own_cpu) : 0;
    struct task_record record = {header_for(RECORD_TORN_DOWN, departure->process), .totals.cpu = more > 0 ? more : 0};
    departure->cpu += record.totals.cpu;
    departure->is_final = true;
    if (departure->process) {
        emit(&record, sizeof(record));
        __sync_fetch_and_add(&state->tearing_down, -1);
    }
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
    (void)ctx, (void)cgroup, (void)path;
    __u32 pid = pid_of(task);
    if (pid && (bpf_map_lookup_elem(&processes, &pid) || is_in_cgroup(task)))
        emit_task(RECORD_MOVED, 0, task);
    return 0;
}

struct event_list {
    const struct list_head *head, *node;
    __u32 watchpoints;
};

static long count_watchpoint(__u32 index, struct event_list *list)
{
    const struct list_head *node = list->node;
    (void)index;
    list->node = node = BPF_CORE_READ(node, next);
    if (!node || node == list->head)
        return 1;
    const struct perf_event *event = (const void *)node - bpf_core_field_offset(struct perf_event, event_entry);
    list->watchpoints += BPF_CORE_READ(event, attr.type) == PERF_TYPE_BREAKPOINT;
    return 0;
}

static __always_inline __u32 watchpoints_of(const struct task_struct *task)
{
    const struct perf_event_context *events =
        bpf_core_field_exists(task->perf_event_ctxp)
            ? BPF_CORE_READ(task, perf_event_ctxp)
            : BPF_CORE_READ((const struct task_struct___two_contexts *)task, perf_event_ctxp[1]);
    struct event_list list = {&events->event_list, &events->event_list, 0};
    if (events)
        bpf_loop(MOST_EVENTS, count_watchpoint, &list, 0);
    return list.watchpoints;
}

SEC("iter/task")
int identify(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->mm || (task->flags & (TASK_IS_KERNEL_THREAD | TASK_IS_EXITING)))
        return 0;

    __u32 pid = pid_of(task);
    struct thread_identity identity = {
        .thread_pointer = arch_thread_pointer(task),
        .start_time = task->group_leader->start_time,
        .exec_count = task->self_exec_id,
        .pid = pid,
        .tid = tid_of(task),
        .is_in_scope = is_in_cgroup(task) && (!settings.follows_pids || bpf_map_lookup_elem(&followed, &pid)),
        .watchpoints = watchpoints_of(task),
    };
    read_totals(task, &identity.totals);
    bpf_seq_write(context->meta->seq, &identity, sizeof(identity));
    return 0;
}
