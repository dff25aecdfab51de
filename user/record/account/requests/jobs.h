/* Makes jobs of what bpf/hooks/jobs.h says. `jobs` holds the one that each thread works on, by the thread's address. */
#pragma once

#include "record/account/requests/request.h"

/* Takes a step of a job, or a round trip of a thread that has one. Both return 0 or -ENOMEM. */
int jobs_take(struct books *books, struct account_process *process, struct map *jobs, struct intern *names,
              const struct socket_record *record);

/* Stores the jobs of threads that have ended, as Sidekiq's do when a job fails. */
int jobs_store(struct books *books, struct account_process *process, struct map *jobs);

/* The id of the job that a stack is in, or 0. */
uint32_t jobs_current(const struct map *jobs, const struct stack_record *record);

void jobs_release(struct map *jobs);
