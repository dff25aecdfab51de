#include "report/requests/endpoint_changes.h"

#include <math.h>
#include <string.h>

#include "report/requests/endpoints.h"

double endpoint_change_error(const struct endpoint_change *change)
{
    return 2 * sqrt(change->variance[0] + change->variance[1]);
}

bool endpoint_change_is_noise(const struct endpoint_change *change)
{
    return !endpoint_change_is_known(change) ||
           fabs(change->each[1] - change->each[0]) <= 1.5 * endpoint_change_error(change);
}

/* `places` maps a name's id and its kind to 1 + an index. */
static int add_side(struct endpoint_changes *changes, struct map *places, const struct profile *profile, int side,
                    struct intern *strings)
{
    struct endpoints endpoints;
    int error = endpoints_build(&endpoints, profile, NULL);

    vec_each(endpoint, &endpoints) {
        uint32_t id;
        struct map_entry *place = error == 0 && intern_string(strings, endpoint->name, &id) >= 0
                                      ? map_insert(places, (uint64_t)id << 1 | endpoint->is_job)
                                      : NULL;
        if (!place ||
            (!place->number &&
             vec_push(changes, (struct endpoint_change){
                                   intern_value(strings, id), endpoint->is_job, .p50 = {-1, -1}, {-1, -1}}) < 0)) {
            error = -ENOMEM;
            break;
        }
        place->number = place->number ?: changes->count;
        struct endpoint_change *change = &changes->items[place->number - 1];
        change->count[side] = endpoint->count;
        change->p50[side] = endpoint_percentile(endpoint, profile, 0.5);
        change->p99[side] = endpoint_percentile(endpoint, profile, 0.99);
    }
    endpoints_release(&endpoints);
    return error;
}

static void weigh_side(struct endpoint_changes *changes, const struct map *places, const struct profile *profile,
                       int side, enum metric metric, const struct intern *strings)
{
    struct weighted item;
    for (size_t cursor = 0; changes->count && profile_next(profile, metric, &cursor, &item);) {
        for (int is_job = 0; is_job <= 1; is_job++) {
            const char *name = profile_label(profile, item.labels, is_job ? "job" : "endpoint");
            uint32_t id;
            const struct map_entry *place = name && intern_find(strings, name, strlen(name), &id)
                                                ? map_find(places, (uint64_t)id << 1 | is_job)
                                                : NULL;
            struct endpoint_change *change = place ? &changes->items[place->number - 1] : NULL;
            if (change && change->count[side] > 0) {
                change->each[side] += (double)item.weight / (double)change->count[side];
                change->variance[side] += item.variance / pow((double)change->count[side], 2);
            }
        }
    }
}

static double cost_of(const struct endpoint_change *change)
{
    return endpoint_change_is_known(change) ? fabs(change->each[1] - change->each[0]) * (double)change->count[1] : -1;
}

static int compare_changes(const void *left, const void *right)
{
    const struct endpoint_change *a = left, *b = right;
    return COMPARE(endpoint_change_is_noise(a), endpoint_change_is_noise(b)) ?: COMPARE(cost_of(b), cost_of(a)) ?: strcmp(a->name, b->name);
}

int endpoint_changes_find(struct endpoint_changes *changes, const struct profile *const profiles[2], enum metric metric,
                          struct intern *strings)
{
    struct map places = {0};
    int error = 0;
    for (int side = 0; side < 2 && error == 0; side++) {
        error = add_side(changes, &places, profiles[side], side, strings);
        if (error == 0)
            weigh_side(changes, &places, profiles[side], side, metric, strings);
    }
    vec_sort(changes, compare_changes);
    map_release(&places);
    return error;
}
