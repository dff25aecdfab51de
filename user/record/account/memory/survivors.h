/* The sampled objects of one process that BPF follows (bpf/alloc/survivors.h), and what is known of each. */
#pragma once

#include "abi/watch.h"
#include "record/account/process/process.h"

struct followed {
    struct sample_event sample; /* its weight is in objects */
    uint32_t bytes, collection; /* the second is the number of the last that it is known to have survived, or 0 */
    uint8_t counter, halvings;
    bool is_weighed, is_old;
};

/* Zeroed, it is ready for use. */
struct survivors {
    struct map followed;  /* by serial */
    uint32_t collections; /* that have been told whole */
    int64_t last_major;
};

/* All that return an int give 0 or -ENOMEM. */
int survivors_add(struct survivors *survivors, uint32_t serial, const struct followed *object);
int survivors_take(struct survivors *survivors, const struct survivors_record *record);

/* Scales the estimates that have come from one of Ruby's counters since the last call. */
void survivors_weigh(struct survivors *survivors, unsigned counter, double scale);

/* For the end of a recording. */
int survivors_store(struct books *books, struct account_process *process, const struct survivors *survivors,
                    int64_t time);

void survivors_carry_over(struct books *books, struct survivors *survivors, const struct store_writer *from);
void survivors_release(struct survivors *survivors);
