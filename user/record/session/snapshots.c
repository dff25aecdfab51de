#include "record/session/snapshots.h"

#include "base/clock.h"
#include "base/log.h"
#include "inspect/heap/snapshot.h"
#include "inspect/host/kernel.h"
#include "inspect/proc/memory.h"

/* A fork has its parent's VM at the same address, and that begins with the address of its object. */
static bool is_fork(pid_t parent, const struct target *target)
{
    uint64_t own, theirs;
    return memory_read(target->reader, target->vm.address, &own, sizeof(own)) == 0 &&
           memory_read(parent, target->vm.address, &theirs, sizeof(theirs)) == 0 && own == theirs;
}

/* Returns 0, -ENOEXEC or -ESRCH, or an error that it has logged. It says nothing of a stranger that it may not read. */
static int take(struct snapshots *snapshots, struct snapshot_subject *subject, bool is_named)
{
    struct target target;
    struct snapshot snapshot = {0};
    pid_t pid = subject->event.pid;
    int result = target_inspect_patiently(&snapshots->files, pid, NULL, 0, &target);
    if (result == -EPERM && !target.maps.count && !is_named)
        result = -ENOEXEC;
    else if (result < 0 && *target.refusal)
        log_error("cannot read process %d: %s", pid, target.refusal);
    result = result
                 ?: snapshot_take(&snapshot, pid, &target,
                                  snapshots->limit < 0 ? snapshot_default_limit() : snapshots->limit);
    if (result == 0 && process_start_time(pid) != subject->event.start_time)
        result = -ESRCH;
    if (result == 0) {
        subject->build = target.build;
        snapshot.heap.event.process = subject->event.id;
        snapshot.heap.event.is_fork = is_fork(subject->event.parent_pid, &target);
        result = store_add_snapshot(snapshots->writer, &snapshot.heap);
    }
    snapshot_release(&snapshot);
    target_release(&target);
    snapshots->error = snapshots->error ?: result == -ENOEXEC || result == -ESRCH ? 0 : result;
    return result;
}

int snapshots_begin(struct snapshots *snapshots, const struct pid_vec *pids, size_t named)
{
    struct host_identity host = host_identity_read();
    TRY(store_put_recording(snapshots->writer, &(struct recording_event){clock_now(), clock_read(CLOCK_REALTIME),
                                                                         .host = host.name, host.boot_id}));
    for (size_t i = 0; i < pids->count; i++) {
        pid_t pid = pids->items[i];
        struct snapshot_subject subject = {.event = {snapshots->subjects.count + 1, pid, MAX(process_parent(pid), 0),
                                                     .allocated_objects = FIGURE_UNKNOWN,
                                                     .start_time = process_start_time(pid), .cpu = FIGURE_UNKNOWN}};
        TRY(vec_reserve(&snapshots->subjects, snapshots->subjects.count + 1));
        if (take(snapshots, &subject, i < named) < 0)
            continue;
        description_read(&subject.description, pid);
        snapshots->subjects.items[snapshots->subjects.count++] = subject;
    }
    if (snapshots->subjects.count || snapshots->error)
        return snapshots->subjects.count ? 0 : snapshots->error;
    log_error("%s\n  `pf2-bpf doctor` tells what was found.",
              named ? "that process is not Ruby, and nor is any of its descendants" : "no Ruby is running there");
    return -ESRCH;
}

int snapshots_repeat(struct snapshots *snapshots)
{
    vec_each(subject, &snapshots->subjects) {
        int result = take(snapshots, subject, true);
        if (result == -ESRCH || result == -ENOEXEC)
            log_warn("process %d has ended, so it has only its first snapshot", subject->event.pid);
    }
    return 0;
}

int snapshots_commit(struct snapshots *snapshots)
{
    vec_each(subject, &snapshots->subjects) {
        description_fill(&subject->description, &subject->event);
        subject->event.ruby_version = subject->build.version_text;
        TRY(store_put_process(snapshots->writer, &subject->event));
    }
    return store_commit(snapshots->writer, clock_now());
}

void snapshots_release(struct snapshots *snapshots)
{
    vec_each(subject, &snapshots->subjects)
        description_release(&subject->description);
    vec_release(&snapshots->subjects);
    target_files_release(&snapshots->files);
}
