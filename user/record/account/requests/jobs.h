/* Makes jobs of what bpf/hooks/jobs.h says. */
#pragma once

#include "record/account/requests/request.h"

/* Zeroed, it is ready for use. */
struct jobs {
    struct map open;       /* by the address of the thread that works on it */
    int64_t probed_since;  /* or 0 */
    int64_t first_unnamed; /* when one began whose class was never read, or 0 */
};

/* The probe comes a moment after the hooks. Jobs that it was too late for are left out, as those before the start are.
 */
void jobs_begin_probing(struct jobs *jobs, int64_t time);

/* Takes a step of a job, or a round trip of a thread that has one. Both return 0 or -ENOMEM. */
int jobs_take(struct books *books, struct account_process *process, struct jobs *jobs, struct intern *names,
              const struct socket_record *record);

/* Stores the jobs of threads that have ended, as Sidekiq's do when a job fails. */
int jobs_store(struct books *books, struct account_process *process, struct jobs *jobs, int64_t time, bool is_final);

/* The id of the job that a stack is in, or 0. */
uint32_t jobs_current(const struct jobs *jobs, const struct stack_record *record);

void jobs_release(struct jobs *jobs);
