/* Reads the ring buffer. For one thread at a time. */
#pragma once

#include "capture/programs.h"

struct ring;

/* `take` gets each record, at least a header long, and must not keep it. */
int ring_open(const struct programs *programs,
              void (*take)(void *context, const struct record_header *record, size_t size), void *context,
              struct ring **out);

/* Sleeps, and returns whether BPF has asked for a drain: the ring is filling, or a process has come or gone. */
bool ring_wait(const struct ring *ring, int64_t nanoseconds);

/* Ends the wait that is under way, or else the next. */
void ring_interrupt(const struct ring *ring);

void ring_drain(struct ring *ring);
void ring_close(struct ring *ring);
