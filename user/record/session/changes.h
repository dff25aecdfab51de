/*
 * Code can be mapped where other code was: dlclose, then dlopen. Until the inspector has published a new code map,
 * samples carry the old one, which would give the new code the old names. This log says when and where that was so.
 *
 * The kernel announces a mapping before any of its code runs. So the recorder, which catches up with announcements
 * after it has taken a batch of samples, knows of every change that those samples can have met, however far behind
 * the inspector is.
 *
 * Where announcements were lost, anything may have changed anywhere. That is one change, of EVERY_PROCESS and every
 * address, which lasts until the inspector has looked at them all.
 */
#pragma once

#include <pthread.h>

#include "inspect/process/code_map.h"
#include "record/capture/mappings.h"

struct change_log {
    pthread_mutex_t lock;
    struct mapping_watch *watch;
    struct mapping_event_vec arrived, pending; /* the last that were read; all that the inspector has yet to take */
    bool has_lost, is_out_of_memory;
    struct code_change_vec changes;
    size_t taken_count; /* of `changes` */
};

/* Logs the cause of a failure. The log is to be closed even then. */
int change_log_open(struct change_log *log, int execs_fd);
void change_log_close(struct change_log *log);

/* For the inspector: see mapping_watch_renew. What is lost is taken to be lost from `since` on. */
bool change_log_renew(struct change_log *log, int64_t since);

/* For the inspector. Replaces `events` by those that have come, in order. Returns false if some were lost. */
bool change_log_take(struct change_log *log, struct mapping_event_vec *events);

/* For the inspector: the process's code map now covers all that it has taken, or the process is gone. */
void change_log_settle(struct change_log *log, pid_t pid);

/*
 * For the inspector, when it has looked at all that it has taken, and after a loss at every process: whatever it has
 * not settled made no difference to any code map.
 */
void change_log_dismiss(struct change_log *log);

/* For the recorder. Replaces `out` by the changes that bear on samples from `since` on. Returns 0 or -ENOMEM. */
int change_log_catch_up(struct change_log *log, int64_t since, struct code_change_vec *out);
