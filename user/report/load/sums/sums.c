#include "report/load/sums/sums.h"

#define MOST_PIECES 4096 /* of one span. More would only make a hostile recording slow */

int64_t share_between(int64_t amount, int64_t from, int64_t to, int64_t whole)
{
    return (int64_t)((__int128)amount * to / whole - (__int128)amount * from / whole);
}

int sums_add_sample(struct sums *sums, struct profile *profile, const struct profile_sample *sample)
{
    if (!profile->grain)
        return vec_push(&profile->samples, *sample);

    uint32_t index, key[] = {sample->thread,
                             sample->stack,
                             sample->labels,
                             sample->request,
                             sample->metric << 8 | sample->flags,
                             stretch_of(profile, sample->time, profile->grain)};
    int is_new = intern_bytes(&sums->samples, key, sizeof(key), &index);
    if (is_new)
        return is_new < 0 ? is_new : vec_push(&profile->samples, *sample);

    struct profile_sample *sum = &profile->samples.items[index];
    sum->time = MIN(sum->time, sample->time);
    sum->weight += sample->weight;
    sum->count = count_add(sum->count, sample->count);
    return 0;
}

/* Reports ask which of a span's weights it has, so sums keep those kinds apart. */
static uint32_t kind_of(const struct profile_span *span)
{
    return span->state << 16 | span->flags << 8 | (span->chance > 0) << 4 | (span->duration > 0) << 3 |
           (span->gvl_held > 0) << 2 | (span->lock_blame > 0) << 1 | (span->fiber_wait > 0);
}

static int add_piece(struct sums *sums, struct profile *profile, const struct profile_span *span, uint32_t kind)
{
    uint32_t index, key[] = {span->thread,  span->stack, span->labels,
                             span->request, span->lock,  span->resource,
                             span->holder,  kind,        stretch_of(profile, span->start, profile->grain)};
    int is_new = intern_bytes(&sums->spans, key, sizeof(key), &index);
    if (is_new)
        return is_new < 0 ? is_new : vec_push(&profile->spans, *span);

    struct profile_span *sum = &profile->spans.items[index];
    sum->start = MIN(sum->start, span->start);
    sum->duration += span->duration;
    sum->gvl_held += span->gvl_held;
    sum->gvl_wait += span->gvl_wait;
    sum->gvl_blame += span->gvl_blame;
    sum->lock_wait += span->lock_wait;
    sum->lock_blame += span->lock_blame;
    sum->fiber_wait += span->fiber_wait;
    sum->fibers = MAX(sum->fibers, span->fibers);
    sum->ticks = count_add(sum->ticks, span->ticks);
    sum->chance = sum->chance > 0 ? 1 / (float)MAX(sum->ticks, 1) : 0;
    return 0;
}

static struct profile_span piece_of(const struct profile_span *span, int64_t from, int64_t to)
{
    struct profile_span piece = *span;
    int64_t *weights[] = {&piece.gvl_held,  &piece.gvl_wait,   &piece.gvl_blame,
                          &piece.lock_wait, &piece.lock_blame, &piece.fiber_wait};

    for (size_t i = 0; i < ARRAY_SIZE(weights); i++)
        *weights[i] = share_between(*weights[i], from, to, span->duration);
    piece.ticks = share_between(span->ticks, from, to, span->duration);
    piece.start += from;
    piece.duration = to - from;
    return piece;
}

int sums_add_span(struct sums *sums, struct profile *profile, const struct profile_span *span, bool is_sum)
{
    if (!profile->grain)
        return vec_push(&profile->spans, *span);
    if (is_sum || !span->duration || profile->grain >= GRAIN_WHOLE || span->duration / profile->grain > MOST_PIECES)
        return add_piece(sums, profile, span, kind_of(span));

    for (int64_t from = 0, to; from < span->duration; from = to) {
        to = MIN(from + profile->grain - (profile->unix_start + span->start + from) % profile->grain, span->duration);
        struct profile_span piece = piece_of(span, from, to);
        TRY(add_piece(sums, profile, &piece, kind_of(span)));
    }
    return 0;
}

int sums_add_cycle(struct sums *sums, struct profile *profile, const struct gc_event *cycle)
{
    if (!profile->grain)
        return vec_push(&profile->gc_cycles, *cycle);

    uint32_t index;
    uint64_t key[] = {cycle->process,
                      cycle->thread,
                      cycle->stack,
                      cycle->labels,
                      (uintptr_t)cycle->reason,
                      (uintptr_t)cycle->major_by,
                      (cycle->major > 0) << 1 | (cycle->minor > 0),
                      stretch_of(profile, cycle->start, profile->grain)};
    int is_new = intern_bytes(&sums->cycles, key, sizeof(key), &index);
    if (is_new)
        return is_new < 0 ? is_new : vec_push(&profile->gc_cycles, *cycle);

    struct gc_event *sum = &profile->gc_cycles.items[index];
    sum->start = MIN(sum->start, cycle->start);
    sum->minor = count_add(sum->minor, cycle->minor);
    sum->major = count_add(sum->major, cycle->major);
    sum->compactions = count_add(sum->compactions, cycle->compactions);
    sum->count = count_add(sum->count, cycle->count);
    sum->cpu = figure_add(sum->cpu, cycle->cpu);
    sum->mark = figure_add(sum->mark, cycle->mark);
    sum->sweep = figure_add(sum->sweep, cycle->sweep);
    sum->pause = figure_add(sum->pause, cycle->pause);
    sum->longest_pause = MIN(sum->longest_pause, cycle->longest_pause) < 0
                             ? FIGURE_UNKNOWN
                             : MAX(sum->longest_pause, cycle->longest_pause);
    return 0;
}

void sums_release(struct sums *sums)
{
    intern_release(&sums->samples);
    intern_release(&sums->spans);
    intern_release(&sums->cycles);
}
