#include "record/account/requests/request.h"

#include <string.h>

#include "record/account/waits/subject.h"

#define MOST_PEERS 32  /* of one request */
#define MOST_NAMES 500 /* of one process */
#define LONGEST_WAIT (600 * NS_PER_S)

void trips_release(struct trips_vec *trips)
{
    vec_each(peer, trips)
        free((char *)peer->peer.name);
    vec_release(trips);
}

void request_free(struct request *request)
{
    if (request)
        trips_release(&request->trips);
    free(request);
}

int64_t request_lag(const struct socket_record *record)
{
    static struct timespec jiffy;
    if (!jiffy.tv_nsec)
        clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    return record->lag < INT32_MAX ? MIN(record->lag * jiffy.tv_nsec, LONGEST_WAIT) : 0;
}

static bool is_same_peer(const struct resource *one, const struct resource *other)
{
    return one->kind == other->kind && one->number == other->number && strcmp(one->name ?: "", other->name ?: "") == 0;
}

int trips_add(struct trips_vec *trips, struct resource peer, uint32_t count, int64_t wait)
{
    size_t at = 0;
    while (at < trips->count && !is_same_peer(&trips->items[at].peer, &peer) && trips->items[at].peer.kind)
        at++;
    if (at == trips->count) {
        peer = trips->count < MOST_PEERS ? peer : (struct resource){0};
        if (peer.name && !(peer.name = strdup(peer.name)))
            return -ENOMEM;
        if (vec_push(trips, (struct trips){.peer = peer}) < 0) {
            free((char *)peer.name);
            return -ENOMEM;
        }
    }
    trips->items[at].count += count;
    trips->items[at].wait += wait;
    return 0;
}

/* One lag is off by up to a jiffy either way, so one trip may seem to take less than nothing. Their sum is fair. */
int trips_take(struct trips_vec *trips, const struct socket_record *record)
{
    struct strbuf name = {0};
    struct resource peer = subject_describe(&record->peer, &name);
    int64_t wait = (int64_t)MIN(record->header.time - MIN(record->since, record->header.time), (uint64_t)LONGEST_WAIT);
    int result = name.failed ? -ENOMEM : peer.kind ? trips_add(trips, peer, 1, wait - request_lag(record)) : 0;
    strbuf_release(&name);
    return result;
}

void request_store(struct books *books, struct account_process *process, const struct request *request)
{
    struct account_thread *thread = NULL;
    vec_each(other, &process->threads)
        thread = (*other)->event.id == request->interval.thread ? *other : thread;
    thread = thread ?: process_main_thread(books, process, request->heard);
    if (!thread)
        return;

    struct interval_event interval = request->interval;
    struct frame frame = {.name = request->name, .kind = FRAME_LABELS}, *frames = &frame;
    store_intern_stack(books->writer, &frames, 1, &interval.labels);
    interval.thread = thread_use(thread);
    interval.start = MAX(request->came, books->recording.start);
    interval.earlier = interval.start - request->came;
    interval.duration = MAX(request->heard, interval.start) - request->came;
    store_add_interval(books->writer, &interval);
    vec_each(trips, &request->trips)
        store_add_interval(books->writer, &(struct interval_event){
                                              INTERVAL_WAIT, interval.thread, .start = interval.start,
                                              .duration = MIN(MAX(trips->wait, 0), interval.duration),
                                              .parent = interval.id, .count = trips->count, .resource = trips->peer});
}

void request_note_miss(struct books *books, struct account_process *process, const char *text)
{
    process->is_stale |= !process->event.has_missed_requests;
    process->event.has_missed_requests = true;
    process_note(books, process, NOTE_REQUESTS, text);
}

int request_name(struct request *request, struct intern *names, const struct route *route)
{
    static const char *const fixed[] = {[ROUTE_NONE] = ENDPOINT_WITHOUT_ROUTE,
                                        [ROUTE_UNKNOWN] = ENDPOINT_WITHOUT_ENV,
                                        [ROUTE_NO_ACTION] = ENDPOINT_WITHOUT_ACTION};
    struct strbuf label = {0};
    strbuf_add(&label, route->kind == ROUTE_JOB ? "job=" : "endpoint=");
    if (route->kind < ARRAY_SIZE(fixed))
        strbuf_add(&label, fixed[route->kind]);
    else
        strbuf_add_label_value(&label, route->parts[0], MIN(route->lengths[0], ROUTE_PART_LIMIT));
    if (route->kind == ROUTE_ACTION) {
        strbuf_add(&label, "#");
        strbuf_add_label_value(&label, route->parts[1], MIN(route->lengths[1], ROUTE_PART_LIMIT));
    }

    uint32_t id;
    int result = label.failed ? -ENOMEM : 0;
    request->name = route->kind == ROUTE_JOB ? "job=" ENDPOINT_OVER_LIMIT : "endpoint=" ENDPOINT_OVER_LIMIT;
    if (result == 0 && (intern_find(names, label.data, label.length, &id) ||
                        (intern_count(names) < MOST_NAMES && (result = intern_string(names, label.data, &id)) >= 0)))
        request->name = intern_value(names, id);
    strbuf_release(&label);
    return MIN(result, 0);
}
