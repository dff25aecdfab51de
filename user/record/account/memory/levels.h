/* Follows the size of one process: its RSS, and its live objects. */
#pragma once

#include "inspect/proc/process.h"
#include "record/account/process/process.h"

typedef bool size_reader(pid_t pid, struct process_size *size);

/* Zeroed, it is ready for use. */
struct levels {
    struct level_event last; /* that was stored in this recording */
    int64_t peak, cpu;       /* of the process at the last reading */
    int64_t read_at;
};

/* The size that it had when it was found. A fork has none, and its first level comes later. */
void levels_begin(struct books *books, const struct account_process *process, struct levels *levels,
                  struct process_size size, int64_t live_objects);

/*
 * Stores a level if it has changed. `read` may be NULL. A process that has used no CPU is not read again, unless
 * `is_final` says that the recording ends.
 */
void levels_store(struct books *books, const struct account_process *process, struct levels *levels, size_reader *read,
                  int64_t live_objects, int64_t time, bool is_final);

/* The next recording begins with the last level. */
void levels_carry_over(struct books *books, struct levels *levels);
