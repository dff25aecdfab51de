/*
 * What every command that profiles shares: its target and sampling options, the command that it launches, and its
 * signals.
 *
 *     struct profiling run;
 *     int result = profiling_prepare(&run, &settings->profiling, call);    before any thread or file
 *     ...make a writer...
 *     result = profiling_start(&run, writer);
 *     while (profiling_wait(&run, clock_now() + NS_PER_S, -1) != PROFILING_OVER)
 *         ...session_rotate(run.session, next)...
 *     result = profiling_stop(&run);
 *     ...close the writer, show what it holds...
 *     return profiling_finish(&run, result);                               on every path
 */
#pragma once

#include "cli/parse/options.h"
#include "inspect/proc/launch.h"
#include "inspect/proc/user.h"
#include "record/session/session.h"

/* The lists of options below all store into this. */
struct profiling_settings {
    struct pid_vec pids;
    const char *cgroup, *container, *node;

    double frequency, interval_ms, tick_rate;
    enum session_mode mode;
    enum session_probes probes;
    bool no_native, no_kernel, no_gvl, no_gc, no_requests, alloc, retained, faults, unsafe_kernel, is_glance;

    int64_t duration;         /* 0 for no limit */
    double default_frequency; /* 0 for 99 Hz */
};

extern const struct option_spec target_options[], sampling_options[], duration_options[];

/* --layout and --unsafe-kernel alone, for a command that does without `sampling_options`. */
extern const struct option_spec kernel_options[];

/* For a command's `groups`, where `member` of its settings is a struct profiling_settings. */
#define PROFILING_GROUPS(settings, member)                                                                             \
    {"Target (with none: every Ruby process, present and future)", target_options, offsetof(settings, member)},        \
        {"Sampling", sampling_options, offsetof(settings, member)},                                                    \
    {                                                                                                                  \
        NULL, duration_options, offsetof(settings, member)                                                             \
    }

struct profiling {
    struct session_options options; /* may be changed between prepare and start */
    struct session *session;        /* from start to stop */
    struct session_status status;   /* as of the last wait or stop */
    struct user user;               /* who invoked us, and should own what we write */
    int64_t started;

    /* The rest is private. */
    int64_t duration;
    char *cgroup;
    struct launch launch;
    int signal_fd;
    int stop_requests;
    bool is_bad_usage;
};

enum profiling_event {
    PROFILING_DEADLINE,
    PROFILING_READABLE,
    PROFILING_OVER, /* the duration has passed, the target has ended, a signal said so, or the session failed */
};

/* Whether the command line names a target. */
bool profiling_has_target(const struct profiling_settings *settings, const struct invocation *call);

/* -EINVAL, which it logs, if it names more than one kind. */
int profiling_check_target(const struct profiling_settings *settings, const struct invocation *call);

/* The directory that --cgroup or --container means, for the caller to free. Logs the cause of a failure. */
int profiling_find_cgroup(const struct profiling_settings *settings, char **directory);

/* For a command that runs no session: the processes of its target now. The first `named` are those of -p. */
int profiling_list_pids(const struct profiling_settings *settings, struct pid_vec *pids, size_t *named);

/* Checks the options, blocks the signals that end a run, and forks the command, which is held until the start. */
int profiling_prepare(struct profiling *run, const struct profiling_settings *settings, const struct invocation *call);

/* Starts the session and lets the command run. After a failure nothing has been committed to the writer. */
int profiling_start(struct profiling *run, struct store_writer *writer);

/*
 * Waits until `deadline` (INT64_MAX for none), or until `fd` (-1 for none) is readable, passing signals on to the
 * command. A signal with a handler, such as SIGWINCH, ends the wait as the deadline does. It may also be called with
 * no session, to wait for Ctrl-C.
 */
enum profiling_event profiling_wait(struct profiling *run, int64_t deadline, int fd);

/* Acts as SIGTERM would: for a key that quits. */
void profiling_request_stop(struct profiling *run);

/* Stops the session, if there is one. Returns its failure, if it had one. */
int profiling_stop(struct profiling *run);

/* Stops, waits for the command if it still runs, and frees all. Turns `result` into the exit status. */
int profiling_finish(struct profiling *run, int result);
