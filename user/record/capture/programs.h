/* Loads the BPF programs, and gives access to their maps. Calls on a loaded set may come from any thread. */
#pragma once

#include <sys/types.h>

#include "abi/control.h"
#include "inspect/proc/process.h"

struct bpf_object;
struct bpf_program;
struct programs;

/*
 * Completes `settings`, loads the programs that every session needs, and attaches to fork, exec and exit. Those in
 * `names`, which NULL ends, go on loading until programs_await. Both log the cause of a failure.
 */
int programs_load(struct settings settings, const char *const *names, struct programs **out);
bool programs_are_loading(const struct programs *programs);
int programs_await(struct programs *programs);

/* Loads those of `names` that are not yet, which start-up need not wait for. For one thread. Logs nothing. */
int programs_load_more(struct programs *programs, const char *const *names);

/* Attaches all of these programs where their sections say, or none. It first loads those that are not. Logs nothing. */
int programs_hook(struct programs *programs, const char *const *names);

void programs_free(struct programs *programs);

/* A loaded program, by the name of its function; else NULL, and -ENOENT. */
struct bpf_program *programs_get(const struct programs *programs, const char *name);
int programs_fd(const struct programs *programs, const char *name);
int programs_ring_fd(const struct programs *programs);
int programs_execs_fd(const struct programs *programs); /* a second ring, with a word for each exec in scope */

/* How many forks, execs and exits went unseen: where tracepoints can be preempted, a second run on that CPU is skipped.
 */
uint64_t programs_skipped_runs(const struct programs *programs);
uint64_t programs_skipped_hooks(const struct programs *programs); /* the same of what programs_hook attached */
struct bpf_object *programs_object(const struct programs *programs);

/* Memory that BPF sees too. */
struct shared *programs_shared(const struct programs *programs);
struct name_table programs_names(const struct programs *programs);
struct probe_state *programs_probe_states(const struct programs *programs);

/* What the kernel's "%ps" makes of an address. The text lasts until the next call. For one thread. */
bool programs_name_kernel_address(const struct programs *programs, uint64_t address, const char **name);

/* The map of Ruby processes. programs_find gives -ENOENT, and so does programs_update for one that has gone. */
int programs_find(const struct programs *programs, pid_t pid, struct process *process);
int programs_add(const struct programs *programs, pid_t pid, const struct process *process);
int programs_update(const struct programs *programs, pid_t pid, const struct process *process);
int programs_remove(const struct programs *programs, pid_t pid);

/* Whether the map has the pid, and still as the process with this id. `process` gets its entry, and may be NULL. */
bool programs_has(const struct programs *programs, pid_t pid, uint32_t id, struct process *process);

struct listed_process {
    pid_t pid;
    uint32_t id, parent, code_map;
    uint64_t start_time, exec_count;
};

struct listed_vec {
    VEC_OF(struct listed_process);
};

/* Appends all that are in it. */
int programs_list(const struct programs *programs, struct listed_vec *listed);

/* How the pid last exited, or last left Ruby by an exec. -ENOENT if that is not known. */
int programs_find_departure(const struct programs *programs, pid_t pid, struct departure *departure);

/* The map of followed pids. A list of it may have a pid twice. */
int programs_list_followed(const struct programs *programs, struct pid_vec *pids);
int programs_follow(const struct programs *programs, pid_t pid);
void programs_unfollow(const struct programs *programs, pid_t pid);
bool programs_follows(const struct programs *programs, pid_t pid);

/* Finding one goes through the whole map, so `witness` keeps it for the next call. */
bool programs_follows_any(const struct programs *programs, pid_t *witness);
