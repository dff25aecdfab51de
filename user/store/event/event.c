#include "store/event/event.h"

#include <string.h>

#include "store/event/heap.h"

const char *const note_topics[NOTE_TOPICS] = {
    [NOTE_OTHER] = "other",
    [NOTE_CPU] = "cpu",
    [NOTE_WALL] = "wall",
    [NOTE_GVL] = "gvl",
    [NOTE_GVL_ACQUISITIONS] = "gvl_acquisitions",
    [NOTE_LOCKS] = "locks",
    [NOTE_FIBERS] = "fibers",
    [NOTE_REQUESTS] = "requests",
    [NOTE_GC] = "gc",
    [NOTE_ALLOC] = "alloc",
    [NOTE_ALLOCATED_OBJECTS] = "allocated_objects",
    [NOTE_RETAINED] = "retained",
    [NOTE_UNJUDGED] = "unjudged",
    [NOTE_FAULTS] = "faults",
    [NOTE_BRIEF] = "brief",
    [NOTE_REFUSED] = "refused",
    [NOTE_CPUS] = "cpus",
    [NOTE_UNSAFE_PROBES] = "unsafe_probes",
    [NOTE_UNSAFE_KERNEL_FRAMES] = "unsafe_kernel_frames",
    [NOTE_TICK] = "tick",
    [NOTE_SKIPPED] = "skipped",
    [NOTE_FILTER] = "filter",
    [NOTE_PASSED_OVER] = "passed_over",
};

const char *const heap_part_names[HEAP_PARTS] = {"ruby_heap", "malloc_used", "malloc_free", "jit",
                                                 "stacks",    "files",       "other"};

const struct recorded_metric recorded_metrics[] = {
    {"cpu", "nanoseconds", false, offsetof(struct recording_event, has_cpu)},
    {"wall", "nanoseconds", false, offsetof(struct recording_event, has_wall)},
    {"gvl-wait", "nanoseconds", false, offsetof(struct recording_event, has_gvl)},
    {"gvl-blame", "nanoseconds", false, offsetof(struct recording_event, has_gvl)},
    {"gc", "nanoseconds", false, offsetof(struct recording_event, has_gc)},
    {"alloc", "objects", false, offsetof(struct recording_event, has_alloc)},
    {"lock-wait", "nanoseconds", false, offsetof(struct recording_event, has_waits)},
    {"lock-blame", "nanoseconds", false, offsetof(struct recording_event, has_waits)},
    {"fiber-wait", "nanoseconds", false, offsetof(struct recording_event, has_waits)},
    {"alloc-bytes", "bytes", false, offsetof(struct recording_event, has_alloc_bytes)},
    {"retained", "objects", true, offsetof(struct recording_event, has_retained)},
    {"retained-bytes", "bytes", true, offsetof(struct recording_event, has_retained)},
    {"faults", "faults", false, offsetof(struct recording_event, has_faults)},
    {0},
};

static const struct recorded_metric *find_metric(const char *name)
{
    const struct recorded_metric *metric = recorded_metrics;
    while (metric->name && strcmp(metric->name, name) != 0)
        metric++;
    return metric->name ? metric : NULL;
}

bool recording_has_metric(const struct recording_event *recording, const char *name)
{
    const struct recorded_metric *metric = find_metric(name);
    return metric && *((const bool *)recording + metric->flag);
}

void recording_add_metric(struct recording_event *recording, const char *name)
{
    const struct recorded_metric *metric = find_metric(name);
    if (metric)
        *((bool *)recording + metric->flag) = true;
}
