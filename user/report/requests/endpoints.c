#include "report/requests/endpoints.h"

#include <math.h>

#include "report/model/waits.h"

#define MOST_PEERS 256 /* of one endpoint. More would only make a hostile recording slow */

const char *const request_part_titles[REQUEST_PARTS] = {"queue", "CPU", "GVL wait", "GC", "locks", "connection pool"};

/* Tells for each sample and span which split it adds to, if any. */
struct sorter {
    const struct profile *profile;
    struct time_split **of_request, **of_labels; /* by number; by label set, for jobs, or NULL */
    const bool *threads;
};

static int add_peer(struct time_split *split, struct peer_sum more)
{
    vec_each(peer, &split->peers) {
        if (peer->wait == more.wait) {
            peer->trips = figure_add(peer->trips, more.trips);
            peer->duration += more.duration;
            return 0;
        }
    }
    return split->peers.count < MOST_PEERS ? vec_push(&split->peers, more) : 0;
}

static int add_request(struct time_split *split, const struct profile *profile, const struct profile_request *request)
{
    split->total += request->total;
    split->is_counted = true;
    split->has_trips |= request->peer_count > 0;
    split->parts[PART_QUEUE] += request->queued;
    for (size_t i = 0; i < request->peer_count; i++) {
        const struct profile_trips *trips = &profile->trips.items[request->first_trips + i];
        bool is_tcp = trips->resource && profile->resources.items[trips->resource - 1].kind == RESOURCE_TCP;
        TRY(add_peer(split, (struct peer_sum){trips->wait, trips->count, trips->duration, !is_tcp}));
    }
    return 0;
}

/* What ran in a job that was counted is that job's already. */
static struct time_split *job_of(const struct sorter *sorter, uint32_t thread, uint32_t labels, uint32_t request)
{
    if (request && sorter->profile->requests.items[request - 1].is_job)
        return NULL;
    return sorter->of_labels && (!sorter->threads || sorter->threads[thread]) ? sorter->of_labels[labels] : NULL;
}

static void add_span(struct time_split *split, const struct profile *profile, const struct profile_span *span)
{
    if (!split)
        return;
    split->parts[PART_CPU] += span->state <= THREAD_RUNNING_FREE ? span->duration : 0;
    split->parts[PART_GC] += span->state == THREAD_GC ? span->duration : 0;
    split->parts[PART_GVL_WAIT] += span->gvl_wait;
    split->parts[PART_LOCK_WAIT] += span->lock_wait;
    split->parts[PART_POOL_WAIT] += profile->waits.items[span->wait].kind == WAIT_FOR_POOL ? span->duration : 0;
    bool is_ready = span->state == THREAD_RUN_QUEUE || span->state == THREAD_THROTTLED;
    split->elsewhere += is_ready || profile->waits.items[span->wait].kind == WAIT_FOR_PEER ? 0 : span->duration;
}

static int add_samples(const struct sorter *sorter)
{
    const struct profile *profile = sorter->profile;
    vec_each(span, &profile->spans) {
        struct time_split *job = job_of(sorter, span->thread, span->labels, span->request);
        add_span(sorter->of_request[span->request], profile, span);
        add_span(job, profile, span);
        if (job && !job->is_counted)
            job->total += span->duration;
        if (job && !job->has_trips && span->duration && profile->waits.items[span->wait].kind == WAIT_FOR_PEER)
            TRY(add_peer(job, (struct peer_sum){span->wait, FIGURE_UNKNOWN, span->duration, false}));
    }
    for (size_t i = 0; !profile->has_metric[METRIC_WALL] && i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        struct time_split *splits[] = {sorter->of_request[sample->request],
                                       job_of(sorter, sample->thread, sample->labels, sample->request)};
        for (size_t j = 0; j < ARRAY_SIZE(splits); j++) {
            if (splits[j] && sample->metric == METRIC_CPU)
                splits[j]->parts[PART_CPU] += sample->weight;
        }
    }
    return 0;
}

static int compare_peers(const void *left, const void *right)
{
    const struct peer_sum *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration) : COMPARE(a->wait, b->wait);
}

/* A thread reads an answer only once it has the GVL. What the parts have over the total is that wait, counted twice. */
static void take_out_gvl_wait(struct time_split *split)
{
    int64_t excess = split->parts[PART_QUEUE] + split->elsewhere - split->total, late = 0;
    vec_each(peer, &split->peers) {
        excess += peer->duration;
        late += peer->ends_at_read ? peer->duration : 0;
    }
    double share = (double)MIN(MIN(excess, split->parts[PART_GVL_WAIT]), late) / (double)MAX(late, 1);
    vec_each(peer, &split->peers)
        peer->duration -= peer->ends_at_read && share > 0 ? llround(share * (double)peer->duration) : 0;
}

