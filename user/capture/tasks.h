/* Runs the two iterators over the tasks of one process. */
#pragma once

#include "capture/programs.h"

struct identity_vec {
    VEC_OF(struct thread_identity);
};

/* Replaces `threads` by the live threads of the process that has this pid, or this thread. -ESRCH if there is none. */
int tasks_identify(const struct programs *programs, pid_t pid, struct identity_vec *threads);

/* Whether the process is alive and in scope, and has not done an exec. */
bool tasks_is_still_there(const struct programs *programs, const struct thread_identity *identity);

/* Returns a descriptor for tasks_tick, or a negative errno. */
int tasks_open_tick(const struct programs *programs, pid_t pid);

/*
 * Runs the tick, which reports through the ring buffer. The process had not run until `since`. For one thread.
 * Returns false if something could not be looked at, and the next tick should run even if the process does not.
 */
bool tasks_tick(const struct programs *programs, int tick_fd, pid_t pid, int64_t since);
