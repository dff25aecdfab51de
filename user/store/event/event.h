/*
 * What a recording holds, as plain data. Whether a figure came from probes or from sampling makes no difference here.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC. `process` and `thread` are ids, from 1, that a session never uses twice.
 * `stack` comes from store_intern_stack; 0 is the empty stack. The numbers of the enums are part of the format.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/event/columns.h"

/* A figure that cannot be had. */
#define FIGURE_UNKNOWN INT64_C(-1)

enum figure_method {
    METHOD_NONE = 0,
    METHOD_SAMPLED = 1,
    METHOD_PROBES = 2,
    METHOD_MIXED = METHOD_SAMPLED | METHOD_PROBES,
};

/* One program run by one pid: exec begins another process. Any text but `command` may be NULL. */
#define PROCESS_COLUMNS(X)                                                                                             \
    X(uint32_t, id, ID_KEY)                                                                                            \
    X(int32_t, pid)                                                                                                    \
    X(int32_t, parent_pid)                                                                                             \
    X(const char *, command)                                                                                           \
    X(const char *, ruby_version)                                                                                      \
    X(const char *, directory, .about = "its working directory, against which relative source paths resolve")          \
    X(const char *, cgroup)                                                                                            \
    X(const char *, container_id)                                                                                      \
    X(const char *, pod_uid)                                                                                           \
    X(const char *, systemd_unit)                                                                                      \
    X(int64_t, start, TIME, .about = "as far as this recording saw it")                                                \
    X(int64_t, end, TIME, .name = "stop")                                                                              \
    X(int64_t, allocated_objects, FIGURE)                                                                              \
    X(enum figure_method, gvl_method, .max = METHOD_MIXED, .about = "0 none, 1 sampled, 2 probes, 3 mixed")            \
    X(enum figure_method, gc_method, .max = METHOD_MIXED, .about = "as gvl_method")                                    \
    X(uint64_t, start_time, .since = 2, .about = "the kernel's; with boot_id, pid and exec_count it identifies it")    \
    X(uint64_t, exec_count, .since = 2)                                                                                \
    X(int64_t, uid, FIGURE, .max = UINT32_MAX, .since = 2)                                                             \
    X(int64_t, cpu, FIGURE, .since = 2, .about = "by the kernel's clock, within this recording")                       \
    X(enum figure_method, lock_method, .max = METHOD_MIXED, .since = 2, .about = "as gvl_method")                      \
    X(enum figure_method, fiber_method, .max = METHOD_MIXED, .since = 2, .about = "as gvl_method")                     \
    X(const char *, rack_app, .since = 2, .about = "the class that answered its requests without a route")             \
    X(const char *, service, .since = 2, .about = "its OTEL_SERVICE_NAME, or else what its pod is one of")             \
    X(const char *, pod, .since = 2)                                                                                   \
    X(const char *, namespace, .since = 2)                                                                             \
    X(bool, has_missed_requests, .since = 2, .about = "it served some that were not seen")                             \
    X(bool, was_oom_killed, .since = 2)                                                                                \
    X(bool, has_scheduler, .since = 2, .about = "a fiber scheduler was seen in it")                                    \
    X(bool, is_estimated, .since = 2, .about = "too brief for its own samples: right only summed with its like")       \
    X(uint32_t, own_id, .until = -1, .about = "in a profile, its id in the recording")
DECLARE_STRUCT(process_event, PROCESS_COLUMNS);

#define THREAD_COLUMNS(X)                                                                                              \
    X(uint32_t, id, ID_KEY)                                                                                            \
    X(uint32_t, process, ID_OF(PROCESS))                                                                               \
    X(int32_t, tid, .about = "0 for an M:N thread")                                                                    \
    X(const char *, name)                                                                                              \
    X(bool, is_ruby, .about = "a native thread has CPU samples and no spans")                                          \
    X(bool, is_main)                                                                                                   \
    X(int64_t, start, TIME)                                                                                            \
    X(int64_t, end, TIME, .name = "stop")                                                                              \
    X(int64_t, gvl_acquisitions, FIGURE)                                                                               \
    X(int64_t, gvl_longest_wait, FIGURE, .about = "a lower bound, unless the process's gvl_method is probes")          \
    X(bool, is_estimated, .since = 2,                                                                                  \
      .about = "its spans may be over 2% off its life: right only summed with its like")                               \
    X(uint32_t, own_id, .until = -1, .about = "as a process's")