static void finish(struct time_split *split, const struct profile *profile, bool is_job)
{
    const bool *has = profile->has_metric;
    const bool is_known[REQUEST_PARTS] = {
        !is_job,         true, has[METRIC_GVL_WAIT], has[METRIC_GC] && has[METRIC_WALL], has[METRIC_LOCK_WAIT],
        has[METRIC_WALL]};
    take_out_gvl_wait(split);
    for (int part = 0; part < REQUEST_PARTS; part++)
        split->parts[part] = is_known[part] ? split->parts[part] : FIGURE_UNKNOWN;
    split->total = !split->is_counted && is_job && !has[METRIC_WALL] ? FIGURE_UNKNOWN : split->total;
    vec_sort(&split->peers, compare_peers);
}

int endpoint_split(struct time_split *split, const struct endpoint *endpoint, const struct profile *profile,
                   size_t first, size_t end)
{
    struct sorter sorter = {profile, .of_request = calloc(profile->requests.count + 1, sizeof(void *))};
    int error = sorter.of_request ? 0 : -ENOMEM;
    *split = (struct time_split){0};
    for (size_t i = first; error == 0 && i < end; i++) {
        sorter.of_request[endpoint->requests.items[i] + 1] = split;
        error = add_request(split, profile, &profile->requests.items[endpoint->requests.items[i]]);
    }
    error = error ?: add_samples(&sorter);
    finish(split, profile, false);
    free(sorter.of_request);
    return error;
}

/* Equal names have one address. */
static int place(struct endpoints *endpoints, struct map *places, const char *name, bool is_job, struct endpoint **out)
{
    struct map_entry *entry = map_insert(places, (uintptr_t)name << 1 | is_job);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        TRY(vec_push(endpoints, (struct endpoint){.name = name, is_job}));
        entry->number = endpoints->count;
    }
    *out = &endpoints->items[entry->number - 1];
    return 0;
}

static int compare_requests(const void *left, const void *right, void *context)
{
    const struct profile_request *requests = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(requests[b].duration, requests[a].duration) ?: COMPARE(requests[a].is_sum, requests[b].is_sum) ?: COMPARE(a, b);
}

static void sort_requests(struct id_vec *indices, const struct profile *profile)
{
    if (indices->count)
        qsort_r(indices->items, indices->count, sizeof(*indices->items), compare_requests, profile->requests.items);
}

static int gather(struct endpoints *endpoints, struct map *places, const struct sorter *sorter)
{
    const struct profile *profile = sorter->profile;
    struct endpoint *endpoint;
    vec_each(request, &profile->requests) {
        if (sorter->threads && !sorter->threads[request->thread])
            continue;
        bool has_missed = profile->losses[LOSS_SOCKET_EVENTS] ||
                          profile->processes.items[profile->threads.items[request->thread].process].has_missed_requests;
        TRY(place(endpoints, places, request->endpoint, request->is_job, &endpoint));
        TRY(vec_push(&endpoint->requests, request - profile->requests.items));
        TRY(add_request(&endpoint->time, profile, request));
        endpoint->count = figure_add(endpoint->count, has_missed ? FIGURE_UNKNOWN : request->count);
        endpoint->seen += request->count;
    }

    /* No endpoint is added after the first round, so the second may point to them. */
    for (int round = 0; round < 2; round++) {
        for (uint32_t labels = 0; labels < profile->label_sets.count; labels++) {
            const char *job = profile_label(profile, labels, "job");
            if (job)
                TRY(place(endpoints, places, job, true, &endpoint));
            sorter->of_labels[labels] = job ? &endpoint->time : NULL;
        }
    }
    vec_each(each, endpoints) {
        sort_requests(&each->requests, profile);
        vec_each(index, &each->requests)
            sorter->of_request[*index + 1] = &each->time;
    }
    return endpoints->count ? add_samples(sorter) : 0;
}

static int compare_endpoints(const void *left, const void *right)
{
    const struct endpoint *a = left, *b = right;
    return COMPARE(b->time.total, a->time.total) ?: COMPARE(b->time.parts[PART_CPU], a->time.parts[PART_CPU]) ?: strcmp(a->name, b->name);
}

