/*
 * An allocation sample's weight is a guess from how long the watchpoints were off, in which the process may have run
 * faster or slower than when they were on. So samples are held back, and scaled to what Ruby's own counter says of
 * the same stretch.
 */
#include "account/state.h"

#define MOST_HELD 8192
#define FEWEST_TO_SCALE 16

void allocations_flush(struct account *account, struct account_process *process)
{
    struct held_allocations *held = &process->allocations;
    double guessed = 0, factor = 1;
    vec_each(sample, &held->samples)
        guessed += (double)sample->weight;

    /* The counter covers every Ractor, and the watchpoints only the main one. */
    if (held->samples.count >= FEWEST_TO_SCALE && process->locks.count <= 1 && held->to > held->from && guessed > 0)
        factor = MIN(MAX((double)(held->to - held->from) / guessed, 0.25), 4);
    vec_each(sample, &held->samples) {
        sample->weight = (int64_t)((double)sample->weight * factor);
        store_add_sample(account->writer, sample);
    }
    held->samples.count = 0;
    held->from = held->to;
}

int allocations_take(struct account *account, struct account_process *process, const struct sample_event *sample,
                     const struct gc_reading *reading)
{
    struct held_allocations *held = &process->allocations;
    uint64_t watched = reading->allocated - reading->largest;
    bool is_first = !held->to;

    held->to = MAX(held->to, watched);
    TRY(vec_push(&held->samples, *sample));
    if (is_first || held->samples.count == MOST_HELD)
        allocations_flush(account, process);
    return 0;
}
