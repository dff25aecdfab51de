/*
 * Runs a function in a forked child that can open no file and has limited memory and time, for library code that a
 * hostile input can crash, set running for ever or take over. The child has none of our rights, and of system calls
 * only those that manage its memory and send its reply. The reply is as untrusted as the input.
 */
#pragma once

#include "base/text/strbuf.h"

/* It sees a copy of our private memory, and may take no lock but malloc's. Returns 0 or a negative errno. */
typedef int confined_work(void *context, struct strbuf *reply);

struct confined_budget {
    size_t memory;        /* beyond what we have mapped; it bounds the reply too */
    int64_t cpu;          /* what a run uses is taken off. The kernel counts in whole seconds */
    int files[2];         /* descriptors that it may read with pread, or 0 */
    const char *progress; /* what it does, if it calls confined_progress */
};

/* For `work`: shows on a terminal how far it is. A child that has not called it for a minute is ended. */
void confined_progress(uint64_t done, uint64_t total);

/* Appends to `reply`. Returns what `work` did, -E2BIG if no time is left, -ECHILD if the child died, or fork's errno.
 */
int confined_run(confined_work *work, void *context, struct confined_budget *budget, struct strbuf *reply);
