/*
 * Private to loading: which processes and threads of a recording are already known from earlier ones, and how much of
 * their time those have told. Recordings must come in the order of their starts.
 *
 * A process is identified by its boot, pid, start time and count of execs. Format 1 has none of these but the pid.
 * There, two rows are one process if they run the same command at the same time, or if the second carries on from the
 * first under the same id, as in an agent's windows.
 */
#pragma once

#include "report/model/profile.h"

/* A *matter* is what a recording may tell of a process: a metric, or its counters. Spans go with wall time. */
enum {
    MATTER_COUNTERS = METRIC_COUNT,
    MATTER_COUNT,
};

/* The recording that is being read. Its texts are the profile's own copies, and its times the profile's. */
struct source_recording {
    uint32_t number; /* from 1 */
    const char *host, *boot_id;
    int64_t start, end;
    bool is_of_sums; /* so its ids are its own */
    bool tells[MATTER_COUNT];
};

struct process_history {
    const char *boot_id;
    uint32_t recording, id; /* the last that had it, and its id there */
    uint32_t namesake;      /* the process before it with its pid, or PROFILE_NONE */
    const char *host;
    bool is_alive, is_of_sums; /* at the end of that recording; that recording */
    int64_t told_until[MATTER_COUNT];

    /* The recording that is being read counts from here on: 0 for all of it, INT64_MAX for none. */
    int64_t new_from[MATTER_COUNT];
};

struct thread_history {
    uint32_t recording;
    bool is_alive;
};

/* A zeroed one is ready. */
struct identities {
    VEC(struct process_history) processes; /* in step with the profile's */
    VEC(struct thread_history) threads;    /* likewise */
    struct map by_pid;                     /* to 1 + the last process with it */
    struct intern thread_keys;             /* a process and a tid; and those with an id in a recording */
    struct id_vec thread_of_key;
};

/*
 * Each replaces the event's id in the recording with its index in the profile. That is the count of the profile's
 * processes, or threads, if it is new, and the caller must then append it. Returns 0 or -ENOMEM.
 */
int identify_process(struct identities *known, const struct profile *profile, const struct source_recording *source,
                     struct process_event *process);
int identify_thread(struct identities *known, const struct profile *profile, const struct source_recording *source,
                    struct thread_event *thread);

void identities_release(struct identities *known);
