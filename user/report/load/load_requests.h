/* Private to load.c: brings a recording's requests into a profile, and says which one a sample or span ran in. */
#pragma once

#include "report/load/load_stacks.h"
#include "report/load/sums/request_sums.h"

struct known_request {
    struct label label;
    int64_t taken;
    uint32_t row, number; /* its index in the profile, and 1 + that for what ran in it; 0 if a filter has dropped it */
};

/* Zeroed, it is ready for use. */
struct request_loader {
    struct request_sums sums;
    bool is_of_sums; /* the recording that is being read */
    VEC(struct known_request) known;
    struct map by_id; /* of the recording that is being read, to 1 + its index above */
};

/* Gives a request without a route the name of its process's application, if that is known. */
int request_loader_name_app(struct stack_loader *stacks, uint32_t process, uint32_t *labels);

void request_loader_begin_recording(struct request_loader *loader, bool is_of_sums);

/* All that return an int give 0 or -ENOMEM. The interval's `thread` and `start` must be the profile's. */
int request_loader_add(struct request_loader *loader, struct profile *profile, const struct interval_event *interval,
                       uint32_t labels, bool is_kept);
int request_loader_add_trips(struct request_loader *loader, struct profile *profile,
                             const struct interval_event *interval, uint32_t wait);

/* Replaces `request`, an id of the recording, with its number in the profile or 0, and adds its endpoint to `labels`.
 */
int request_loader_label(const struct request_loader *loader, struct stack_loader *stacks, int64_t seen,
                         uint32_t *request, uint32_t *labels);

void request_loader_release(struct request_loader *loader);
