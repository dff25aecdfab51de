/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The few kernel types that our BPF programs read. Each struct lists only the fields that we use: CO-RE finds their
 * real offsets in the running kernel's BTF at load time.
 */
#pragma once

#define __VMLINUX_H__ /* libbpf's headers look for this */

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum {
    false = 0,
    true = 1,
};

enum bpf_map_type {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
    BPF_MAP_TYPE_HASH_OF_MAPS = 13,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum {
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_F_NO_PREALLOC = 1 << 0,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_F_INNER_MAP = 1 << 12,
    BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
    BPF_RB_AVAIL_DATA = 0,
};

/* Registers are part of the kernel's fixed interface, and need no relocation. */
#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};
#elif defined(__TARGET_ARCH_arm64)
struct user_pt_regs {
    __u64 regs[31];
    __u64 sp, pc, pstate;
};
struct pt_regs {
    __u64 regs[31];
    __u64 sp, pc, pstate;
    __u64 orig_x0;
    __s32 syscallno;
};
#else
#error "pf2-bpf supports x86-64 and arm64"
#endif

struct bpf_raw_tracepoint_args {
    __u64 args[0];
};

struct bpf_perf_event_data {
#if defined(__TARGET_ARCH_x86)
    struct pt_regs regs;
#else
    struct user_pt_regs regs;
#endif
    __u64 sample_period;
    __u64 addr;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    __s64 counter;
} atomic64_t;

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[];
};

struct rw_semaphore {
    atomic64_t count;
};

struct rwbase_rt {
    atomic_t readers;
};

/* Its form under PREEMPT_RT. CO-RE ignores what follows three underscores. */
struct rw_semaphore___rt {
    struct rwbase_rt rwbase;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long arg_start;
};

struct signal_struct {
    atomic_t live;
    __u64 sum_sched_runtime;
    int group_exit_code;
    struct mm_struct *oom_mm;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct rq {
    struct task_struct *curr;
    __u64 clock, clock_task;
};

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
};

struct sched_entity {
    __u64 exec_start, sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    __u64 run_delay, last_arrival, last_queued;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    __u16 i_mode;
    unsigned long i_ino;
    struct super_block *i_sb;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct in6_addr {
    __u32 words[4];
};

struct sock_common {
    __be32 skc_daddr;
    __be16 skc_dport;
    __u16 skc_num, skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
};

struct sock {
    struct sock_common __sk_common;
    __u32 sk_max_ack_backlog;
    __u16 sk_type;
    struct socket *sk_socket;
};

struct inet_connection_sock {
    struct {
        __u32 lrcvtime;
    } icsk_ack;
};

struct tcp_sock {
    __u32 segs_in, data_segs_in, packets_out;
    __u64 first_tx_mstamp, delivered_mstamp; /* in microseconds */
};

struct socket {
    struct file *file;
    struct sock *sk;
};

struct sockaddr_un {
    __u16 sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct list_head {
    struct list_head *next;
};

struct perf_event_attr {
    __u32 type;
    __u64 sig_data;
};

struct perf_event {
    struct list_head event_entry;
    struct perf_event_attr attr;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct perf_event_context {
    struct list_head event_list;
};

/* Before Linux 6.2 a task has one context for hardware events, and a second for the others. */
struct task_struct___two_contexts {
    struct perf_event_context *perf_event_ctxp[2];
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    int on_cpu; /* its width differs between kernels: read it as a bit field */
    unsigned int frozen : 1;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    int pid;
    int tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw;
    unsigned long nivcsw;
    __u64 start_time;
    char comm[16];
    struct files_struct *files;
    struct signal_struct *signal;
    __u64 self_exec_id;
    struct css_set *cgroups;
    struct perf_event_context *perf_event_ctxp;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
    __u64 session_id;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
