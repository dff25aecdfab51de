/*
 * A session profiles a set of processes into a store writer, on threads of its own, committing every second.
 * `record`, `top`, `dump`, `serve` and `agent` differ only in the writers that they hand it.
 *
 * One program may run several sessions at once. A session's threads block every signal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct session;
struct store_writer;

enum session_scope {
    SCOPE_ALL,    /* this pid namespace and those below it */
    SCOPE_PIDS,   /* `pids` and their descendants; an error if there is no Ruby among them */
    SCOPE_LAUNCH, /* the same for a child that has been forked and waits to exec */
    SCOPE_CGROUP, /* `cgroup` and those below it */
};

enum session_mode {
    MODE_BOTH,
    MODE_CPU,
    MODE_WALL,
};

enum session_probes {
    PROBES_AUTO,
    PROBES_ALWAYS,
    PROBES_NEVER,
};

/* Zeroed but for `period`, these are the defaults. */
struct session_options {
    const char *node; /* what to call the host, or NULL for its own name */
    enum session_scope scope;
    const pid_t *pids;
    size_t pid_count;
    bool no_descendants; /* `pids` alone */
    const char *cgroup;  /* a directory under the cgroup v2 mount */

    int64_t period;      /* nanoseconds between CPU samples */
    int64_t tick_period; /* held if given; with 0 it is `period`, lengthened to keep within a budget */
    enum session_mode mode;
    enum session_probes probes;
    bool no_native, no_kernel, no_gvl, no_gc, no_requests, alloc, faults;
    bool retained;      /* it needs `alloc` */
    bool is_glance;     /* too short for requests to end in: ticks find those that are under way */
    bool unsafe_kernel; /* go on in spite of the kernel's hazards, which otherwise refuse it or turn features off */
};

/* Counts are since the start of the session. */
struct session_status {
    uint32_t processes;      /* being profiled now */
    uint32_t processes_seen; /* ever */
    uint64_t samples, lost;  /* CPU samples: stored, and not */
    uint64_t ticks;
    int64_t tick_period; /* in force now */
    bool has_ended;      /* every process that `pids` led to is gone */
    int error;           /* the writer or a thread failed, and said why: stop the session */
};

/* `period`, or a longer one if the kernel would skip samples at that one and so make CPU time too low. */
int64_t session_allowed_period(int64_t period);

/* Returns once every Ruby process already in scope is being sampled. Logs the cause and cure of a failure. */
int session_start(const struct session_options *options, struct store_writer *writer, struct session **out);

/*
 * Ends the current writer's part at this moment, commits it, and goes on into `next` with no gap. Each writer gets a
 * recording that stands alone. The previous one is the caller's again on return, also after a failure.
 */
int session_rotate(struct session *session, struct store_writer *next);

void session_get_status(struct session *session, struct session_status *status);

/* Polls readable once `has_ended` or `error` is set. */
int session_end_fd(const struct session *session);

/* Stops sampling, commits all that was sampled and frees the session. The writer is the caller's again. */
int session_stop(struct session *session);

/* The same without a commit. The first commit comes a second after the start, so before that it leaves nothing. */
void session_abandon(struct session *session);
