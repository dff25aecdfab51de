/* What a stack can be weighed by. To add a metric, add a row to metric_rows.h. */
#pragma once

#include "base/text/units.h"
#include "store/event/event.h"

enum metric {
#define METRIC(id, ...) METRIC_##id,
#include "report/model/metric_rows.h"
#undef METRIC
    METRIC_COUNT,
};

struct unit {
    const char *name;                               /* in a recording */
    const char *pprof, *firefox, *speedscope, *top; /* OTLP's is pprof's */
    struct figure_text (*text)(int64_t weight);
    struct unit_multiple {
        double size;
        const char *suffix;
    } multiples[5]; /* falling, up to one of size 0 */
};

extern const struct unit unit_time, unit_objects, unit_faults, unit_bytes; /* time is in nanoseconds */

/* The largest multiple that `value` reaches, or else the smallest. */
const struct unit_multiple *unit_multiple_for(const struct unit *unit, double value);

struct metric_info {
    const char *name;            /* for --metric, and in a recording */
    const char *identifier;      /* in pprof and OTLP */
    const char *series;          /* in Pyroscope: the start of process_cpu:cpu:nanoseconds:cpu:nanoseconds */
    const char *title, *meaning; /* for people */
    const struct unit *unit;
    const char *column;    /* its heading in the summary's tables of processes and groups; NULL to stay out */
    const char *if_absent; /* why a recording lacks it */
    enum note_topic topic; /* of the note that says why a process does */

    enum sample_kind kind; /* of the samples that weigh it, unless `is_of_spans` */
    size_t field;          /* in that case, the offset of its weight in struct profile_span */
    size_t method;         /* the offset in struct process_event of how it was measured; 0 if there is only one way */
    bool is_of_spans;
    bool is_level;       /* an amount at one moment. Of several recordings of a process, the last one counts */
    bool is_total_known; /* from a clock or a counter, so that samples only share it out */
    bool is_opt_in;      /* it is off unless asked for, so no note explains that it is off */
};

extern const struct metric_info metrics[METRIC_COUNT];

/* Returns the metric or -ENOENT. */
int metric_by_name(const char *name);

/* A metric's name, or NULL past the last. */
const char *metric_at(size_t index);

/* Returns the metric that a kind of sample adds to, or -ENOENT. */
int metric_of_samples(enum sample_kind kind);

static inline enum figure_method metric_method(enum metric metric, const struct process_event *process)
{
    return metrics[metric].method ? *(const enum figure_method *)((const char *)process + metrics[metric].method)
                                  : METHOD_SAMPLED;
}