DECLARE_STRUCT(thread_event, THREAD_COLUMNS);

enum stack_flag {
    STACK_TRUNCATED = 1 << 0,         /* the Ruby stack lacks its root end */
    STACK_UNRESOLVED = 1 << 1,        /* a Ruby frame has no name */
    STACK_NATIVE_INCOMPLETE = 1 << 2, /* the native unwind stopped before the thread's first frame */
    STACK_CLASS_MISSING = 1 << 3,     /* a method has its bare name because its class could not be read */
    STACK_NO_SAMPLE = 1 << 4,         /* a known amount under [starting] or [unknown]: it counts as no sample */
    STACK_OUT_OF_TIME = 1 << 5,       /* a walk was cut at its time limit */
    STACK_EXACT = 1 << 6,             /* its weight was measured, and stands for nothing else */
};

enum sample_kind {
    SAMPLE_CPU = 0,   /* weight: nanoseconds on a CPU */
    SAMPLE_GC = 1,    /* weight: CPU nanoseconds in the collections that the stack set off */
    SAMPLE_ALLOC = 2, /* weight: objects, estimated */
    SAMPLE_ALLOC_BYTES = 3,
    SAMPLE_RETAINED = 4, /* weight: objects that were made at its time, and are alive at the recording's end */
    SAMPLE_RETAINED_BYTES = 5,
    SAMPLE_FAULTS = 6,
    SAMPLE_KINDS,
};

#define SAMPLE_COLUMNS(X)                                                                                              \
    X(enum sample_kind, kind, .max = SAMPLE_KINDS - 1,                                                                 \
      .about = "0 CPU, 1 GC, 2 allocations, 3 their bytes, 4 retained, 5 their bytes, 6 page faults")                  \
    X(uint32_t, thread, ID_OF(THREAD))                                                                                 \
    X(uint32_t, stack, STACK)                                                                                          \
    X(uint32_t, flags, .max = UINT8_MAX,                                                                               \
      .about = "1 truncated, 2 unresolved, 4 native incomplete, 8 class missing, 16 no sample, 32 out of time, "       \
               "64 exact")                                                                                             \
    X(int64_t, time, TIME)                                                                                             \
    X(int64_t, weight)                                                                                                 \
    X(uint32_t, request, .since = 2, .about = "the id of its interval. There may be none with that id")                \
    X(uint32_t, labels, STACK, .since = 2, .about = "a stack whose one frame is the label `class`, or 0")              \
    X(uint32_t, count, .since = 2, .about = "in sums, of the samples that it stands for; else 0")
DECLARE_STRUCT(sample_event, SAMPLE_COLUMNS);

enum thread_state {
    THREAD_RUNNING = 0,      /* with the GVL */
    THREAD_RUNNING_FREE = 1, /* without it */
    THREAD_GVL_WAIT = 2,
    THREAD_BLOCKED = 3, /* with the GVL if `gvl_held` > 0 */
    THREAD_GC = 4,
    THREAD_RUN_QUEUE = 5, /* ready, and waiting for a CPU; with the GVL if `gvl_held` > 0 */
    THREAD_THROTTLED = 6, /* the same, because its cgroup has used up its CPU quota */
    THREAD_STOPPED = 7,   /* by a signal, a debugger or a cgroup's freezer */
    THREAD_UNKNOWN = 8,   /* off the CPU while nobody looked */
    THREAD_STATES,
};

/*
 * A stretch of one thread's life in one state and stack. A thread's spans tile its life, but may come in any order.
 * `duration` is the weight of the metric wall. Probes can find GVL time that no tick saw: that comes in a span whose
 * duration is 0. So do the blame for a lock and the time of the thread's suspended fibers. Over a process and a whole
 * recording, `gvl_blame` sums to `gvl_wait`, and `lock_blame` to `lock_wait`.
 */
