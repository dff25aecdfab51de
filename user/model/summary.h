/* The totals of a profile, by process and thread. Times are nanoseconds; one that cannot be had is FIGURE_UNKNOWN. */
#pragma once

#include "model/profile.h"

struct sample_counts {
    uint64_t taken; /* stored and lost */
    uint64_t lost, truncated, unresolved, native_incomplete, class_missing;
};

struct thread_summary {
    int64_t cpu, wall;
    int64_t state[THREAD_GC + 1]; /* `wall` by enum thread_state */
    int64_t gvl_held, gvl_wait, gvl_blame;
    bool is_idle; /* it hardly ran, or waited to run */
};

struct named_figure {
    const char *name;
    int64_t value;
};

struct gc_summary {
    bool is_known; /* else the rest is FIGURE_UNKNOWN */
    int64_t minor, major, compactions;
    int64_t cpu, mark, sweep, pause, longest_pause;
    VEC(struct named_figure) major_by; /* falling */
};

/* CPU time by where the leaf was. The first five sum to the process's. */
struct cpu_split {
    int64_t ruby; /* the interpreter, its core methods and JIT code */
    int64_t gc, compiler, native, kernel;
    int64_t jit;                        /* the part of `ruby` whose innermost Ruby frame ran as JIT code */
    VEC(struct named_figure) libraries; /* `native` by file name, falling */
};

struct process_summary {
    int64_t total[METRIC_COUNT];
    int64_t gvl_held;
    uint64_t samples;
    uint32_t working_threads, idle_threads; /* Ruby threads */
    int64_t working[THREAD_GC + 1];         /* the working threads' wall time by enum thread_state */
    struct cpu_split cpu;
    struct gc_summary gc;
};

struct summary {
    struct sample_counts samples, ticks;
    struct process_summary *processes; /* one for each of the profile's, in its order */
    struct thread_summary *threads;    /* likewise */
    size_t process_count;
};

int summary_build(struct summary *summary, const struct profile *profile);
void summary_release(struct summary *summary);

/* "probes", "sampled", "mixed", or NULL for METHOD_NONE. */
const char *figure_method_name(enum figure_method method);
