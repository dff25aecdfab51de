/*
 * The account turns BPF's records into a recording's events: samples with named stacks, each thread's life as spans,
 * who waited for the GVL and who held it, and GC cycles. Probes and sampling end here, as the same events.
 *
 * It reads nothing of a target, and knows time only from what it is given.
 * For one thread.
 */
#pragma once

#include "inspect/process/code_map.h"
#include "record/account/memory/levels.h"
#include "record/account/process/messages.h"
#include "record/symbolize/kernel.h"
#include "store/sqlite/writer.h"

struct account;

struct account_totals {
    uint64_t samples, lost; /* CPU samples */
};

/* What the account needs from the session. */
struct account_links {
    struct name_table sent_names;
    const struct code_change_vec *changes; /* the caller keeps them up to date */

    /* Reads a description. False if the process has gone or is another program by now. May be NULL. */
    bool (*describe)(void *context, const struct process_event *process, struct description *description);
    void *context;
    size_reader *read_size; /* may be NULL */
    struct kernel_lookup kernel;
};

/* NULL when out of memory. */
struct account *account_new(const struct recording_event *recording, const struct account_links *links,
                            struct store_writer *writer);
void account_free(struct account *account);

/* Takes a record or a message, and what a message owns. Returns 0 or -ENOMEM; a malformed record is passed over. */
int account_take(struct account *account, const struct record_header *record, size_t size);

/*
 * Commits all up to each process's last tick. A GC cycle that is under way, and a thread or process that may yet turn
 * out to be brief, wait for the next commit. While the recording tells of no
 * process, it commits only once in ten seconds.
 */
int account_commit(struct account *account, int64_t time);

/* Says how much time a hypervisor has taken from the host of late, for each unit that its CPUs worked. */
void account_set_steal(struct account *account, double stolen);

/* Commits everything, as ending at `time`. With a `next` writer it goes on there, as a recording of its own. */
int account_finish(struct account *account, int64_t time, struct store_writer *next);

struct account_totals account_totals(const struct account *account);
