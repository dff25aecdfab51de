#include "report/waits/deadlocks.h"

struct waiter {
    int64_t since;  /* it has waited for the same holder */
    uint32_t visit; /* 1 + the thread from which the search came to it */
};

/* Time that is known without ticks is time in which the thread did not run. */
static void find_waits(const struct profile *profile, const struct profile_span **waits, struct waiter *waiters)
{
    vec_each(span, &profile->spans) {
        const struct profile_span **wait = &waits[span->thread];
        if (!span->duration)
            continue;
        if (*wait && ((*wait)->holder != span->holder || (*wait)->stack != span->stack) &&
            span->state != THREAD_RUN_QUEUE && span->state != THREAD_GVL_WAIT)
            *wait = NULL;
        if (span->ticks || !span->lock_wait || span->holder == PROFILE_NONE || span->holder == span->thread)
            continue;
        waiters[span->thread].since = *wait ? waiters[span->thread].since : span->start;
        *wait = span;
    }
}

static int add_cycle(struct deadlock_vec *deadlocks, const struct waiter *waiters, uint32_t first)
{
    struct deadlock deadlock = {0};
    int64_t start = 0, end = INT64_MAX;
    int error = 0;
    for (uint32_t thread = first; error == 0 && (thread != first || !deadlock.threads.count);) {
        const struct profile_span *wait = deadlocks->waits[thread];
        start = MAX(start, wait->start);
        end = MIN(end, wait->start + wait->duration);
        deadlock.since = MAX(deadlock.since, waiters[thread].since);
        error = vec_push(&deadlock.threads, thread);
        thread = wait->holder;
    }
    if (error == 0 && start < end && (error = vec_push(deadlocks, deadlock)) == 0)
        return 0;
    vec_release(&deadlock.threads);
    return error;
}

int deadlocks_find(struct deadlock_vec *deadlocks, const struct profile *profile)
{
    *deadlocks = (struct deadlock_vec){.waits = calloc(profile->threads.count + 1, sizeof(void *))};
    struct waiter *waiters = calloc(profile->threads.count + 1, sizeof(*waiters));
    int error = waiters && deadlocks->waits ? 0 : -ENOMEM;
    if (error == 0 && !profile->grain)
        find_waits(profile, deadlocks->waits, waiters);
    for (uint32_t from = 0; error == 0 && from < profile->threads.count; from++) {
        uint32_t thread = from;
        for (; deadlocks->waits[thread] && !waiters[thread].visit; thread = deadlocks->waits[thread]->holder)
            waiters[thread].visit = from + 1;
        if (deadlocks->waits[thread] && waiters[thread].visit == from + 1)
            error = add_cycle(deadlocks, waiters, thread);
    }
    free(waiters);
    return error;
}

void deadlocks_release(struct deadlock_vec *deadlocks)
{
    vec_each(deadlock, deadlocks)
        vec_release(&deadlock->threads);
    free(deadlocks->waits);
    vec_release(deadlocks);
}
