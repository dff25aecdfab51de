#include "report/load/load_requests.h"

#include "base/clock.h"

#define SPAN_DRIFT (250 * NS_PER_MS) /* of where a span is put from when it was seen */

void request_loader_begin_recording(struct request_loader *loader)
{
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
    struct profile_request request = {profile_label(profile, labels, key) ?: ENDPOINT_WITHOUT_ROUTE,
                                      came + interval->duration,
                                      interval->duration,
                                      MIN(interval->queued, interval->duration),
                                      interval->id,
                                      interval->thread,
                                      .first_trips = profile->trips.count,
                                      .is_job = interval->kind == INTERVAL_JOB};
    if (is_kept)
        TRY(vec_push(&profile->requests, request));
    TRY(vec_push(&loader->known, (struct known_request){{key, request.endpoint},
                                                        came + request.queued,
                                                        request.end,
                                                        is_kept ? profile->requests.count : 0}));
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

/* They follow their request at once. */
int request_loader_add_trips(struct request_loader *loader, struct profile *profile,
                             const struct interval_event *interval, uint32_t wait)
{
    const struct known_request *request = find(loader, interval->parent);
    if (!request || !request->number || request->number != profile->requests.count)
        return 0;
    TRY(vec_push(&profile->trips, (struct profile_trips){wait, interval->count, interval->duration}));
    vec_last(&profile->requests)->peer_count++;
    return 0;
}

/* A worker has a request's id while it still waits for that request, which the times tell. */
int request_loader_label(const struct request_loader *loader, struct stack_loader *stacks, int64_t start,
                         int64_t duration, uint32_t *request, uint32_t *labels)
{
    const struct known_request *known = find(loader, *request);
    bool is_within = known && start >= known->taken - (duration ? SPAN_DRIFT : 0) &&
                     duration <= known->end - known->taken + SPAN_DRIFT;
    *request = is_within ? known->number : 0;
    return is_within ? stack_loader_add_label(stacks, known->label, labels) : 0;
}

void request_loader_release(struct request_loader *loader)
{
    vec_release(&loader->known);
    map_release(&loader->by_id);
}
