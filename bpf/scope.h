/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are ours to profile, and what our pid namespace calls them. */
#pragma once

#include "maps.h"

#include <bpf/bpf_core_read.h>

#define MAX_NAMESPACE_DEPTH 33 /* the kernel's own limit */
#define MAX_CGROUP_DEPTH 64

struct namespace_search {
    const char *numbers;
    __u32 found;
};

static long namespace_step(__u32 level, struct namespace_search *search)
{
    const struct upid *number = (const void *)(search->numbers + (__u64)level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(number, ns, ns.inum) != settings.pid_namespace)
        return 0;
    search->found = BPF_CORE_READ(number, nr);
    return 1;
}

/* A task's id in our namespace; 0 if it lives outside. The kernel's helper for this fails for nested namespaces. */
static __noinline __u32 tid_in_namespace(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct namespace_search search = {.numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers)};
    __u32 levels = BPF_CORE_READ(pid, level) + 1;
    bpf_loop(levels < MAX_NAMESPACE_DEPTH ? levels : MAX_NAMESPACE_DEPTH, namespace_step, &search, 0);
    return search.found;
}

static __always_inline __u32 tid_of(const struct task_struct *task)
{
    return settings.pid_namespace ? tid_in_namespace(task) : (__u32)task->pid;
}

static __always_inline __u32 pid_of(const struct task_struct *task)
{
    return settings.pid_namespace ? tid_in_namespace(task->group_leader) : (__u32)task->tgid;
}

struct cgroup_search {
    const struct cgroup_subsys_state *at;
    bool is_inside;
};

static long cgroup_step(__u32 depth, struct cgroup_search *search)
{
    const struct cgroup_subsys_state *at = search->at;
    (void)depth;
    search->is_inside = BPF_CORE_READ(at, cgroup, kn, id) == settings.cgroup_id;
    search->at = BPF_CORE_READ(at, parent);
    return search->is_inside || !search->at;
}

static __always_inline bool is_in_cgroup(const struct task_struct *task)
{
    if (!settings.cgroup_id)
        return true;
    const char *cgroup = (const char *)BPF_CORE_READ(task, cgroups, dfl_cgrp);
    struct cgroup_search search = {.at = (const void *)(cgroup + bpf_core_field_offset(struct cgroup, self))};
    bpf_loop(MAX_CGROUP_DEPTH, cgroup_step, &search, 0);
    return search.is_inside;
}

/* The entry of the Ruby process with this pid, if it is the task's own and not one left from before an exec. */
static __always_inline struct process *process_at(__u32 pid, const struct task_struct *task)
{
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process || process->exec_count != task->self_exec_id || process->start_time != task->group_leader->start_time)
        return NULL;
    return is_in_cgroup(task) ? process : NULL;
}

static __always_inline struct process *process_of(const struct task_struct *task)
{
    return process_at(pid_of(task), task);
}
