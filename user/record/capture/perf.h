/* Opens perf events. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/containers/vec.h"

struct fd_vec {
    VEC_OF(int);
};

/* Opens one event, for a thread or (with `tid` -1) for a CPU, and appends its descriptor. Logs nothing. */
int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu, struct fd_vec *fds);

/* The same on each CPU that is online, with a program to run. */
int perf_open_on_cpus(struct perf_event_attr *attributes, int program_fd, struct fd_vec *fds);

void perf_set_enabled(const struct fd_vec *fds, bool is_enabled);

/* Each timer starts its present period afresh. */
void perf_set_period(const struct fd_vec *fds, int64_t period);

/* Closes them, last first, and releases the vec. */
void perf_close(struct fd_vec *fds);

/* Opens the CPU clocks that run a program every `period`, switched off. Logs the cause of a failure. */
int perf_open_timers(int program_fd, int64_t period, struct fd_vec *fds);
