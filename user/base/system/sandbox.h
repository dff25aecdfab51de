/* Takes a forked child's rights away for good. Both return 0 or a negative errno, after which it must not go on. */
#pragma once

#include <stdbool.h>

/* Through shared memory it could write to BPF's maps and to the recording. Call it while files can be opened. */
int sandbox_unmap_shared(void);

/* Leaves it no user, group or capability of ours, and no system call but for memory, the time, write and exit.
 * With `may_read` it also has pread and its own alarm. */
int sandbox_enter(bool may_read);
