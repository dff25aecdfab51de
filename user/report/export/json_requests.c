#include "report/export/json_requests.h"

#include "report/requests/endpoints.h"

static json_t *peers_json(const struct time_split *split, const struct profile *profile)
{
    json_t *peers = json_array();
    vec_each(peer, &split->peers) {
        const struct profile_wait *wait = &profile->waits.items[peer->wait];
        size_t length = strlen(wait->title) - (wait->service ? strlen(wait->service) + 1 : 0);
        peers = json_with(
            peers, JSON_OBJECT_OF({"peer", json_stringn(wait->title, length)}, {"service", json_text(wait->service)},
                                  {"round_trips", json_figure(peer->trips)}, {"wait_s", json_seconds(peer->duration)}));
    }
    return peers;
}

static json_t *slowest_json(const struct endpoint *endpoint, const struct profile *profile, size_t count)
{
    json_t *slowest = json_array();
    count = requests_count_named(&endpoint->requests, profile, count);
    for (size_t i = 0; i < count; i++) {
        const struct profile_request *request = &profile->requests.items[endpoint->requests.items[i]];
        const struct process_event *process =
            &profile->processes.items[profile->threads.items[request->thread].process];
        slowest =
            json_with(slowest, JSON_OBJECT_OF({"id", json_figure(request->id)}, {"pid", json_figure(process->pid)},
                                              {"start_s", json_real((double)(request->end - request->duration) / 1e9)},
                                              {"duration_s", json_seconds(request->duration)},
                                              {"queue_s", json_seconds(request->queued)}));
    }
    return slowest;
}

static json_t *endpoint_json(const struct endpoint *endpoint, const struct profile *profile, size_t slowest)
{
    const int64_t *parts = endpoint->time.parts;
    return JSON_OBJECT_OF(
        {"name", json_text(endpoint->name)}, {"kind", json_text(endpoint->is_job ? "job" : "http")},
        {"count", json_figure(endpoint->count)}, {"seen", json_figure((int64_t)endpoint->seen ?: FIGURE_UNKNOWN)},
        {"total_s", json_seconds(endpoint->time.total)},
        {"p50_s", json_seconds(endpoint_percentile(endpoint, profile, 0.5))},
        {"p90_s", json_seconds(endpoint_percentile(endpoint, profile, 0.9))},
        {"p99_s", json_seconds(endpoint_percentile(endpoint, profile, 0.99))},
        {"max_s", json_seconds(endpoint_percentile(endpoint, profile, 1))},
        {"queue_s", json_seconds(parts[PART_QUEUE])}, {"cpu_s", json_seconds(parts[PART_CPU])},
        {"gvl_wait_s", json_seconds(parts[PART_GVL_WAIT])}, {"gc_s", json_seconds(parts[PART_GC])},
        {"lock_wait_s", json_seconds(parts[PART_LOCK_WAIT])}, {"pool_wait_s", json_seconds(parts[PART_POOL_WAIT])},
        {"peers", peers_json(&endpoint->time, profile)}, {"slowest", slowest_json(endpoint, profile, slowest)},
        {"unavailable", json_text(endpoint_why_uncounted(endpoint))});
}

json_t *json_endpoints(const struct profile *profile, size_t slowest)
{
    struct endpoints endpoints;
    json_t *list = endpoints_build(&endpoints, profile, NULL) < 0 ? NULL
                   : endpoints.count || profile->has_requests     ? json_array()
                                                                  : json_null();
    vec_each(endpoint, &endpoints)
        list = json_with(list, endpoint_json(endpoint, profile, slowest ?: 5));
    endpoints_release(&endpoints);
    return list;
}

int write_requests_json(const struct profile *profile, const struct write_options *options, FILE *out)
{
    return json_print(JSON_OBJECT_OF({"endpoints", json_endpoints(profile, options->slowest)}), options, out);
}
