/* Writes a recording of snapshots of heaps. Unlike a session it uses no BPF and no thread. */
#pragma once

#include "inspect/proc/process.h"
#include "inspect/process/target.h"
#include "record/account/process/description.h"
#include "store/sqlite/writer.h"

struct snapshot_subject {
    struct process_event event;
    struct description description;
    struct ruby_build build;
};

/* Set the first group, and zero the rest. */
struct snapshots {
    struct store_writer *writer;
    int64_t limit; /* of the memory for finding holders: 0 for none, and -1 for the default */

    VEC(struct snapshot_subject) subjects;
    struct target_files files;
    int error; /* the first of a process that was passed over */
};

/* Takes one of each Ruby among `pids`, of which the user has named the first. Fails if it could take none. */
int snapshots_begin(struct snapshots *snapshots, const struct pid_vec *pids, size_t named);

/* Takes another of each that is still there. */
int snapshots_repeat(struct snapshots *snapshots);

int snapshots_commit(struct snapshots *snapshots);
void snapshots_release(struct snapshots *snapshots);
