/* Weighs the allocation samples of one process against Ruby's own count of objects. */
#pragma once

#include "abi/records.h"
#include "abi/watch.h"
#include "base/containers/vec.h"
#include "record/account/memory/survivors.h"
#include "store/sqlite/writer.h"

struct held_sample {
    struct sample_event event;
    union sampled_object object;
    uint64_t bytes; /* of that object, outside its slot */
};

struct held_pool {
    VEC(struct held_sample) samples;
    size_t of_spot[WATCH_POOL_ROOM];    /* the latest sample from each spot, from 1 */
    double counted, estimated, squares; /* sums over them; the last of the estimates' squares */
};

/* Zeroed, it is ready for use. */
struct held_allocations {
    struct held_pool pools[WATCH_POOL_ROOM];
    struct survivors survivors;
    uint64_t stored, total; /* in this recording, at the last commit: weights with or without a stack, and objects */
};

/* What the account knows of the process at a commit. */
struct allocation_count {
    uint64_t first, latest; /* Ruby's count of objects where this recording began, and at its last reading */
    size_t ractors;
    bool is_final; /* the process or the recording ends here; a next recording has another `first` */
};

int allocations_take(struct held_allocations *held, const struct sample_event *sample,
                     const struct stack_record *record);

/* Gives the last sample its class and its size. */
int allocations_describe(struct held_allocations *held, struct store_writer *writer,
                         const struct object_record *record);

/* The `labels` of a sample whose objects are of that class. */
int allocations_class(struct store_writer *writer, const char *name, size_t length, uint32_t *labels);

/* Stores what is held. Returns how many objects got no stack, which the caller stores as [unknown]. */
int64_t allocations_flush(struct held_allocations *held, struct store_writer *writer, struct allocation_count count);

void allocations_forget(struct held_allocations *held);
