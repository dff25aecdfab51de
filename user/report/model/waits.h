/*
 * Names what each span waits for. The recording tells of sockets, pipes, files and locks. The rest shows in the span's
 * state, or in the method at the leaf of its stack: a queue, a condition, a join or a sleep.
 */
#pragma once

#include "report/model/profile.h"

/* Fills the profile's `waits`, and the `wait` of each span and of all round trips. Returns 0 or -ENOMEM. */
int waits_name_spans(struct profile *profile);

/* The service in whose client library a stack ends, or NULL. It has the address of a wait's `service`. */
const char *waits_client_of(const struct profile *profile, uint32_t stack);
