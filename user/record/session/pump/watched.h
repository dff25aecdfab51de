/* One process that the pump watches, and when to tick it: only if its CPU clock has moved, or it is on a CPU. */
#pragma once

#include "base/clock.h"
#include "record/capture/programs.h"

struct watched {
    uint32_t id;
    pid_t pid;
    uint32_t parent; /* 0 unless it is a fork */
    int64_t forked;
    int64_t born; /* when the pump heard of it */
    clockid_t clock;
    int tick_fd; /* opened at the first tick */
    int64_t cpu, first_cpu;
    int64_t checked;    /* when `cpu` was read */
    int64_t idle_until; /* it had not run, or not existed, until then */
    bool is_idle;       /* it had not run since the check before */
    bool must_tick;
    bool needs_probes; /* at once, however idle it is */
    bool was_offered_probes;
};

/* NULL when out of memory. */
struct watched *watched_new(uint32_t id, pid_t pid, int64_t last_round);
void watched_free(struct watched *process);

/* Reads its CPU clock. */
void watched_check(struct watched *process, int64_t now);

/* Whether it has run, and so needs a tick. The processes of a round share `has_listed`, which begins false. */
bool watched_needs_tick(struct watched *process, const struct programs *programs, bool *has_listed);

/* Up to when it is known not to have run since its last tick. */
int64_t watched_at_rest_until(const struct watched *process);
