/* Requests by endpoint, and jobs by class: how many, how long, and where the time went. */
#pragma once

#include "report/analysis/weights.h"

#define ENDPOINT_ALL SIZE_MAX

/* What time in a request goes to, besides peers. The first is measured, and the others rest on samples. */
enum request_part {
    PART_QUEUE,
    PART_CPU, /* but for GC */
    PART_GVL_WAIT,
    PART_GC,
    PART_LOCK_WAIT,
    PART_POOL_WAIT,
    REQUEST_PARTS,
};

extern const char *const request_part_titles[REQUEST_PARTS];

struct peer_sum {
    uint32_t wait;
    int64_t trips, duration; /* `trips` is FIGURE_UNKNOWN where only samples tell of the peer */
    bool ends_at_read;       /* and not when the answer came, which only TCP tells */
};

/* The time of some requests. Figures that the recording cannot give are FIGURE_UNKNOWN. */
struct time_split {
    int64_t total, parts[REQUEST_PARTS];
    VEC(struct peer_sum) peers; /* the longest first */
    int64_t elsewhere;          /* by samples: neither waiting for a peer nor for a CPU */
    bool is_counted, has_trips;
};

struct endpoint {
    const char *name;
    bool is_job;
    int64_t count; /* FIGURE_UNKNOWN if some were missed, or only samples tell of it */
    size_t seen;
    struct id_vec requests; /* the indices of their rows, the slowest first */
    struct time_split time;
};

/* Release it even after a failure. */
struct endpoints {
    VEC_OF(struct endpoint); /* by total time, falling */
};

/* `threads` has a flag for each of the profile's, or is NULL for all. */
int endpoints_build(struct endpoints *endpoints, const struct profile *profile, const bool *threads);
void endpoints_release(struct endpoints *endpoints);

/* The time within which that share of its requests ended; FIGURE_UNKNOWN if none was seen. */
int64_t endpoint_percentile(const struct endpoint *endpoint, const struct profile *profile, double share);

/* Why it has no count, or NULL. */
const char *endpoint_why_uncounted(const struct endpoint *endpoint);

/* Adds up an endpoint's requests from `first` up to `end`. Release `peers` even after a failure. */
int endpoint_split(struct time_split *split, const struct endpoint *endpoint, const struct profile *profile,
                   size_t first, size_t end);

/* A part of the time of requests: what waited for `wait`, or with PROFILE_NONE all of it. */
struct time_choice {
    uint32_t wait;
    bool is_of_client; /* instead, what ran or was ready to run in the client library of that peer */
};

/* That part of the wall time of its `count` slowest requests. */
int endpoint_weights(struct stack_weights *weights, const struct endpoint *endpoint, const struct profile *profile,
                     size_t count, struct time_choice choice);

/* How many of the first `most` of some rows, the slowest first, can be named: a sum hides which come next. */
size_t requests_count_named(const struct id_vec *rows, const struct profile *profile, size_t most);

/* Of requests and jobs that were seen. */
int64_t requests_count(const struct profile *profile);

/* The indices of the slowest requests of all, the slowest first. */
int requests_list_slowest(struct id_vec *slowest, const struct profile *profile, size_t count);
