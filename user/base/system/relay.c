#include "base/system/relay.h"

#include <semaphore.h>
#include <string.h>

#include "base/system/thread.h"
#include "base/text/strbuf.h"

#define BATCHES 8
#define BATCH_SIZE ((size_t)128 << 10)

struct relay {
    int (*produce)(void *context, struct relay *relay);
    void *context;
    struct strbuf batches[BATCHES]; /* a ring, which an empty one ends */
    sem_t filled, emptied;
    size_t filling;
    _Atomic bool is_cancelled;
    int result;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void hand_over(struct relay *relay)
{
    sem_post(&relay->filled);
    await(&relay->emptied);
    relay->filling = (relay->filling + 1) % BATCHES;
    strbuf_truncate(&relay->batches[relay->filling], 0);
}

int relay_put(struct relay *relay, const void *head, size_t head_size, const void *rest, size_t rest_size)
{
    static const char padding[8];
    struct strbuf *batch = &relay->batches[relay->filling];
    uint64_t before = batch->length, size = roundup(head_size + rest_size, sizeof(padding));
    strbuf_add_bytes(batch, &size, sizeof(size));
    strbuf_add_bytes(batch, head, head_size);
    if (rest_size)
        strbuf_add_bytes(batch, rest, rest_size);
    strbuf_add_bytes(batch, padding, size - head_size - rest_size);
    if (batch->failed) {
        batch->length = before;
        return -ENOMEM;
    }
    if (batch->length >= BATCH_SIZE)
        hand_over(relay);
    return relay->is_cancelled ? -ECANCELED : 0;
}

static void *run(void *context)
{
    struct relay *relay = context;
    relay->result = relay->produce(relay->context, relay);
    if (relay->batches[relay->filling].length)
        hand_over(relay);
    sem_post(&relay->filled);
    return NULL;
}

static int take_all(struct relay *relay, int (*take)(void *context, void *record))
{
    int error = 0;
    for (size_t index = 0;; index = (index + 1) % BATCHES) {
        await(&relay->filled);
        const struct strbuf batch = relay->batches[index];
        if (!batch.length)
            return error;
        for (uint64_t at = 0, size; at < batch.length && error >= 0; at += sizeof(size) + size) {
            memcpy(&size, batch.data + at, sizeof(size));
            error = take(relay->context, batch.data + at + sizeof(size));
        }
        relay->is_cancelled = error < 0;
        sem_post(&relay->emptied);
    }
}

int relay_run(int (*produce)(void *context, struct relay *relay), int (*take)(void *context, void *record),
              void *context)
{
    struct relay relay = {produce, .context = context};
    pthread_t thread;
    sem_init(&relay.filled, 0, 0);
    sem_init(&relay.emptied, 0, BATCHES - 1);
    TRY(thread_start(&thread, "pf2-relay", run, &relay));

    int error = take_all(&relay, take);
    pthread_join(thread, NULL);
    for (size_t i = 0; i < BATCHES; i++)
        strbuf_release(&relay.batches[i]);
    return error < 0 ? error : relay.result;
}
