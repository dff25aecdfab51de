/* What all threads of a session may use. It holds no thread: session.c tells each which others it may call. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "record/capture/perf.h"
#include "record/capture/programs.h"
#include "record/session/changes.h"
#include "record/session/queue.h"
#include "record/session/session.h"

struct session_state {
    struct session_options options; /* without its pointers */
    int64_t start;
    struct programs *programs;
    struct queue queue; /* the recorder's inbox */
    struct change_log changes;
    struct fd_vec events;       /* that a source's `start` has opened */
    _Atomic bool awaits_probes; /* a process needs some for figures that sampling cannot give */
    bool has_hooks;             /* on sockets */

    /* As in struct session_status. */
    _Atomic bool has_ended;
    _Atomic int error;
    _Atomic uint32_t processes, processes_seen;
    _Atomic uint64_t samples, lost, ticks;
    _Atomic int64_t tick_period;
    int end_fd; /* an eventfd, for whoever sets `has_ended` or `error` to write to */
};