#define SPAN_COLUMNS(X)                                                                                                \
    X(uint32_t, thread, ID_OF(THREAD))                                                                                 \
    X(uint32_t, stack, STACK)                                                                                          \
    X(uint32_t, flags, .max = UINT8_MAX, .about = "as a sample's")                                                     \
    X(enum thread_state, state, .max = THREAD_STATES - 1,                                                              \
      .about = "0 running, 1 running without the GVL, 2 waiting for the GVL, 3 blocked, 4 in GC, 5 on the run queue, " \
               "6 throttled, 7 stopped, 8 unknown")                                                                    \
    X(uint32_t, lock, .about = "the thread's Ractor, whose GVL it uses: 1 for the main one")                           \
    X(uint32_t, ticks, .about = "how many ticks or CPU samples saw it so; 0 if it is known without any")               \
    X(int64_t, start, TIME)                                                                                            \
    X(int64_t, duration)                                                                                               \
    X(int64_t, gvl_held)                                                                                               \
    X(int64_t, gvl_wait)                                                                                               \
    X(int64_t, gvl_blame)                                                                                              \
    X(uint32_t, resource, ID_OR_0(RESOURCE), .since = 2, .about = "what it is blocked on, if that is known")           \
    X(uint32_t, holder, ID_OR_0(THREAD), .since = 2, .about = "of the lock that it waits for")                         \
    X(uint32_t, fibers, .since = 2, .about = "how many were suspended in this stack at the last count")                \
    X(uint32_t, request, .since = 2, .about = "as a sample's")                                                         \
    X(int64_t, lock_wait, .since = 2)                                                                                  \
    X(int64_t, lock_blame, .since = 2)                                                                                 \
    X(int64_t, fiber_wait, .since = 2)                                                                                 \
    X(int64_t, seen, TIME, .since = 2, .about = "when it was first seen, if it has a request; 0 stands for its start")
DECLARE_STRUCT(span_event, SPAN_COLUMNS);

enum resource_kind {
    RESOURCE_NONE = 0,
    RESOURCE_GVL = 1,
    RESOURCE_MUTEX = 2,
    RESOURCE_TCP = 3,
    RESOURCE_UDP = 4,
    RESOURCE_UNIX = 5,
    RESOURCE_PIPE = 6,
    RESOURCE_FILE = 7,
    RESOURCE_SEVERAL = 8, /* descriptors, any of which would do */
    RESOURCE_KINDS,
};

enum resource_end {
    END_CALLER = 0,
    END_ACCEPTED = 1, /* these two have the server's own port or path: a client's address is not recorded */
    END_LISTENER = 2,
};

/* What a thread waits for, or holds. */
#define RESOURCE_COLUMNS(X)                                                                                            \
    X(enum resource_kind, kind, .max = RESOURCE_KINDS - 1,                                                             \
      .about = "1 GVL, 2 Mutex, 3 TCP, 4 UDP, 5 unix socket, 6 pipe, 7 file, 8 several descriptors")                   \
    X(uint32_t, number, .about = "a GVL's Ractor, or a port")                                                          \
    X(const char *, name, .about = "an address or a path")                                                             \
    X(enum resource_end, end, .name = "socket_end", .max = END_LISTENER,                                               \
      .about = "0 it called the peer, 1 it accepted a client, 2 it listens")
DECLARE_STRUCT(resource, RESOURCE_COLUMNS);

enum interval_kind {
    INTERVAL_GVL_HOLD = 0, /* these two only from a millisecond on: for the timeline, not for totals */
    INTERVAL_GVL_WAIT = 1,
    INTERVAL_WAIT = 2, /* all of a request's round trips to one peer */
    INTERVAL_REQUEST = 3,
    INTERVAL_JOB = 4,
    INTERVAL_KINDS,
};

/* What a request is called that has no name of its own. */
#define ENDPOINT_WITHOUT_ROUTE "[rack]"
#define ENDPOINT_WITHOUT_ACTION "[no action]"
#define ENDPOINT_WITHOUT_ENV "[unnamed]"
#define ENDPOINT_OVER_LIMIT "[other]"

