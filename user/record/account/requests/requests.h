/*
 * Makes requests of what the hooks on sockets say. A request runs from when its first bytes came to the last write of
 * its answer. It belongs to the *worker* that writes that: a thread, or a fiber under a scheduler.
 *
 * Another thread may have read it, as Puma's reactor does, so a worker's samples cannot wait to hear what they are for.
 * Each worker has an id at all times, which it changes whenever it reads a request or writes an answer. The id under
 * which it begins an answer becomes that request's. The others name nothing.
 */
#pragma once

#include "record/account/requests/jobs.h"
#include "record/account/requests/rack_app.h"

/* Zeroed, it is ready for use. */
struct request_state {
    struct map workers;  /* by the address of a thread or fiber */
    struct map requests; /* by socket */
    struct jobs jobs;
    struct intern names;
    struct rack_app app;
    bool has_routes;
    int64_t rests_until; /* the hooks */
};

/* Both return 0 or -ENOMEM. */
int requests_take(struct books *books, struct account_process *process, struct request_state *state,
                  const struct socket_record *record);

/* Stores those that have ended. With `is_final`, that is each whose answer has begun. */
int requests_store(struct books *books, struct account_process *process, struct request_state *state, int64_t time,
                   bool is_final);

/* Gives the id of the stack's worker, or 0. Learns the application's class, while no request has had a route. */
int requests_take_stack(struct books *books, struct request_state *state, const struct stack_record *record,
                        uint32_t *id);

void requests_release(struct request_state *state);
