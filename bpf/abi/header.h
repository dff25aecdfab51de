/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How every record in the ring buffer begins. */
#pragma once

#include "abi/types.h"

enum record_kind {
    RECORD_FRAME,
    RECORD_STACK,
    RECORD_TICK_BEGIN, /* struct counters_record; lock, task and stack records of the process follow */
    RECORD_LOCK,
    RECORD_TICK_END,
    RECORD_GVL,
    RECORD_PROBES_SPENT, /* struct probes_record */
    RECORD_FORK,
    RECORD_THREAD_EXIT, /* struct task_record, as are those below */
    RECORD_EXIT,        /* or exec */
    RECORD_MOVED,       /* to another cgroup; the process need not be Ruby */
    RECORD_UNFOLLOWED,  /* a followed process, Ruby or not, is gone */
    RECORD_TASK,        /* the tick has found it changed */
    RECORD_TORN_DOWN,   /* `totals.cpu` is what the process used after its RECORD_EXIT */
    RECORD_WAIT,        /* follows the thread's stack; one for a Mutex comes again at each tick */
    RECORD_FIBERS,      /* ends a census, and follows its stacks */
    RECORD_SOCKET,
    RECORD_OBJECT,
    RECORD_SURVIVORS,
    RECORD_KINDS,
};

struct record_header {
    __u32 kind;
    __u32 process; /* struct process.id */
    __u64 time;    /* CLOCK_MONOTONIC */
};
