/*
 * Running totals of the windows, in Prometheus's text format. Figures about Ruby are by cgroup, never by pid, since
 * workers come and go. The number of series is bounded: a cgroup is forgotten some time after its last Ruby has gone,
 * and those past the limit share cgroup="other". Not for two threads at once.
 */
#pragma once

#include "base/clock.h"
#include "base/text/strbuf.h"
#include "report/analysis/summary.h"
#include "serve/agent/latency.h"

#define TALLY_MAX_CGROUPS 250
#define TALLY_MEMORY (900 * NS_PER_S)

enum tally_figure {
    TALLY_PROCESSES,
    TALLY_RSS,
    TALLY_LIVE_OBJECTS,
    TALLY_RETAINED_BYTES, /* up to here they are levels, of the last window alone */
    TALLY_CPU,
    TALLY_GVL_WAIT,
    TALLY_GVL_HELD,
    TALLY_LOCK_WAIT,
    TALLY_GC_MINOR,
    TALLY_GC_MAJOR,
    TALLY_GC_CPU,
    TALLY_GC_PAUSE,
    TALLY_ALLOCATED,
    TALLY_FAULTS,
    TALLY_OOM_KILLS,
    TALLY_FIGURES,
};

struct tally_row {
    char *cgroup;
    int64_t last_seen;
    double figures[TALLY_FIGURES];
    unsigned known; /* a bit for each figure: one that cannot be had gets no series, rather than 0 */
};

/* A zeroed one is empty. */
struct tally {
    VEC(struct tally_row) rows;
    struct latency latency;
    struct sample_counts samples, ticks;
    uint64_t losses[LOSS_KINDS];
};

/* Adds a window that ended at `now`. */
int tally_add(struct tally *tally, const struct profile *profile, int64_t now);

void tally_write(const struct tally *tally, struct strbuf *out);
void tally_release(struct tally *tally);
