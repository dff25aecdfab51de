/* Inspects a process into plain data: whether it runs Ruby, which, and where its VM is. For one thread. */
#pragma once

#include "abi/control.h"
#include "base/containers/map.h"
#include "inspect/proc/maps.h"
#include "inspect/ruby/vm.h"

/* Remembers which files are not Ruby, so that most processes are dismissed without opening one. Zeroed, it is empty. */
struct target_files {
    struct map others;
};

/* `name` is the file's, without its directory; only its end counts. */
bool target_files_is_other(const struct target_files *files, uint64_t inode, const char *name);
void target_files_release(struct target_files *files);

struct target {
    pid_t reader; /* a live thread, through which to read it: the first may have exited */
    struct mapping_vec maps;
    const struct mapping *ruby; /* the interpreter's code, in `maps`; NULL if there is none */
    struct ruby_build build;
    uint64_t bias;                    /* the process's addresses less the build's */
    struct environ_place environment; /* by the process's addresses */
    struct ruby_vm vm;
    struct gc_reading gc;
    char refusal[256];  /* why a process that has Ruby cannot be profiled, and the cure */
    bool is_unreadable; /* with -EPERM: we may not read it at all, so it need not be Ruby */
};

/*
 * `threads` are its live ones. There may be none where they cannot be had: see struct ruby_search.
 * Returns 0 or, with `refusal` set for the last four:
 *   -ENOEXEC  it is not Ruby
 *   -ESRCH    it is gone
 *   -EAGAIN   its VM has not begun, or its memory or files are stalled
 *   -EPROTO   its VM does not validate, which is so for a moment while it boots
 *   -ENOTSUP  its version is not known
 *   -EPERM    we may not look
 * Release the target in every case.
 */
int target_inspect(struct target_files *files, pid_t pid, const struct thread_identity *threads, size_t thread_count,
                   struct target *target);
/* The same, but it waits a moment for a VM that is booting. */
int target_inspect_patiently(struct target_files *files, pid_t pid, const struct thread_identity *threads,
                             size_t thread_count, struct target *target);

void target_release(struct target *target);
