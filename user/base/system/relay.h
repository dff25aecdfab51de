/* Runs a producer of records on a thread of its own, and hands them to the caller's thread in order. */
#pragma once

#include <stddef.h>

struct relay;

/* For the producer. Returns -ECANCELED once the taker has failed, or -ENOMEM. */
int relay_put(struct relay *relay, const void *head, size_t head_size, const void *rest, size_t rest_size);

/* A record is aligned for any number. Returns the taker's error, else the producer's, else 0. */
int relay_run(int (*produce)(void *context, struct relay *relay), int (*take)(void *context, void *record),
              void *context);
