/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What BPF sends up the ring buffer. Pids and tids are those of the profiler's pid namespace. */
#pragma once

#include "abi/frames.h"
#include "abi/header.h"
#include "abi/requests.h"
#include "abi/waits.h"

#define RUBY_MAX_FRAMES 2048
#define KERNEL_MAX_FRAMES 127
#define STACK_RECORD_WORDS (RUBY_MAX_FRAMES + 2048 + KERNEL_MAX_FRAMES)
#define THREAD_NAME_LIMIT 128
#define LOCK_MAX_THREADS 4096

/* The collector's counters at one moment. */
struct gc_reading {
    __u64 count, major, compactions;
    __u64 mark_time, sweep_time; /* CPU nanoseconds; all is in mark_time where Ruby keeps one total */
    __u64 allocated, freed;      /* objects; 0 if they were not read */
    __u64 ractor;                /* the one that is collecting now, if there are several */
    __u32 info;                  /* latest_gc_info */
    __u8 flags;
    bool is_valid;
    bool is_unsorted; /* Ruby has yet to count the last cycle as major or minor, so `major` goes by `info` */
};

enum stack_source {
    SOURCE_TIMER,
    SOURCE_TICK,
    SOURCE_GVL_WAIT, /* follows the GVL_ACQUIRED that ended a long wait */
    SOURCE_GC_BEGIN,
    SOURCE_GC_END,
    SOURCE_ALLOC,
    SOURCE_FIBER,        /* one suspended fiber of its group */
    SOURCE_LARGE_BUFFER, /* `value` is its bytes */
    SOURCE_FAULT,        /* `value` is the page faults that it stands for */
};

enum stack_record_flag {
    SEEN_TRUNCATED = 1 << 0,
    SEEN_UNREADABLE = 1 << 1, /* it may well be running Ruby, but that could not be read */
    SEEN_OWNS_GVL = 1 << 2,
    SEEN_MN = 1 << 3,          /* an M:N thread: `tid` is its carrier of the moment, or 0 if it is parked */
    SEEN_SCHEDULER = 1 << 4,   /* SOURCE_FIBER: its thread has a fiber scheduler */
    SEEN_NAMED = 1 << 6,       /* `name` is Ruby's for the thread, not the kernel's */
    SEEN_OUT_OF_TIME = 1 << 7, /* a walk was cut at its time limit */
};

struct stack_record {
    struct record_header header;
    __u64 thread, thread_object; /* together they tell Ruby threads apart; 0 on any other thread */
    __u64 ractor;
    __u64 ec;    /* its execution context, which tells its fibers apart */
    __u64 value; /* SOURCE_TIMER: the nanoseconds that it stands for. SOURCE_ALLOC: objects. SOURCE_FIBER: its group */
    union {
        __u64 task_began; /* SOURCE_TICK and SOURCE_TIMER */
        __u64 object;     /* SOURCE_ALLOC: a union sampled_object */
    };
    struct gc_reading gc;
    __u32 tid;
    __u32 code_map;
    __u32 native_flags;
    __u16 ruby_count, native_count, kernel_count;
    __u8 source, flags;
    __u16 waiters, mutex_waiters; /* SOURCE_TIMER: the threads that wait for the GVL that it owns; for its Mutexes */
    __u32 name_length;
    char name[THREAD_NAME_LIMIT];
    __u64 words[STACK_RECORD_WORDS]; /* Ruby keys, native frames, kernel addresses; each leaf first */
};

struct counters_record {
    struct record_header header;
    struct gc_reading gc;
};

/* In a member's address. */
#define MEMBER_IS_PARKED 1 /* it is on no carrier */
#define MEMBER_HAS_MOVED 2 /* since its last stack was sent. A new one follows, unless it runs again meanwhile */

/* One Ractor's GVL. */
struct lock_record {
    struct record_header header;
    __u64 ractor;
    __u64 owner;
    bool is_handing_over; /* the owner has been chosen, and has yet to wake */
    bool has_members;     /* it runs M:N threads, and all its threads are listed */
    __u32 waiter_count, member_count;
    __u64 threads[2 * LOCK_MAX_THREADS]; /* the waiters, then the members */
};

struct tick_end_record {
    struct record_header header;
    __u64 since;              /* the process had not run, or not existed, until then */
    __u64 period;             /* the mean time between ticks */
    bool is_whole;            /* every lock was read and sent */
    bool has_skipped_threads; /* the mmap lock was wanted, or an earlier tick is stuck, so some were not read */
};

enum gvl_step {
    GVL_READY,
    GVL_ACQUIRED,
    GVL_RELEASED,
};

struct gvl_record {
    struct record_header header;
    __u64 thread, thread_object, ractor;
    __u32 step;
};

enum probe_set {
    PROBE_SET_GVL,
    PROBE_SET_GC,
    PROBE_SET_JOBS,
    PROBE_SETS,
};

/* These probes have used up their budget, and send nothing more. */
struct probes_record {
    struct record_header header;
    __u32 set;
};

struct fork_record {
    struct record_header header;
    struct gc_reading gc; /* what the child inherits */
    __u64 start_time, exec_count;
    __u32 pid, parent; /* `parent` is a process id */
};

/* What the kernel has counted over a task's life. */
struct task_totals {
    __u64 began;
    __u64 cpu;
    __u64 queued; /* ready, and waiting for a CPU */
    __u64 blocks; /* how often it has given up the CPU of its own accord */
};

enum task_state {
    TASK_ON_CPU, /* or off it only because the tick is running there */
    TASK_QUEUED,
    TASK_THROTTLED,
    TASK_BLOCKED,
    TASK_STOPPED,
    TASK_STATES,
};

struct task_record {
    struct record_header header;
    __u32 pid, tid;
    struct task_totals totals; /* at a tick, an exit or an exec */
    __u32 state;
    bool keeps_its_stack; /* it has not run since its last stack record */
    __u8 was_oom_killed;  /* RECORD_EXIT */
};
