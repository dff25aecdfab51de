/*
 * A profile is one or more recordings, merged and filtered, with every frame and every metric. It never changes once
 * it is loaded, so threads may share it. Read its fields freely.
 *
 * Every reference is an index into one of its arrays. Times are nanoseconds since `unix_start`. Text is valid UTF-8
 * that may hold any control character. Stack 0 is the empty one, and label set 0 too.
 *
 * report/analysis/ adds it up, report/ranking/ and report/findings/ choose what matters, and the writers print that.
 */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/trie.h"
#include "report/model/metric.h"
#include "store/event/event.h"
#include "store/event/frame.h"
#include "store/event/heap.h"
#include "store/event/history.h"

struct store_reader;

#define PROFILE_NONE UINT32_MAX
#define PROFILE_MAX_DEPTH 8192 /* frames of a stack */

enum category {
    CATEGORY_APPLICATION,
    CATEGORY_GEM,
    CATEGORY_CORE, /* methods written in C, Ruby's built-in Ruby code and the standard library */
    CATEGORY_JIT,
    CATEGORY_NATIVE,
    CATEGORY_KERNEL,
    CATEGORY_GC,
    CATEGORY_OTHER, /* [unknown], [truncated], [native] and the roots that --by adds */
    CATEGORY_COUNT,
};

extern const char *const category_names[CATEGORY_COUNT];    /* "application", "gem"... */
extern const char *const thread_state_names[THREAD_STATES]; /* "running", "running_without_gvl", "gvl_wait"... */

/* A method, block or native function. The per-process numbers in the names of Rails' templates are gone, and
 * the name of a file's top level ends in its short path. */
struct profile_function {
    const char *name;
    const char *path; /* where it is defined; "" if unknown, as for C methods */
    int32_t first_line;
    uint32_t module;  /* or PROFILE_NONE */
    uint8_t kind;     /* enum frame_kind, never FRAME_LABELS */
    uint8_t category; /* enum category, never CATEGORY_JIT */
};

/* A place in a function. */
struct profile_frame {
    uint32_t function;
    int32_t line;     /* the running line; 0 if unknown. A C method has the path and line of its Ruby caller */
    const char *path; /* "" if unknown */
    uint64_t address; /* in the function's module */
    uint8_t flags;    /* enum frame_flag */
    uint8_t category; /* the function's, or CATEGORY_JIT */
};

struct label {
    const char *key, *value;
};

/* Sorted by key, each key once. */
struct label_set {
    VEC_OF(struct label);
};

struct profile_sample {
    int64_t time, weight;
    uint32_t thread, stack, labels;
    uint32_t request; /* 1 + its index, or 0 */
    uint32_t count;   /* of the samples that it stands for */
    uint8_t metric;   /* enum metric */
    uint8_t flags;    /* enum stack_flag */
};

enum wait_kind {
    WAIT_FOR_NOTHING, /* it runs, or the kernel keeps it from running */
    WAIT_FOR_LOCK,
    WAIT_FOR_POOL, /* of connections */
    WAIT_FOR_PEER, /* on a socket that it opened */
    WAIT_FOR_FILE, /* or a pipe, or a client */
    WAIT_FOR_OTHER,
};

/* What time was spent waiting for: see report/model/waits.h. The first of a profile is "running". */
struct profile_wait {
    const char *title; /* "tcp 10.0.0.7:5432 PostgreSQL" */
    enum wait_kind kind;
    const char *service; /* the last word of a peer's title, or NULL */
};

/* A request's round trips to one peer. */
struct profile_trips {
    uint32_t wait, resource, count;
    int64_t duration;
};

/* Or a job. In sums a row may stand for several of about one `duration`, and its other times are then totals. */
struct profile_request {
    const char *endpoint;
    int64_t end, duration, queued; /* it may have begun before the profile */
    int64_t total;
    uint32_t id, thread, count;
    uint32_t first_trips, peer_count;
    bool is_job, is_sum; /* a sum has no id, and what ran in it may be under another sum of its endpoint */
};

