#include "report/load/sums/request_sums.h"

#include <math.h>

#include "report/load/sums/sums.h"

#define BUCKET_RATIO 1.05
#define ANY_BUCKET UINT64_MAX
#define MOST_PEERS 256 /* of one row. More would only make a hostile recording slow */

/* Returns 1 or 0, or -ENOMEM. */
static int is_among_slowest(struct request_sums *sums, const struct profile_request *request)
{
    struct map_entry *entry = map_insert(&sums->endpoints, (uintptr_t)request->endpoint << 1 | request->is_job);
    if (!entry || (!entry->number && vec_push(&sums->slowest, (struct slowest){0}) < 0))
        return -ENOMEM;
    entry->number = entry->number ?: sums->slowest.count;

    int64_t *durations = sums->slowest.items[entry->number - 1].durations, *least = durations;
    for (size_t i = 1; i < SLOWEST_KEPT; i++)
        least = durations[i] < *least ? &durations[i] : least;
    bool is_slower = request->duration > *least;
    *least = MAX(*least, request->duration);
    return is_slower;
}

/* Gives the row of a key, which is `row` if the key is new. */
static int find_row(struct request_sums *sums, const struct profile *profile, const struct profile_request *request,
                    uint64_t bucket, uint32_t *row)
{
    uint32_t id;
    uint64_t key[] = {(uintptr_t)request->endpoint, (uint64_t)request->thread << 1 | request->is_job, bucket,
                      stretch_of(profile, request->end, profile->grain)};
    int is_new = intern_bytes(&sums->keys, key, sizeof(key), &id);
    TRY(is_new > 0 ? vec_push(&sums->rows, *row) : is_new);
    *row = sums->rows.items[id];
    return 0;
}

int request_sums_add(struct request_sums *sums, struct profile *profile, struct profile_request request, uint32_t *row,
                     uint32_t *owner)
{
    int is_single = !profile->grain ? 1 : request.is_sum ? 0 : is_among_slowest(sums, &request);
    *row = *owner = profile->requests.count;
    if (is_single)
        return is_single < 0 ? is_single : vec_push(&profile->requests, request);

    request.is_sum = true;
    request.id = 0;
    TRY(find_row(sums, profile, &request, (uint64_t)(log1p((double)request.duration) / log(BUCKET_RATIO)), row));
    *owner = *row;
    TRY(find_row(sums, profile, &request, ANY_BUCKET, owner));
    if (*row == profile->requests.count)
        return vec_push(&profile->requests, request);

    struct profile_request *sum = &profile->requests.items[*row];
    sum->end = MIN(sum->end, request.end);
    sum->total += request.total;
    sum->queued += request.queued;
    sum->count = count_add(sum->count, request.count);
    sum->duration = sum->total / sum->count;
    return 0;
}

/* A row's trips stand together, so those of an earlier row move to the end when it gains a peer. */
int request_sums_add_trips(struct profile *profile, uint32_t row, struct profile_trips trips)
{
    struct profile_request *request = &profile->requests.items[row];
    for (uint32_t i = 0; i < request->peer_count; i++) {
        struct profile_trips *known = &profile->trips.items[request->first_trips + i];
        if (known->resource == trips.resource) {
            known->count = count_add(known->count, trips.count);
            known->duration += trips.duration;
            return 0;
        }
    }
    if (request->peer_count == MOST_PEERS)
        return 0;
    if (request->first_trips + request->peer_count != profile->trips.count) {
        for (uint32_t i = 0; i < request->peer_count; i++)
            TRY(vec_push(&profile->trips, profile->trips.items[request->first_trips + i]));
        request->first_trips = profile->trips.count - request->peer_count;
    }
    TRY(vec_push(&profile->trips, trips));
    request->peer_count++;
    return 0;
}

void request_sums_release(struct request_sums *sums)
{
    intern_release(&sums->keys);
    vec_release(&sums->rows);
    map_release(&sums->endpoints);
    vec_release(&sums->slowest);
}
