/* One request or job that is under way: its name, its round trips, and how it is stored. */
#pragma once

#include "base/containers/intern.h"
#include "record/account/process/process.h"

#define REQUEST_MOST_OPEN 32768 /* of one process: workers, requests without an answer, and jobs */

struct trips {
    struct resource peer; /* it owns its name. The last of too many has no kind, and stands for the rest */
    uint32_t count;
    int64_t wait;
};

struct trips_vec {
    VEC_OF(struct trips);
};

struct request {
    int64_t came, heard;
    bool is_answered;
    struct interval_event interval;
    const char *name;
    struct trips_vec trips;
};

/* All that return an int give 0 or -ENOMEM. */
int trips_add(struct trips_vec *trips, struct resource peer, uint32_t count, int64_t wait);
int trips_take(struct trips_vec *trips, const struct socket_record *record);
void trips_release(struct trips_vec *trips);

/* For how long the bytes of a read had lain in the socket. */
int64_t request_lag(const struct socket_record *record);

/* `names` are those of its process, which are capped. */
int request_name(struct request *request, struct intern *names, const struct route *route);

void request_store(struct books *books, struct account_process *process, const struct request *request);

/* It may be NULL. */
void request_free(struct request *request);

/* Says that some of the process's went unseen, so that they have no count. */
void request_note_miss(struct books *books, struct account_process *process, const char *text);
