#include "report/model/metric.h"

#include <stdio.h>
#include <string.h>

#include "report/model/profile.h"

const struct unit unit_time = {"nanoseconds",
                               "nanoseconds",
                               "tracing-ms",
                               "nanoseconds",
                               "TIME",
                               units_time,
                               {{1e9, " s"}, {1e6, " ms"}, {1e3, " us"}}};
const struct unit unit_objects = {
    "objects", "count", "samples", "none", "OBJECTS", units_count, {{1e6, " M"}, {1, ""}}};
const struct unit unit_faults = {"faults", "count", "samples", "none", "FAULTS", units_count, {{1e6, " M"}, {1, ""}}};
const struct unit unit_bytes = {
    "bytes", "bytes", "bytes", "bytes", "BYTES", units_bytes, {{1e9, " GB"}, {1e6, " MB"}, {1e3, " kB"}, {1, " B"}}};

const struct unit_multiple *unit_multiple_for(const struct unit *unit, double value)
{
    const struct unit_multiple *multiple = unit->multiples;
    while (value < multiple->size && multiple[1].size > 0)
        multiple++;
    return multiple;
}

#define SAMPLES(sample_kind) .kind = (sample_kind)
#define SPANS(member) .is_of_spans = true, .field = offsetof(struct profile_span, member)
#define METHOD(member) .method = offsetof(struct process_event, member)
#define METRIC(id, ...) [METRIC_##id] = {__VA_ARGS__},

#define WITHOUT_WAITS "it was recorded with --mode cpu, or in format 1"

const struct metric_info metrics[METRIC_COUNT] = {
#include "report/model/metric_rows.h"
};

int metric_by_name(const char *name)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (strcmp(metrics[metric].name, name) == 0)
            return metric;
    }
    return -ENOENT;
}

const char *metric_at(size_t index)
{
    return index < METRIC_COUNT ? metrics[index].name : NULL;
}

int metric_of_samples(enum sample_kind kind)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (!metrics[metric].is_of_spans && metrics[metric].kind == kind)
            return metric;
    }
    return -ENOENT;
}
