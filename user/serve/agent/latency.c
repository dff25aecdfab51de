#include "serve/agent/latency.h"

#include "base/clock.h"
#include "serve/agent/prometheus.h"

#define NAME "pf2_request_duration_seconds"

static const double bounds[LATENCY_BUCKETS - 1] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};

static struct latency_series *find(struct latency *latency, const char *labels)
{
    vec_each(series, &latency->series) {
        if (strcmp(series->labels, labels) == 0)
            return series;
    }
    return NULL;
}

/* Gives 1 + its index, or 0 when out of memory. */
static size_t number_of(struct latency *latency, const char *cgroup, const char *endpoint)
{
    struct strbuf labels = {0};
    prometheus_label(&labels, "cgroup", cgroup);
    prometheus_label(&labels, "endpoint", endpoint);
    if (latency->series.count >= LATENCY_MAX_SERIES && !find(latency, strbuf_text(&labels))) {
        strbuf_truncate(&labels, 0);
        prometheus_label(&labels, "cgroup", "other");
        prometheus_label(&labels, "endpoint", ENDPOINT_OVER_LIMIT);
    }
    struct latency_series *series = labels.failed ? NULL : find(latency, labels.data);
    if (!series && !labels.failed && vec_push(&latency->series, (struct latency_series){0}) == 0)
        (series = vec_last(&latency->series))->labels = strbuf_detach(&labels);
    strbuf_release(&labels);
    return series ? series - latency->series.items + 1 : 0;
}

static int add_requests(struct latency *latency, const struct profile *profile, int64_t now, struct map *numbers)
{
    vec_each(request, &profile->requests) {
        const struct process_event *process =
            &profile->processes.items[profile->threads.items[request->thread].process];
        if (request->is_job)
            continue;
        if (process->has_missed_requests || profile->losses[LOSS_SOCKET_EVENTS]) {
            latency->uncounted++;
            continue;
        }
        struct map_entry *entry = map_insert(numbers, hash_mix((uintptr_t)request->endpoint) + process->id);
        if (!entry || !(entry->number = entry->number ?: number_of(latency, process->cgroup ?: "", request->endpoint)))
            return -ENOMEM;

        struct latency_series *series = &latency->series.items[entry->number - 1];
        double seconds = (double)request->duration / NS_PER_S;
        size_t bucket = 0;
        while (bucket < ARRAY_SIZE(bounds) && seconds > bounds[bucket])
            bucket++;
        series->buckets[bucket]++;
        series->seconds += seconds;
        series->last_seen = now;
    }
    return 0;
}

int latency_add(struct latency *latency, const struct profile *profile, int64_t now, int64_t oldest)
{
    struct map numbers = {0};
    int result = add_requests(latency, profile, now, &numbers);
    map_release(&numbers);
    vec_each(series, &latency->series) {
        if (series->last_seen < oldest)
            free(series->labels);
    }
    vec_keep(&latency->series, row->last_seen >= oldest);
    return result;
}

void latency_write(const struct latency *latency, struct strbuf *out)
{
    struct strbuf labels = {0};
    strbuf_add(out,
               "# HELP " NAME " Time from a request's arrival to the end of its answer.\n# TYPE " NAME " histogram\n");
    vec_each(series, &latency->series) {
        uint64_t count = 0;
        for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
            strbuf_truncate(&labels, 0);
            if (i < ARRAY_SIZE(bounds))
                strbuf_printf(&labels, "%s,le=\"%g\"", series->labels, bounds[i]);
            else
                strbuf_printf(&labels, "%s,le=\"+Inf\"", series->labels);
            prometheus_series(out, NAME "_bucket", strbuf_text(&labels), (double)(count += series->buckets[i]));
        }
        prometheus_series(out, NAME "_sum", series->labels, series->seconds);
        prometheus_series(out, NAME "_count", series->labels, (double)count);
    }
    out->failed |= labels.failed;
    strbuf_release(&labels);
    prometheus_single(out, "pf2_uncounted_requests_total",
                      "Requests left out of the histograms, since others beside them were missed.",
                      (double)latency->uncounted);
}

void latency_release(struct latency *latency)
{
    vec_each(series, &latency->series)
        free(series->labels);
    vec_release(&latency->series);
}