/* One thing that a thread or fiber did from start to end. Unlike spans, intervals may nest and leave gaps. */
#define INTERVAL_COLUMNS(X)                                                                                            \
    X(enum interval_kind, kind, .max = INTERVAL_KINDS - 1, .old_name = "is_wait",                                      \
      .about = "0 hold of the GVL, 1 wait for it, 2 round trips, 3 request, 4 job")                                    \
    X(uint32_t, thread, ID_OF(THREAD))                                                                                 \
    X(uint32_t, stack, STACK, .about = "of a wait; may be 0")                                                          \
    X(int64_t, start, TIME)                                                                                            \
    X(int64_t, duration)                                                                                               \
    X(uint32_t, fiber, .since = 2, .about = "tells the fibers of a thread apart; 0 for the thread itself")             \
    X(uint32_t, labels, STACK, .since = 2, .about = "a stack whose frames are labels, or 0")                           \
    X(uint32_t, id, .since = 2, .about = "0 if nothing needs to name it")                                              \
    X(uint32_t, parent, .since = 2, .about = "0 for none. It ends after its children, so it may come later, or never") \
    X(uint32_t, count, .since = 2, .about = "of round trips; or of the requests whose times it adds up, or 0")         \
    X(int64_t, queued, .since = 2, .about = "the part of a request in which no thread had taken it up")                \
    X(int64_t, earlier, .since = 2, .about = "the part of its duration before `start`, where the recording began")
struct interval_event {
    INTERVAL_COLUMNS(DECLARE_FIELD)
    struct resource resource; /* stored in a table of its own */
};

/* One GC cycle, or several if they fell between two looks at the VM's counters. Only its sample stores `request`, and
 * only a profile has `labels`. */
#define GC_COLUMNS(X)                                                                                                  \
    X(uint32_t, process, ID_OF(PROCESS))                                                                               \
    X(uint32_t, thread, ID_OR_0(THREAD), .about = "with the stack, what set it off; 0 if that was not seen")           \
    X(uint32_t, stack, STACK)                                                                                          \
    X(uint32_t, minor, .about = "cycles that began. With major it is 0 for the rest of one that began before")         \
    X(uint32_t, major)                                                                                                 \
    X(uint32_t, compactions)                                                                                           \
    X(const char *, reason, .about = "GC.latest_gc_info's gc_by of the last cycle")                                    \
    X(const char *, major_by, .about = "NULL unless the last cycle was major; it speaks for that one cycle")           \
    X(bool, is_exact, .about = "start comes from a probe")                                                             \
    X(int64_t, start, TIME)                                                                                            \
    X(int64_t, end, TIME, .name = "stop", .about = "lazy and incremental steps included")                              \
    X(int64_t, cpu, FIGURE, .about = "CPU time, as are mark and sweep")                                                \
    X(int64_t, mark, FIGURE)                                                                                           \
    X(int64_t, sweep, FIGURE)                                                                                          \
    X(int64_t, pause, FIGURE, .about = "wall time")                                                                    \
    X(int64_t, longest_pause, FIGURE)                                                                                  \
    X(uint32_t, count, .since = 2, .about = "in sums, of the rows that it stands for; else 0")                         \
    X(uint32_t, labels, .until = -1)                                                                                   \
    X(uint32_t, request, .until = -1)
DECLARE_STRUCT(gc_event, GC_COLUMNS);

/* What was lost before it could be stored. */
enum loss_kind {
    LOSS_SAMPLES_RING = 0,  /* CPU samples: the ring buffer was full */
    LOSS_SAMPLES_QUEUE = 1, /* CPU samples: naming or the disk fell behind */
    LOSS_TICKS = 2,         /* looks at a thread, for either reason; its last known state stands in */
    LOSS_PROBE_EVENTS = 3,
    LOSS_ALLOC_SAMPLES = 4,
    LOSS_PROCESSES = 5,     /* Ruby processes that were refused, or were past the limit */
    LOSS_STARTUP_NS = 6,    /* format 1 only: CPU time that is now under [starting] */
    LOSS_WALL_NS = 7,       /* thread time that nobody saw, which is under [unknown] */
    LOSS_SOCKET_EVENTS = 8, /* so requests may be missing, or lack round trips */
    LOSS_FAULT_SAMPLES = 9,
    LOSS_KINDS,
};