int endpoints_build(struct endpoints *endpoints, const struct profile *profile, const bool *threads)
{
    struct sorter sorter = {profile, calloc(profile->requests.count + 1, sizeof(void *)),
                            calloc(profile->label_sets.count, sizeof(void *)), threads};
    struct map places = {0};
    *endpoints = (struct endpoints){0};
    int error = sorter.of_request && sorter.of_labels ? gather(endpoints, &places, &sorter) : -ENOMEM;
    vec_each(endpoint, endpoints) {
        finish(&endpoint->time, profile, endpoint->is_job);
        endpoint->count = endpoint->requests.count ? endpoint->count : FIGURE_UNKNOWN;
    }
    vec_keep(endpoints, !row->is_job || row->time.total > 0 || row->time.parts[PART_CPU]);
    vec_sort(endpoints, compare_endpoints);
    map_release(&places);
    free(sorter.of_request);
    free(sorter.of_labels);
    return error;
}

void endpoints_release(struct endpoints *endpoints)
{
    vec_each(endpoint, endpoints) {
        vec_release(&endpoint->requests);
        vec_release(&endpoint->time.peers);
    }
    vec_release(endpoints);
}

int64_t endpoint_percentile(const struct endpoint *endpoint, const struct profile *profile, double share)
{
    size_t within = (size_t)MAX(ceil(share * (double)endpoint->seen - 1e-9), 1), slower = 0;
    vec_each(index, &endpoint->requests) {
        slower += profile->requests.items[*index].count;
        if (slower + within > endpoint->seen)
            return profile->requests.items[*index].duration;
    }
    return FIGURE_UNKNOWN;
}

const char *endpoint_why_uncounted(const struct endpoint *endpoint)
{
    return !endpoint->requests.count
               ? "no worker of Sidekiq or Resque was seen to fetch and finish one, so it is known from samples alone"
           : endpoint->count == FIGURE_UNKNOWN
               ? "some were not seen, as a note says; the other figures are of those that were"
               : NULL;
}

/* Whether a stack ends in the chosen peer's client library. Many spans have the same stack. */
enum client_verdict {
    CLIENT_UNJUDGED,
    CLIENT_OUTSIDE,
    CLIENT_INSIDE,
};

static bool is_chosen_time(const struct profile *profile, const struct profile_span *span, struct time_choice choice,
                           uint8_t *verdicts)
{
    if (!choice.is_of_client)
        return choice.wait == PROFILE_NONE || span->wait == choice.wait;
    const char *service = profile->waits.items[choice.wait].service;
    bool is_at_work =
        span->state <= THREAD_RUNNING_FREE || span->state == THREAD_GVL_WAIT || span->state == THREAD_RUN_QUEUE;
    if (!service || !is_at_work)
        return false;
    if (verdicts[span->stack] == CLIENT_UNJUDGED)
        verdicts[span->stack] = waits_client_of(profile, span->stack) == service ? CLIENT_INSIDE : CLIENT_OUTSIDE;
    return verdicts[span->stack] == CLIENT_INSIDE;
}

int endpoint_weights(struct stack_weights *weights, const struct endpoint *endpoint, const struct profile *profile,
                     size_t count, struct time_choice choice)
{
    bool *is_chosen = calloc(profile->requests.count + 1, sizeof(*is_chosen));
    uint8_t *verdicts = calloc(profile->stacks.count, 1);
    int error = is_chosen && verdicts ? 0 : -ENOMEM;
    *weights = (struct stack_weights){0};
    for (size_t i = 0; is_chosen && i < MIN(count, endpoint->requests.count); i++)
        is_chosen[endpoint->requests.items[i] + 1] = true;
    vec_each(span, &profile->spans) {
        if (error == 0 && is_chosen[span->request] && span->duration && is_chosen_time(profile, span, choice, verdicts))
            error = vec_push(weights,
                             (struct stack_weight){span->stack, span->duration, span_variance(span, span->duration)});
    }
    free(is_chosen);
    free(verdicts);
    return error;
}

size_t requests_count_named(const struct id_vec *rows, const struct profile *profile, size_t most)
{
    size_t count = 0;
    while (count < MIN(rows->count, most) && !profile->requests.items[rows->items[count]].is_sum)
        count++;
    return count;
}

int64_t requests_count(const struct profile *profile)
{
    int64_t count = 0;
    vec_each(request, &profile->requests)
        count += request->count;
    return count;
}

int requests_list_slowest(struct id_vec *slowest, const struct profile *profile, size_t count)
{
    for (uint32_t index = 0; index < profile->requests.count; index++)
        TRY(vec_push(slowest, index));
    sort_requests(slowest, profile);
    slowest->count = requests_count_named(slowest, profile, count);
    return 0;
}
