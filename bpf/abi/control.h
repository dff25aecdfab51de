/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What user space tells BPF, and the counters that both see. */
#pragma once

#include "abi/probes.h"
#include "abi/records.h"
#include "abi/ruby.h"

#define MAX_PROCESSES 8192
#define MAX_FOLLOWED 65536
#define MAX_RACTORS 256
#define RUNNING_WORDS 256
#define MAX_DEPARTURES 2048
#define TICKERS 4 /* threads that can be inside a tick at once: all but one of them wait for some target's page */

/* Fixed before the programs load, so that the verifier drops what is off. */
struct settings {
    __u64 cgroup_id;     /* 0 for every cgroup */
    __u32 pid_namespace; /* its inode number; 0 for the first one */
    __u32 ring_size;
    __u32 cpu_count;
    __u32 name_slots;
    bool follows_pids, follows_children;
    bool native, kernel;
    bool ticks_read_stacks; /* else they read nothing but the kernel's totals */
    bool ticks_find_requests;
    bool watches_allocations, follows_objects;
};

/* A Ruby process, by pid. User space adds it; fork copies it; exec and exit remove it. */
struct process {
    __u32 id;     /* never used twice: odd from user space, even from fork */
    __u32 parent; /* the id that it was forked from, or 0 */
    __u32 code_map;
    __u64 start_time, exec_count; /* what makes it this process, should its pid be used again */
    __u64 ruby_text;              /* an address in the interpreter's code */
    struct ruby_vm vm;

    /* BPF's own, for the census of fibers. */
    struct {
        __u64 due;
        __u32 used;       /* slots, at the last one */
        __u16 fiber_word; /* where a slot was last found to name its fiber */
        __u16 early;      /* how many came before they were due */
    } census;

    /* BPF's own, for the hooks on sockets. */
    struct {
        __u64 paid_until, rests_until;
        __u32 env_word; /* where on the VM stack the Rack env was last found; 0 if it never was */
        __u32 misses;   /* until then */
    } hooks;
};

enum counter {
    COUNTER_LOST_SAMPLES,
    COUNTER_LOST_TICKS,
    COUNTER_LOST_PROBE_EVENTS,
    COUNTER_LOST_ALLOC_SAMPLES,
    COUNTER_LOST_SOCKET_EVENTS,
    COUNTER_LOST_FAULT_SAMPLES,
    COUNTER_LOST_LIFECYCLE, /* records of forks and exits */
    COUNTER_LOST_PROCESSES, /* past MAX_PROCESSES or MAX_FOLLOWED */
    COUNTERS,
};

/* The arguments and results of one run of the tick. */
struct tick_call {
    __u64 since, period;
    __u32 ticker; /* the tid of the thread that runs it */
    __u32 pid;
    __u32 generation; /* a new one makes the tick report threads that have not changed */
    bool may_read;    /* the target's memory */
    bool has_begun, has_skipped_threads, is_whole, must_repeat;
};

/* User space maps this into its memory. */
struct shared {
    __u64 counters[COUNTERS];
    __u64 sample_weight;   /* the nanoseconds that a CPU sample stands for at present */
    __s64 scheduler_epoch; /* CLOCK_MONOTONIC less the scheduler's clock; 0 until it is known */
    __u64 additions;       /* how many processes user space has added */
    __u32 is_polling;      /* it will drain the ring soon, without being woken */
    __u32 forks;
    __s32 tearing_down; /* Ruby processes between their RECORD_EXIT and their RECORD_TORN_DOWN */
    struct tick_call ticks[TICKERS];
    __u64 running[RUNNING_WORDS]; /* a bit for each pid that is on a CPU; pids far apart share one */
    char kernel_name[640];        /* the answer of name_kernel_address: a symbol and its module */
};

#define RUNNING_WORD(pid) ((pid) / 64 % RUNNING_WORDS)
#define RUNNING_BIT(pid) (1ULL << (pid) % 64)

/* What the iterator `identify` writes for each live thread of a process. */
struct thread_identity {
    __u64 thread_pointer;
    __u64 start_time, exec_count; /* of the process */
    __u32 pid, tid;
    __u32 is_in_scope;
    __u32 watchpoints; /* that it has, whoever set them */
    struct task_totals totals;
};

/* The last exit of a pid, or its last exec as a Ruby: for a process that is gone before it can be inspected. */
struct departure {
    __u64 time;
    __u64 start_time, exec_count;
    __u64 cpu;     /* of the whole process */
    __u64 own_cpu; /* of the thread that left last, */
    __u32 task;    /* which is this one, by the kernel's own number */
    __u32 parent;
    __u32 process; /* its id, if it had one */
    bool is_final; /* else the kernel is still taking it down */
};