/* What a note is about: most name the figure that it explains. A recording holds the word, not the number. */
enum note_topic {
    NOTE_OTHER, /* one that this release does not know */
    NOTE_CPU,
    NOTE_WALL,
    NOTE_GVL,
    NOTE_GVL_ACQUISITIONS,
    NOTE_LOCKS,
    NOTE_FIBERS,
    NOTE_REQUESTS,
    NOTE_GC,
    NOTE_ALLOC,
    NOTE_ALLOCATED_OBJECTS,
    NOTE_RETAINED,
    NOTE_UNJUDGED, /* no collection has told whether some objects are retained */
    NOTE_FAULTS,
    NOTE_BRIEF,   /* a process ended before it could be read */
    NOTE_REFUSED, /* a process was not profiled */
    NOTE_CPUS,    /* a CPU came online */
    NOTE_UNSAFE_PROBES,
    NOTE_UNSAFE_KERNEL_FRAMES,
    NOTE_TICK,    /* the ticks slowed */
    NOTE_SKIPPED, /* format 1 only */
    NOTE_FILTER,  /* added by a report, as is the next */
    NOTE_PASSED_OVER,
    NOTE_TOPICS,
};

extern const char *const note_topics[NOTE_TOPICS];

/* Something that a reader of the figures should know: why one is missing, or that a rate was lowered. */
#define NOTE_COLUMNS(X)                                                                                                \
    X(uint32_t, process, KEY, .about = "0 for the whole recording")                                                    \
    X(enum note_topic, topic, KEY, .words = note_topics, .max = NOTE_TOPICS - 1)                                       \
    X(const char *, text)                                                                                              \
    X(int64_t, subject, KEY, .since = 2, .about = "keeps notes of one topic apart: the pid of a refused process")
DECLARE_STRUCT(note_event, NOTE_COLUMNS);

/* How a recording was made. `start` is never stored, and the switches of metrics are stored as the table `metric`. */
#define RECORDING_COLUMNS(X)                                                                                           \
    X(int64_t, start, .until = -1)                                                                                     \
    X(int64_t, unix_start, .max = INT64_MAX / 2, .about = "its start, in nanoseconds since 1970")                      \
    X(int64_t, period, .about = "between CPU samples")                                                                 \
    X(const char *, host)                                                                                              \
    X(const char *, boot_id, .since = 2)                                                                               \
    X(bool, has_cpu, .until = 1)                                                                                       \
    X(bool, has_wall, .until = 1)                                                                                      \
    X(bool, has_gvl, .until = 1)                                                                                       \
    X(bool, has_gc, .until = 1)                                                                                        \
    X(bool, has_alloc, .until = 1)                                                                                     \
    X(bool, has_waits, .until = -1)                                                                                    \
    X(bool, has_alloc_bytes, .until = -1)                                                                              \
    X(bool, has_retained, .until = -1)                                                                                 \
    X(bool, has_faults, .until = -1)                                                                                   \
    X(bool, has_requests, .since = 2)                                                                                  \
    X(bool, has_native)                                                                                                \
    X(bool, has_kernel)                                                                                                \
    X(int64_t, grain, .since = 2, .about = "if not 0, rows are sums over stretches this long, counted from 1970")      \
    X(bool, is_partial, .since = 2, .about = "it is a selection, whose weights need not add up to any clock's")        \
    X(bool, has_format_1, .since = 2, .about = "it was made from such recordings")
DECLARE_STRUCT(recording_event, RECORDING_COLUMNS);

/* A metric that a recording can list. */
#define METRIC_COLUMNS(X)                                                                                              \
    X(const char *, name)                                                                                              \
    X(const char *, unit)                                                                                              \
    X(bool, is_level, .about = "an amount at one moment, which is never summed over time")
struct recorded_metric {
    METRIC_COLUMNS(DECLARE_FIELD)
    size_t flag; /* the offset in struct recording_event of the bool that switches it on */
};

/* It ends with a NULL name. */
extern const struct recorded_metric recorded_metrics[];

/* A name that is not among those is never had, and adding it does nothing. */
bool recording_has_metric(const struct recording_event *recording, const char *name);
void recording_add_metric(struct recording_event *recording, const char *name);
