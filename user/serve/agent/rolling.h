/* Rolls the agent's directory up on a thread of its own, so that no window ends late for it. */
#pragma once

#include <pthread.h>

#include "report/history/rollup.h"

/* Set `roller` and `age`, and zero the rest. */
struct rolling {
    struct roller roller;
    int64_t age; /* of the oldest that is kept, or 0 */

    pthread_t thread;
    bool has_thread;
    _Atomic bool is_done;
    int64_t until;
};

/*
 * For the end of each window: every window that was named before `until`, in nanoseconds since 1970, is finished.
 * Returns whether a run has ended since the last call, so that there may be new files.
 */
bool rolling_advance(struct rolling *rolling, int64_t until);

void rolling_stop(struct rolling *rolling);
