#include "report/ranking/labels.h"

#include <string.h>

static int compare_rows(const void *left, const void *right)
{
    const struct label_row *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->value ?: "", b->value ?: "");
}

/* Equal values have one address. */
static int add(struct label_table *table, struct map *places, const char *value, const struct weighted *item)
{
    struct map_entry *place = map_insert(places, (uintptr_t)value);
    if (!place || (!place->number && vec_push(table, (struct label_row){.value = value}) < 0))
        return -ENOMEM;
    place->number = place->number ?: table->count;
    table->items[place->number - 1].weight += item->weight;
    table->items[place->number - 1].variance += item->variance;
    table->weight += item->weight;
    chance_add(&table->chance, item->variance);
    return 0;
}

int labels_rank(struct label_table *table, const struct profile *profile, enum metric metric, const char *key,
                const bool *threads)
{
    struct map places = {0};
    struct weighted item;
    int error = 0;
    for (size_t cursor = 0; error == 0 && profile_next(profile, metric, &cursor, &item);)
        error = threads[item.thread] ? add(table, &places, profile_label(profile, item.labels, key), &item) : 0;
    map_release(&places);
    vec_sort(table, compare_rows);
    return error;
}
