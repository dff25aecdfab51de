/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the hooks on sockets say of requests. They see that bytes move, and never which. */
#pragma once

#include "abi/waits.h"

#define ROUTE_PART_LIMIT 128

enum socket_step {
    STEP_FIRST_READ, /* of a request, on an accepted socket */
    STEP_READ,
    STEP_FIRST_WRITE, /* of its answer. It has `route` */
    STEP_WRITE,
    STEP_ROUND_TRIP, /* the first read after a write, on a socket that the process opened. It has `peer` */
    STEP_REST,       /* the hooks have used up their budget in this process, and say nothing until `since` */
    STEP_SIGHT, /* a tick has looked at the thread. `socket` is the Rack env that it works on, or 0. It has `route` */
    STEP_JOB_BEGIN, /* the thread may have fetched one. `since` is 1 if a child will run it */
    STEP_JOB_NAME,  /* it has `route` */
    STEP_JOB_END,   /* `since` is 1 if it was surely a job, named or not */
};

enum route_kind {
    ROUTE_NONE,        /* the env has none */
    ROUTE_UNKNOWN,     /* there is no env, and the server is one that may have lost it */
    ROUTE_NO_ACTION,   /* Rails has not come to a controller, or not yet */
    ROUTE_ACTION,      /* the parts are the controller and the action */
    ROUTE_PATTERN,     /* the first part is the pattern, as the application wrote it */
    ROUTE_MULTIPLEXED, /* HTTP/2: reads and writes do not tell its requests apart */
    ROUTE_JOB,         /* the first part is its class */
};

struct route {
    __u8 kind;
    __u8 lengths[2];
    char parts[2][ROUTE_PART_LIMIT];
};

struct socket_record {
    struct record_header header;
    __u64 socket; /* its inode */
    __u64 thread, thread_object, ractor;
    __u64 fiber; /* an execution context if the thread has a fiber scheduler, else 0 */
    __u64 since; /* STEP_ROUND_TRIP: the trip took from this to the record's time, less `lag` */
    __u32 lag;   /* of a read over TCP: for about how many jiffies the bytes had lain there */
    __u32 step;
    union {
        struct route route;
        struct subject peer;
    };
};
