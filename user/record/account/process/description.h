/* What /proc says of a process. */
#pragma once

#include "inspect/proc/cgroup.h"
#include "inspect/proc/service/cluster.h"
#include "store/event/event.h"

/* Any text may be NULL. */
struct description {
    char *command, *directory;
    struct cgroup_info cgroup;
    struct cluster_names names;
    uid_t uid;
    bool has_uid;
};

/* By the time that it has been read, the pid may be another program's: check that afterwards. */
void description_read(struct description *description, pid_t pid);

/* Adds `names`, which never change, to what has been read. */
void description_read_names(struct description *description, pid_t pid, struct environ_place environment);

/* Takes over what `now` has, keeps the rest, and releases `now`. Returns whether anything changed. */
bool description_update(struct description *description, struct description *now);

/* The event then points to its texts. */
void description_fill(const struct description *description, struct process_event *event);

void description_copy(struct description *to, const struct description *from);
void description_release(struct description *description);
