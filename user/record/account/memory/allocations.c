/*
 * Each sample says how far its pool's counter has moved since the one before, and the samples of a pool share that out
 * by their estimates. Where they fall short of it by more than chance explains, something went unwatched, and the rest
 * gets no stack. Nor does what no sample counts: objects from before the watchpoints, from a break, or of a lost
 * sample.
 */
#include "record/account/memory/allocations.h"

#include <math.h>
#include <string.h>

/* How far the estimates may fall short for slices that were late, apart from chance. */
#define LEEWAY 1.5

/* What has no sample at a commit may be counted by the next one: this many objects, and a part of the latest. */
#define PENDING_OBJECTS 100000
#define PENDING_DIVISOR 4

static double objects_of(const struct held_pool *pool, struct allocation_count count)
{
    /* The counters cover every Ractor, and the watchpoints only the main one. */
    double most = count.ractors > 1 ? pool->estimated : LEEWAY * pool->estimated + 3 * sqrt(pool->squares);
    return MIN(pool->counted, most);
}

/* A large buffer that was seen as it was allocated has a sample of its own. */
static void store_sample(struct store_writer *writer, const struct held_sample *held)
{
    struct sample_event sample = held->event;
    uint64_t buffer = held->bytes >= LARGE_BUFFER && held->object.are_mallocs_watched ? 0 : held->bytes;
    store_add_sample(writer, &sample);
    sample.kind = SAMPLE_ALLOC_BYTES;
    sample.weight = (int64_t)fmin((double)sample.weight * (double)(held->object.slot_size + buffer), 1e15);
    store_add_sample(writer, &sample);
}

static void store_pool(struct held_allocations *held, struct held_pool *pool, struct store_writer *writer,
                       uint64_t objects)
{
    double estimated = 0;
    uint64_t given = 0;
    if (pool->samples.count)
        survivors_weigh(&held->survivors, pool - held->pools, (double)objects / pool->estimated);
    vec_each(item, &pool->samples) {
        struct sample_event *sample = &item->event;
        estimated += (double)sample->weight;
        uint64_t due = MIN((uint64_t)((double)objects * (estimated / pool->estimated)), objects);
        sample->weight = (int64_t)(due - given);
        given = due;
        if (sample->weight)
            store_sample(writer, item);
    }
    held->stored += given;
    pool->samples.count = 0;
    memset(pool->of_spot, 0, sizeof(pool->of_spot));
    pool->counted = pool->estimated = pool->squares = 0;
}

int64_t allocations_flush(struct held_allocations *held, struct store_writer *writer, struct allocation_count count)
{
    uint64_t total = MAX(count.latest, count.first) - count.first;
    double room = (double)(total - MIN(held->stored, total)), wanted = 0;
    for (size_t i = 0; i < ARRAY_SIZE(held->pools); i++)
        wanted += objects_of(&held->pools[i], count);

    /* The first samples of a recording also count the last objects of the one before. */
    double fit = wanted > room ? room / wanted : 1;
    for (size_t i = 0; i < ARRAY_SIZE(held->pools); i++)
        store_pool(held, &held->pools[i], writer, (uint64_t)(objects_of(&held->pools[i], count) * fit));

    uint64_t pending = count.is_final ? 0 : PENDING_OBJECTS + (total - MIN(held->total, total)) / PENDING_DIVISOR;
    uint64_t unknown = total - MIN(held->stored + pending, total);
    held->stored = count.is_final ? 0 : held->stored + unknown;
    held->total = count.is_final ? 0 : total;
    return (int64_t)unknown;
}

int allocations_take(struct held_allocations *held, const struct sample_event *sample,
                     const struct stack_record *record)
{
    union allocation_value value = {.word = record->value};
    union sampled_object object = {.word = record->object};
    struct held_pool *pool = &held->pools[value.counter];
    double estimate = (double)MAX((uint64_t)value.estimate, 1);

    /* A spot that a loop comes back to tells nothing new. As one sample, it does not make the figures seem surer. */
    size_t *number = &pool->of_spot[value.spot];
    if (!value.is_repeat || !*number || pool->samples.items[*number - 1].event.stack != sample->stack ||
        pool->samples.items[*number - 1].event.thread != sample->thread) {
        TRY(vec_push(&pool->samples, (struct held_sample){*sample, .object = object}));
        vec_last(&pool->samples)->event.weight = 0;
        *number = pool->samples.count;
    }
    int64_t *weight = &pool->samples.items[*number - 1].event.weight;
    pool->squares += estimate * (estimate + 2 * (double)*weight);
    *weight += (int64_t)estimate;
    pool->counted += (double)value.counted;
    pool->estimated += estimate;

    struct followed followed = {*sample, .counter = value.counter};
    followed.sample.weight = (int64_t)estimate;
    return object.is_followed ? survivors_add(&held->survivors, object.serial, &followed) : 0;
}

int allocations_class(struct store_writer *writer, const char *name, size_t length, uint32_t *labels)
{
    struct strbuf label = {0};
    strbuf_add(&label, "class=");
    strbuf_add_label_value(&label, name, length);
    struct frame frame = {.name = label.data, .kind = FRAME_LABELS}, *frames = &frame;
    int result = label.failed ? -ENOMEM : 0;
    if (result == 0)
        store_intern_stack(writer, &frames, 1, labels);
    strbuf_release(&label);
    return result;
}

int allocations_describe(struct held_allocations *held, struct store_writer *writer, const struct object_record *record)
{
    const char *name = record->name_length ? record->name : record->is_hidden ? "[internal]" : "[anonymous]";
    uint32_t labels;
    TRY(allocations_class(writer, name, MIN((size_t)record->name_length, CLASS_NAME_LIMIT) ?: strlen(name), &labels));
    for (struct held_pool *pool = held->pools; pool < held->pools + ARRAY_SIZE(held->pools); pool++) {
        if (pool->samples.count && vec_last(&pool->samples)->object.serial == record->serial) {
            vec_last(&pool->samples)->event.labels = labels;
            vec_last(&pool->samples)->bytes = record->bytes;
        }
    }
    struct followed *followed = map_get(&held->survivors.followed, record->serial);
    if (followed)
        followed->sample.labels = labels;
    return 0;
}

void allocations_forget(struct held_allocations *held)
{
    for (size_t i = 0; i < ARRAY_SIZE(held->pools); i++)
        vec_release(&held->pools[i].samples);
    survivors_release(&held->survivors);
}
