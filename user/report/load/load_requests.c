#include "report/load/load_requests.h"

void request_loader_begin_recording(struct request_loader *loader, bool is_of_sums)
{
    loader->is_of_sums = is_of_sums;
    loader->known.count = 0;
    map_clear(&loader->by_id);
}

int request_loader_name_app(struct stack_loader *stacks, uint32_t process, uint32_t *labels)
{
    const char *app = stacks->profile->processes.items[process].rack_app;
    const char *name = profile_label(stacks->profile, *labels, "endpoint") ?: "";
    if (!app || (strcmp(name, ENDPOINT_WITHOUT_ROUTE) != 0 && strcmp(name, ENDPOINT_WITHOUT_ENV) != 0))
        return 0;
    *labels = 0;
    return stack_loader_add_label(stacks, (struct label){"endpoint", app}, labels);
}

int request_loader_add(struct request_loader *loader, struct profile *profile, const struct interval_event *interval,
                       uint32_t labels, bool is_kept)
{
    int64_t came = interval->start - MIN(interval->earlier, interval->duration);
    const char *key = interval->kind == INTERVAL_JOB ? "job" : "endpoint";
    uint32_t count = loader->is_of_sums ? interval->count : 0;
    struct profile_request request = {
        .endpoint = profile_label(profile, labels, key) ?: ENDPOINT_WITHOUT_ROUTE,
        .end = came + interval->duration,
        .duration = interval->duration / MAX(count, 1),
        .queued = MIN(interval->queued, interval->duration),
        .total = interval->duration,
        .id = interval->id,
        .thread = interval->thread,
        .count = MAX(count, 1),
        .is_job = interval->kind == INTERVAL_JOB,
        .is_sum = count,
    };
    struct known_request known = {{key, request.endpoint}, .taken = came + request.queued};
    if (is_kept)
        TRY(request_sums_add(&loader->sums, profile, request, &known.row, &known.number));
    known.number += is_kept;
    TRY(vec_push(&loader->known, known));
    struct map_entry *entry = map_insert(&loader->by_id, interval->id);
    if (entry)
        entry->number = loader->known.count;
    return entry ? 0 : -ENOMEM;
}

static const struct known_request *find(const struct request_loader *loader, uint32_t id)
{
    const struct map_entry *entry = id ? map_find(&loader->by_id, id) : NULL;
    return entry ? &loader->known.items[entry->number - 1] : NULL;
}

int request_loader_add_trips(struct request_loader *loader, struct profile *profile,
                             const struct interval_event *interval, uint32_t wait)
{
    const struct known_request *request = find(loader, interval->parent);
    struct profile_trips trips = {wait, wait, interval->count, interval->duration};
    return request && request->number ? request_sums_add_trips(profile, request->row, trips) : 0;
}

/* A worker has a request's id while it still waits for that request. A span's start is too rough to tell. */
int request_loader_label(const struct request_loader *loader, struct stack_loader *stacks, int64_t seen,
                         uint32_t *request, uint32_t *labels)
{
    const struct known_request *known = find(loader, *request);
    bool is_within = known && (loader->is_of_sums || seen >= known->taken);
    *request = is_within ? known->number : 0;
    return is_within ? stack_loader_add_label(stacks, known->label, labels) : 0;
}

void request_loader_release(struct request_loader *loader)
{
    request_sums_release(&loader->sums);
    vec_release(&loader->known);
    map_release(&loader->by_id);
}
