/* Private to loading: its state, and the part that takes events with stacks. */
#pragma once

#include "base/log.h"
#include "report/load/filter.h"
#include "report/load/identity.h"
#include "report/load/load.h"
#include "report/load/load_memory.h"
#include "report/load/load_requests.h"
#include "report/load/load_stacks.h"
#include "report/load/sums/sums.h"
#include "report/load/top_levels.h"
#include "store/sqlite/reader.h"

struct loader {
    struct profile *profile;
    struct filter filter;
    struct load_plan plan;
    struct sums sums;
    struct stack_loader stacks;
    struct request_loader requests;
    struct memory_loader memory;
    struct top_levels top_levels;
    struct identities known;
    struct intern note_keys;
    struct intern resource_keys;
    VEC(struct gap_event) covered;
    int64_t all_weights; /* if this does not overflow, no sum does */

    /* Of the recording that is being read. A process or thread that the filter drops has no entry. */
    const struct store_info *info;
    struct source_recording source;
    bool has_news, has_repeats; /* processes of which it tells something new, and nothing new */
    struct map processes, threads;
    struct id_vec resource_numbers; /* 1 + the index of each among all */
};

static inline uint32_t index_of(const struct map *ids, uint32_t id)
{
    const struct map_entry *entry = map_find(ids, id);
    return entry ? entry->number : PROFILE_NONE;
}

static inline int count_weight(struct loader *loader, int64_t weight)
{
    loader->all_weights += MAX(weight, 0);
    if (loader->all_weights < INT64_MAX / 2)
        return 0;
    log_error("%s is damaged: its weights add up to more than a century", loader->info->name);
    return -ERANGE;
}

/* The time from which the recording is the first to tell of a process. */
static inline int64_t new_from(const struct loader *loader, uint32_t process, int matter)
{
    return loader->known.processes.items[process].new_from[matter];
}

/* For a struct store_visitor, whose context is the loader. */
int load_resource(void *context, const struct resource *given);
int load_interval(void *context, const struct interval_event *given);
int load_sample(void *context, const struct sample_event *given);
int load_span(void *context, const struct span_event *given);
int load_gc(void *context, const struct gc_event *given);
