/* Private to load.c: brings levels and snapshots into a profile. Their `process` and `time` must be the profile's. */
#pragma once

#include "report/load/filter.h"
#include "report/load/identity.h"

/* Zeroed, it is ready for use. */
struct memory_loader {
    int64_t step;            /* see level_step in load.h */
    struct map last_levels;  /* by process: 1 + the index of its last one, or PROFILE_NONE while that is its first */
    struct id_vec snapshots; /* of the recording that is being read: the index of each, or PROFILE_NONE */
    VEC(struct profile_sample) samples; /* of metrics that are levels */
};

/* All that return an int give 0, -ENOMEM or -EBADMSG. A level from before the filter's times holds at their start. */
int memory_loader_add_level(struct memory_loader *loader, struct profile *profile, const struct filter *filter,
                            struct level_event level);

/* `process` may be PROFILE_NONE. */
int memory_loader_add_snapshot(struct memory_loader *loader, struct profile *profile, struct snapshot_event event);
int memory_loader_add_row(struct memory_loader *loader, struct profile *profile, struct heap_row row);

/* For a recording that has levels of its own: drops the first `count` samples, but of live processes that it lacks. */
void memory_loader_replace(struct memory_loader *loader, const struct profile *profile, const struct identities *known,
                           uint32_t recording, size_t count);

/* Hands the samples to the profile. */
int memory_loader_finish(struct memory_loader *loader, struct profile *profile);

void memory_loader_release(struct memory_loader *loader);
