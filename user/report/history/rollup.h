/* Writes the rollups that an agent's directory lacks. store/archive/catalog.h says what they are. */
#pragma once

#include <sys/types.h>

#include "base/containers/map.h"

/* Set the first group, and zero the rest. Times are nanoseconds since 1970. */
struct roller {
    const char *directory;
    uid_t owner;
    gid_t group;
    _Atomic bool stop;

    struct map refused; /* periods that were too large, by level and number */
};

/* Rolls up each period that began after `oldest`, and ended by `until`. Logs the cause of a failure. */
int roller_run(struct roller *roller, int64_t oldest, int64_t until);

void roller_release(struct roller *roller);
