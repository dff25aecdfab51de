#include "record/account/memory/survivors.h"

#include <math.h>
#include <stdio.h>

#include "base/text/units.h"

#define MOST_KEPT 65536 /* far more than BPF follows, but for those that it has let go since the last collection */
#define NOTABLE 0.05    /* of what is retained */

int survivors_add(struct survivors *survivors, uint32_t serial, const struct followed *object)
{
    if (survivors->followed.count >= MOST_KEPT || map_find(&survivors->followed, serial))
        return 0;
    struct followed *copy = malloc(sizeof(*copy));
    if (!copy || map_put(&survivors->followed, serial, copy) < 0) {
        free(copy);
        return -ENOMEM;
    }
    *copy = *object;
    return 0;
}

int survivors_take(struct survivors *survivors, const struct survivors_record *record)
{
    for (const struct survivor *told = record->survivors;
         told < record->survivors + MIN(record->count, SURVIVORS_A_RECORD); told++) {
        struct followed *object = map_get(&survivors->followed, told->serial);
        if (!object)
            continue;
        object->bytes = told->bytes;
        object->halvings = told->halvings % 32;
        object->is_old = told->is_old;
        object->collection = survivors->collections + 1;
    }
    if (!record->is_last)
        return 0;

    VEC(uint32_t) dead = {0};
    int result = 0;
    survivors->collections++;
    survivors->last_major = record->is_whole ? (int64_t)record->header.time : survivors->last_major;
    map_each(entry, &survivors->followed) {
        const struct followed *object = entry->pointer;
        if (object->collection != survivors->collections && entry->key <= record->last_serial &&
            (record->is_whole || !object->is_old))
            result = result ?: vec_push(&dead, entry->key);
    }
    vec_each(serial, &dead)
        free(map_remove(&survivors->followed, *serial));
    vec_release(&dead);
    return result;
}

void survivors_weigh(struct survivors *survivors, unsigned counter, double scale)
{
    map_each(entry, &survivors->followed) {
        struct followed *object = entry->pointer;
        if (!object->is_weighed && object->counter == counter)
            object->sample.weight = llround((double)object->sample.weight * scale);
        object->is_weighed |= object->counter == counter;
    }
}

/* These notes hold for one recording alone. */
static void note_doubts(struct books *books, const struct account_process *process, const struct survivors *survivors,
                        int64_t time, const double objects[3])
{
    struct strbuf text = {0};
    double unjudged = objects[0], young = objects[1], old = objects[2];
    int64_t since = time - MAX(survivors->last_major, process->born);
    if (!survivors->collections && survivors->followed.count)
        strbuf_add(&text, "No collection ran, so it is not known which objects are retained. Record for longer.");
    if (survivors->collections && unjudged > NOTABLE * (young + old))
        strbuf_printf(&text, "Objects made since its last collection, %s or more, do not count as retained. ",
                      units_count((int64_t)unjudged).text);
    if (old > NOTABLE * young && since > NS_PER_S)
        strbuf_printf(&text, "Old objects count as retained until a major collection, and none ran in the last %s. ",
                      units_time(since).text);
    strbuf_truncate(&text, text.length - (survivors->collections && text.length));
    if (text.length)
        store_put_note(books->writer,
                       &(struct note_event){process->event.id, survivors->collections ? NOTE_UNJUDGED : NOTE_RETAINED,
                                            .text = text.data});
    strbuf_release(&text);
}

int survivors_store(struct books *books, struct account_process *process, const struct survivors *survivors,
                    int64_t time)
{
    double objects[3] = {0}; /* not yet tested, young, old */
    map_each(entry, &survivors->followed) {
        const struct followed *object = entry->pointer;
        struct sample_event sample = object->sample;
        double weight = fmin(ldexp((double)sample.weight, object->halvings), 1e12);
        objects[!object->collection ? 0 : 1 + object->is_old] += weight;
        if (!object->collection)
            continue;
        struct account_thread *main = sample.thread ? NULL : process_main_thread(books, process, time);
        if (!sample.thread && !main)
            return -ENOMEM;
        sample.thread = sample.thread ?: thread_use(main);
        sample.kind = SAMPLE_RETAINED;
        sample.weight = (int64_t)weight;
        store_add_sample(books->writer, &sample);
        sample.kind = SAMPLE_RETAINED_BYTES;
        sample.weight = (int64_t)fmin(weight * object->bytes, 1e15);
        store_add_sample(books->writer, &sample);
    }
    note_doubts(books, process, survivors, time, objects);
    return 0;
}

/* The thread that made an object may be in no later recording. */
void survivors_carry_over(struct books *books, struct survivors *survivors, const struct store_writer *from)
{
    map_each(entry, &survivors->followed) {
        struct sample_event *sample = &((struct followed *)entry->pointer)->sample;
        store_copy_stack(books->writer, from, sample->stack, &sample->stack);
        store_copy_stack(books->writer, from, sample->labels, &sample->labels);
        sample->thread = sample->request = 0;
    }
}

void survivors_release(struct survivors *survivors)
{
    map_each(entry, &survivors->followed)
        free(entry->pointer);
    map_release(&survivors->followed);
}
