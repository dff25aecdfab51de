/* All that the account keeps on one process, and the order in which its parts get each record and each commit. */
#pragma once

#include "record/account/gc.h"
#include "record/account/memory/allocations.h"
#include "record/account/memory/levels.h"
#include "record/account/requests/requests.h"
#include "record/account/time/gvl.h"
#include "record/account/time/ticks.h"
#include "record/account/waits/fibers.h"

struct dossier {
    struct account_process process;
    struct tick_state tick;
    struct gvl_sighting_vec sightings;
    struct gvl_state gvl;
    struct gc_state gc;
    struct fiber_state fibers;
    struct request_state requests;
    struct held_allocations allocations;
    struct levels levels;
    int64_t describe_at;

    uint32_t parent;           /* the id of the process that it was forked from, or 0 */
    struct pool own, children; /* for its brief threads, and for the brief processes that it forks */
    struct pool *joined;       /* the pool that it is in, if it is brief */
    bool is_due, is_last;      /* in the commit that is under way */
    bool has_been_settled;
};

void dossier_free(struct dossier *dossier);

/* All that return an int give 0 or -ENOMEM. This takes the time of a process before its VM could be read. */
int dossier_start(struct books *books, struct dossier *dossier, const struct process_message *message);

/* Takes a record of the process, of at least the size that it says. */
int dossier_take(struct books *books, struct dossier *dossier, const struct record_header *header);

/*
 * A commit has three steps, each of which every process takes before any takes the next. `siblings` is the pool for a
 * process that turns out to be brief. `is_final` ends the recording, and `is_last` the session.
 */
int dossier_gather(struct books *books, struct dossier *dossier, struct pool *siblings, int64_t time, bool is_final);
void dossier_settle(const struct books *books, struct dossier *dossier, bool is_last);
int dossier_store(struct books *books, struct dossier *dossier, int64_t time, bool is_final);

void dossier_settle_pool(const struct books *books, struct pool *pool, bool is_last);
void dossier_carry_over(struct books *books, struct dossier *dossier, const struct store_writer *from);
