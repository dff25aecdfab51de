/* The totals of a profile, by process and thread. Times are nanoseconds; one that cannot be had is FIGURE_UNKNOWN. */
#pragma once

#include "report/findings/heap_trend.h"
#include "report/memory/sizes.h"
#include "report/model/profile.h"

struct sample_counts {
    uint64_t taken; /* stored and lost */
    uint64_t lost, truncated, unresolved, native_incomplete, class_missing, out_of_time;
};

/* Its own wall time is FIGURE_UNKNOWN if it is estimated, and so is its GVL time unless probes gave that. */
struct thread_summary {
    int64_t cpu, wall;
    int64_t state[THREAD_STATES]; /* `wall` by enum thread_state */
    int64_t gvl_held, gvl_wait, gvl_blame;
    double held_variance, blocked_variance;
    int64_t idle;   /* the part of state[THREAD_BLOCKED] in which it waited for work */
    int64_t unseen; /* the part of it that has no stack */
    bool is_idle;   /* it hardly did anything but wait for work */
};

struct named_figure {
    const char *name;
    int64_t value;
};

int named_figure_compare(const void *left, const void *right); /* for qsort: the largest first */

struct figure_vec {
    VEC_OF(struct named_figure);
};

struct gc_summary {
    bool is_known; /* else the rest is FIGURE_UNKNOWN */
    int64_t minor, major, compactions;
    int64_t cpu, mark, sweep, pause, longest_pause;
    int64_t major_cpu;          /* the part of `cpu` that is known to be in major cycles */
    struct figure_vec reasons;  /* gc_by; falling */
    struct figure_vec major_by; /* falling */
    struct heap_trend heap;
};

/* CPU time by where the leaf was. The first eight sum to the process's. */
struct cpu_split {
    int64_t ruby; /* the interpreter, its core methods and JIT code */
    int64_t gc, compiler, native, kernel;
    int64_t starting, exiting, unknown; /* known amounts that no sample saw */
    int64_t jit;                        /* the part of `ruby` whose innermost Ruby frame ran as JIT code */
    struct figure_vec libraries;        /* `native` by file name, falling */
};

void cpu_split_add(struct cpu_split *sum, const struct cpu_split *part); /* but for `libraries` */

/* The GVL of one Ractor. */
struct lock_summary {
    uint32_t lock;
    int64_t held, wait;
};

struct process_summary {
    int64_t total[METRIC_COUNT];
    int64_t gvl_held;
    VEC(struct lock_summary) locks;
    uint64_t samples, alloc_samples;
    uint32_t working_threads, idle_threads; /* Ruby threads */
    int64_t working[THREAD_STATES];         /* the working threads' wall time by enum thread_state */
    int64_t working_idle;                   /* the part of working[THREAD_BLOCKED] in which they waited for work */
    int64_t stopped;                        /* for how long the process was; of several, the longest */
    bool is_unread; /* it ended before its VM could be read, too soon to matter to a sum of GVL or GC time */
    struct cpu_split cpu;
    struct gc_summary gc;
    struct size_summary sizes;
};

struct summary {
    struct sample_counts samples, ticks;
    struct process_summary *processes; /* one for each of the profile's, in its order */
    struct thread_summary *threads;    /* likewise */
    size_t process_count;
};

/* Release the summary even if this fails. */
int summary_build(struct summary *summary, const struct profile *profile);
void summary_release(struct summary *summary);

/* Adds up the processes whose flag is set, but for `locks`, which it keeps only of a lone one. Release the result. */
int summary_merge(struct process_summary *sum, const struct summary *summary, const bool *processes);
void process_summary_release(struct process_summary *process);

/* The compiler's frames are known only by their symbols: JIT code with no sign of them gives FIGURE_UNKNOWN. */
static inline int64_t cpu_split_compile_time(const struct cpu_split *split)
{
    return split->jit && !split->compiler ? FIGURE_UNKNOWN : split->compiler;
}

/* The sum of `working`. */
int64_t summary_working_time(const struct process_summary *process);

/* Of times by enum thread_state, the part that was spent on a CPU. */
static inline int64_t time_on_cpu(const int64_t state[THREAD_STATES])
{
    return state[THREAD_RUNNING] + state[THREAD_RUNNING_FREE] + state[THREAD_GC];
}

/* A process's `total` is fit for sums. This is the figure to show for it alone, which an estimated one may lack. */
int64_t summary_own_total(const struct profile *profile, const struct summary *summary, uint32_t process,
                          enum metric metric);

/* False if there are processes, and none has a figure for the metric. */
bool summary_knows(const struct summary *summary, enum metric metric);

/* Why a process has no figure for a metric. */
const char *summary_why_unknown(const struct profile *profile, uint32_t process, enum metric metric);

/* "probes", "sampled", "mixed", or NULL for METHOD_NONE. */
const char *figure_method_name(enum figure_method method);