/* See struct span_event. */
struct profile_span {
    int64_t start, duration;
    int64_t gvl_held, gvl_wait, gvl_blame;
    uint32_t thread, stack, labels, lock, ticks;
    float chance;     /* the variance of each of its weights, over the square of that weight: about 1 / ticks, or 0 */
    uint8_t state;    /* enum thread_state */
    uint8_t flags;    /* enum stack_flag */
    uint32_t request; /* as a sample's */
    uint32_t wait, holder, fibers; /* `holder` may be PROFILE_NONE */
    uint32_t resource;             /* 1 + its index, or 0 */
    int64_t lock_wait, lock_blame, fiber_wait;
    bool is_idle; /* blocked, in a wait for work: see report/model/idle.h */
};

static inline int64_t span_weight(const struct profile_span *span, enum metric metric)
{
    return metrics[metric].is_of_spans ? *(const int64_t *)((const char *)span + metrics[metric].field) : 0;
}

static inline double span_variance(const struct profile_span *span, int64_t weight)
{
    return (double)weight * (double)weight * span->chance;
}

struct profile {
    int64_t unix_start;
    int64_t start, end;         /* what is covered: from 0 unless --from was given */
    int64_t duration;           /* end - start, less any gaps between merged recordings */
    int64_t period;             /* between CPU samples */
    const char *host, *boot_id; /* the second is "" unless all have the same */

    /* If not 0, events are sums over stretches this long: each has the time of its first part, and no order counts. */
    int64_t grain;
    bool has_metric[METRIC_COUNT]; /* it was recorded; its total may still be 0 */
    bool has_native, has_kernel, has_requests;
    bool is_complete; /* every recording ended cleanly */
    bool is_filtered; /* by anything */
    bool has_cut_labels;
    bool has_format_1; /* which takes the run queue for running and a stop for blocking, and may overstate a wait */
    bool has_overlap;  /* two recordings had one process at one time. The earlier counts, and no counter can be cut */
    bool is_partial;   /* by more than --pid, so counters that cannot be cut to fit are FIGURE_UNKNOWN */

    /* In these events `id`, `process`, `thread` and `stack` are indices too, and PROFILE_NONE stands for no process or
     * thread. Text that event.h lets be NULL may be NULL. Processes and threads that a filter rules out are absent. */
    VEC(struct process_event) processes;
    VEC(struct thread_event) threads;
    VEC(struct interval_event) gvl_intervals; /* by start */
    VEC(struct gc_event) gc_cycles;           /* by start */
    VEC(struct note_event) notes;
    VEC(struct profile_request) requests; /* those that ended within it */
    VEC(struct profile_trips) trips;
    VEC(struct gap_event) gaps;          /* by time */
    VEC(struct trend_event) trend;       /* from start to end, if it was asked for and can be had */
    VEC(struct level_event) levels;      /* by time */
    VEC(struct heap_snapshot) snapshots; /* by time. A row's parent is a holder or a rest, at a sound depth */
    uint64_t losses[LOSS_KINDS];         /* of the whole recordings, whatever the filter */

    VEC(struct module_info) modules;
    VEC(struct profile_function) functions;
    VEC(struct profile_frame) frames;
    struct trie stacks; /* its values are frames, root first. It may hold stacks that no event uses */
    VEC(struct label_set) label_sets;
    VEC(struct profile_wait) waits;
    VEC(struct resource) resources; /* it may hold some that no event uses */

    VEC(struct profile_sample) samples; /* by time */
    VEC(struct profile_span) spans;     /* by start */

    struct intern strings;
};

/* Zeroed, it keeps everything. An event must pass every test; report/load/narrow.h says what becomes of those without a
 * stack. */
