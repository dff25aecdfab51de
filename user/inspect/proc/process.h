/* What /proc says of a process. Pids are those of our own pid namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/text/strbuf.h"

struct pid_vec {
    VEC_OF(pid_t);
};

/* Appends at most `limit` bytes of /proc/PID/NAME. -ESRCH if the process is gone. */
int process_read_file(pid_t pid, const char *name, size_t limit, struct strbuf *text);

/* The same for a file behind the mmap lock, which a stalled page fault can hold: -ETIMEDOUT then. `text` must be empty.
 */
int process_read_locked_file(pid_t pid, const char *name, size_t limit, struct strbuf *text);

/* The target of the link /proc/PID/NAME, or NULL. The caller frees it. */
char *process_read_link(pid_t pid, const char *name);

/* The command line with spaces between its words and its secrets masked, as valid UTF-8, or NULL. The caller frees it.
 */
char *process_command(pid_t pid);

/* The parent's pid from the text of /proc/PID/stat, or a negative errno. */
pid_t process_parse_parent(const char *stat);

/* The same for a live process. */
pid_t process_parent(pid_t pid);

/* In bytes: now, and the most in its life. */
struct process_size {
    int64_t rss, peak;
};

/* False if it has no memory any more. It takes no lock of the process. */
bool process_read_size(pid_t pid, struct process_size *size);

/* The kernel's start time of a process, in nanoseconds and to a hundredth of a second, or 0. */
uint64_t process_start_time(pid_t pid);

/* The pid of the process that has this thread, or a negative errno. */
pid_t process_leader(pid_t tid);

/* Whether the process is there, and has no thread `tid`. */
bool process_lacks_task(pid_t pid, pid_t tid);

/* Every process that we can see. */
int process_list(struct pid_vec *pids);

/* Appends all descendants of the processes in `pids` to it. */
int process_add_descendants(struct pid_vec *pids);
