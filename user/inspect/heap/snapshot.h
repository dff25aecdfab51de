/*
 * Takes a snapshot of a running Ruby's memory, with no BPF and without stopping it. The heap is untrusted and changes
 * as it is read, so a confined child does the reading, and only sums and names come back from it.
 */
#pragma once

#include "base/containers/intern.h"
#include "inspect/process/target.h"
#include "store/event/heap.h"

struct snapshot {
    struct heap_snapshot heap; /* its ids are left 0 */
    struct intern texts;
};

/* The most memory that the graph of a heap may take, unless the user says otherwise. */
int64_t snapshot_default_limit(void);

/*
 * `limit` is that, or 0 for no holders. Returns -ESRCH if the process has gone. It logs the cause of any other failure.
 * Release the snapshot in every case.
 */
int snapshot_take(struct snapshot *snapshot, pid_t pid, const struct target *target, int64_t limit);

/* The part of that which checks the child's reply. -EBADMSG if it is not sound. */
int snapshot_unpack(struct snapshot *snapshot, const char *reply, size_t size, int64_t limit);

void snapshot_release(struct snapshot *snapshot);