struct profile_filter {
    const int32_t *pids; /* any of these */
    size_t pid_count;
    const char *thread;        /* a tid, or a part of a thread's name */
    const char *const *labels; /* KEY=VALUE, all of these */
    size_t label_count;
    int64_t from, to; /* since the start of the earliest recording; `to` 0 is the end. Spans are cut to fit */
    const char *focus,
        *ignore;     /* extended regular expressions: keep, or drop, stacks with a frame whose name or path matches */
    int32_t request; /* only what ran in the one with this id */
};

/*
 * Merges recordings, such as an agent's consecutive windows, in which one process or thread stays one and each of its
 * moments counts once. `filter` may be NULL. The readers stay the caller's and are not needed afterwards. Logs the
 * cause of a failure.
 */
int profile_load(struct store_reader *const *readers, size_t count, const struct profile_filter *filter,
                 struct profile **out);

/* Finds out early whether the regular expressions compile, and says why not. */
int profile_check_filter(const struct profile_filter *given);

void profile_free(struct profile *profile);

/* A sample or a span, as one metric sees it. */
struct weighted {
    uint32_t thread, stack, labels;
    int64_t time, weight; /* weight > 0 */
    double variance;      /* see report/analysis/chance.h */
    uint32_t wait;
};

/*
 * Visits all that has weight under `metric`, in order of time. The cursor is one past the sample or span:
 *
 *     struct weighted item;
 *     for (size_t cursor = 0; profile_next(profile, metric, &cursor, &item);)
 */
bool profile_next(const struct profile *profile, enum metric metric, size_t *cursor, struct weighted *out);

/* 0 if it is a known amount, or if probes saw every event. */
double sample_variance(const struct profile *profile, const struct profile_sample *sample);

/* A sum with an unknown part is unknown. */
static inline int64_t figure_add(int64_t left, int64_t right)
{
    return left == FIGURE_UNKNOWN || right == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : left + right;
}

int64_t profile_total(const struct profile *profile, enum metric metric);

/* Whether a clock or a counter gave that total, so that samples only share it out. */
static inline bool profile_knows_total(const struct profile *profile, enum metric metric)
{
    return !profile->is_partial && metrics[metric].is_total_known;
}

static inline bool profile_measured(const struct profile *profile, const struct process_event *process,
                                    enum metric metric)
{
    return profile->has_metric[metric] && metric_method(metric, process) != METHOD_NONE;
}

/* Whether it holds snapshots of heaps and no metric, as those that `heap` writes. */
bool profile_is_of_heaps(const struct profile *profile);

/* What the recorded length of a wait for the GVL says of its true one. */
enum wait_length {
    WAIT_EXACT,
    WAIT_ROUGH,
    WAIT_AT_LEAST,
};

static inline enum wait_length profile_wait_length(const struct profile *profile, const struct process_event *process)
{
    return process->gvl_method == METHOD_PROBES ? WAIT_EXACT : profile->has_format_1 ? WAIT_ROUGH : WAIT_AT_LEAST;
}

/* What to show when `wanted` is asked for. CPU time is the default, so a recording without it shows wall time. */
static inline enum metric profile_shown_metric(const struct profile *profile, enum metric wanted)
{
    return wanted == METRIC_CPU && !profile->has_metric[wanted] && profile->has_metric[METRIC_WALL] ? METRIC_WALL
                                                                                                    : wanted;
}

/* The value of `key` in a label set, or NULL. */
const char *profile_label(const struct profile *profile, uint32_t labels, const char *key);

/* The text of a process's note on `topic`, else of the whole recording's, else NULL. */
const char *profile_note(const struct profile *profile, uint32_t process, enum note_topic topic);

static inline const struct profile_function *profile_function_of(const struct profile *profile, uint32_t frame)
{
    return &profile->functions.items[profile->frames.items[frame].function];
}

/* A stack without the native, kernel and GC frames at its leaf end. */
static inline uint32_t profile_ruby_leaf(const struct profile *profile, uint32_t stack)
{
    while (stack && profile_function_of(profile, profile->stacks.items[stack].value)->kind > FRAME_CFUNC)
        stack = profile->stacks.items[stack].parent;
    return stack;
}
