/* Tells BPF, the pump and the account of a Ruby process and of its code. For the inspector's thread. */
#pragma once

#include "inspect/process/target.h"
#include "record/capture/tasks.h"
#include "record/session/pump/pump.h"

struct publisher {
    struct session_state *state;
    struct pump *pump; /* set it before the first process is added */
    struct code_cache code;
    struct unwind_publisher *unwind;
    struct map code_maps; /* those published, by id */
    size_t in_use;        /* at the last sweep */
    int64_t swept;
    uint32_t next_id;
};

int publisher_init(struct publisher *publisher, struct session_state *state);
void publisher_release(struct publisher *publisher);

/* Does the slow part of publisher_add ahead of it: builds the unwind tables. */
void publisher_prepare(struct publisher *publisher, const struct target *target);

/* `born` is when it began, or 0 if it was running before we looked. -ESRCH if it has gone or exec'd meanwhile. */
int publisher_add(struct publisher *publisher, const struct thread_identity *identity, const struct target *target,
                  int64_t born);

/* A Ruby has ended before its VM could be read. */
void publisher_add_departed(struct publisher *publisher, pid_t pid, const struct departure *departure, int64_t born);

/* Its executable mappings have changed. `reader` is a live thread of it. */
int publisher_refresh(struct publisher *publisher, pid_t pid, pid_t reader);

void publisher_remove(struct publisher *publisher, pid_t pid);

/* The code map that a process has, or NULL. */
const struct code_map *publisher_code_map(const struct publisher *publisher, const struct process *process);

/* Lets go of code that no process has any more, if it is time to. Returns when to call it next. */
int64_t publisher_sweep(struct publisher *publisher, int64_t now);
