#include "record/account/requests/requests.h"

#define SILENCE NS_PER_S /* after which an answer has ended */
#define FORGETTING (600 * NS_PER_S)

struct worker_state {
    uint32_t id;
    int64_t since, heard;
    uint64_t reading, answering; /* sockets, or 0 */
    struct trips_vec trips;      /* since it got that id */
};

static void free_worker(struct worker_state *worker)
{
    trips_release(&worker->trips);
    free(worker);
}

static void finish(struct books *books, struct account_process *process, struct request_state *state, uint64_t socket)
{
    struct request *request = map_remove(&state->requests, socket);
    if (request && request->is_answered)
        request_store(books, process, request);
    request_free(request);
}

/*
 * Gives `to` what the worker was seen to do under its id, as far as no commit has stored it. Observations are in order
 * of time, but for those that no tick or sample counts: they keep the time of what they continue.
 */
static void hand_on(struct account_process *process, const struct worker_state *worker, uint32_t to)
{
    for (size_t i = process->observations.count; i-- > 0;) {
        struct observation *seen = &process->observations.items[i];
        if (seen->count && seen->time < worker->since - NS_PER_MS)
            return;
        if (seen->request == worker->id)
            seen->request = to;
    }
}

static void renew(struct books *books, struct worker_state *worker, int64_t time)
{
    trips_release(&worker->trips);
    worker->id = ++books->request_count ?: ++books->request_count;
    worker->since = time;
    worker->reading = 0;
}

/* Adds it, while there are fewer than `most`. */
static int find_worker(struct books *books, struct request_state *state, uint64_t key, uint64_t time, size_t most,
                       struct worker_state **out)
{
    struct worker_state *worker = *out = map_get(&state->workers, key);
    if (!worker && key && state->workers.count < most) {
        if (!(worker = calloc(1, sizeof(*worker))) || map_put(&state->workers, key, worker) < 0) {
            free(worker);
            return -ENOMEM;
        }
        renew(books, worker, 0);
    }
    if ((*out = worker))
        worker->heard = (int64_t)time;
    return 0;
}

/* A worker that turns to something else has ended its answer. */
static void leave_answer(struct books *books, struct account_process *process, struct request_state *state,
                         struct worker_state *worker, uint64_t socket)
{
    const struct request *request = map_get(&state->requests, worker->answering);
    if (request && request->is_answered && worker->answering != socket)
        finish(books, process, state, worker->answering);
    worker->answering = worker->answering == socket ? socket : 0;
}

/* `*out` stays NULL if too many are open. */
static int open_request(struct request_state *state, uint64_t socket, int64_t time, struct request **out)
{
    if (state->requests.count >= REQUEST_MOST_OPEN)
        return 0;
    struct request *request = calloc(1, sizeof(*request));
    if (!request || map_put(&state->requests, socket, request) < 0) {
        free(request);
        return -ENOMEM;
    }
    request->came = request->heard = time;
    *out = request;
    return 0;
}

static int take_read(struct books *books, struct account_process *process, struct request_state *state,
                     struct worker_state *worker, const struct socket_record *record)
{
    int64_t time = (int64_t)record->header.time;
    struct request *request = map_get(&state->requests, record->socket);
    if (record->step == STEP_FIRST_READ) {
        finish(books, process, state, record->socket);
        request = NULL;
        int64_t lag = record->lag > 1 ? request_lag(record) : 0; /* one jiffy may be none at all */
        TRY(open_request(state, record->socket, time - lag, &request));
    }
    if (request && !request->is_answered)
        request->heard = time;
    if (request && worker && worker->reading != record->socket) {
        renew(books, worker, time);
        worker->reading = record->socket;
    }
    return 0;
}

static int name(struct request_state *state, struct request *request, const struct route *route)
{
    state->has_routes |= route->kind > ROUTE_UNKNOWN;
    return request_name(request, &state->names, route);
}

static int assign(struct books *books, struct account_process *process, struct request *request,
                  struct worker_state *worker, const struct socket_record *record)
{
    struct gvl_record who = {record->header, record->thread, record->thread_object, record->ractor, 0};
    struct account_thread *thread = thread_find_or_add(books, &process->threads, &who);
    if (!thread)
        return -ENOMEM;
    request->is_answered = true;
    request->interval = (struct interval_event){INTERVAL_REQUEST, thread->event.id, .id = worker->id,
                                                .fiber = record->fiber ? (uint32_t)hash_mix(record->fiber) | 1 : 0};
    worker->answering = record->socket;
    return 0;
}

/* One sight may be of a request that has ended before the thread's stack is taken. Two enclose a stack. */
static int take_sight(struct books *books, struct account_process *process, struct request_state *state,
                      struct worker_state *worker, const struct socket_record *record)
{
    int64_t time = (int64_t)record->header.time;
    struct request *request = map_get(&state->requests, record->socket);
    if (worker->answering != record->socket || !request) {
        finish(books, process, state, worker->answering);
        finish(books, process, state, record->socket);
        renew(books, worker, time);
        worker->answering = record->socket;
        return record->socket ? open_request(state, record->socket, time, &request) : 0;
    }
    request->heard = MAX(time, request->heard);
    return record->route.kind < ROUTE_MULTIPLEXED
               ? name(state, request, &record->route) ?: assign(books, process, request, worker, record)
               : 0;
}

static int take_write(struct books *books, struct account_process *process, struct request_state *state,
                      struct worker_state *worker, const struct socket_record *record)
{
    int64_t time = (int64_t)record->header.time;
    struct request *request = map_get(&state->requests, record->socket);
    if (record->step == STEP_FIRST_WRITE && record->route.kind >= ROUTE_MULTIPLEXED) {
        request_note_miss(books, process,
                          "It serves HTTP/2, whose requests cannot be told apart, and are not counted.");
        request_free(map_remove(&state->requests, record->socket));
        return 0;
    }
    if (!request || (!request->is_answered && (record->step != STEP_FIRST_WRITE || !worker)))
        return 0;
    if (record->step == STEP_FIRST_WRITE)
        TRY(name(state, request, &record->route));

    if (!request->is_answered) {
        int64_t taken =
            MIN(worker->reading == record->socket ? worker->since : MAX(worker->since, request->heard), time);
        TRY(assign(books, process, request, worker, record));
        request->interval.queued = MAX(taken - request->came, 0);
    } else if (worker && worker->answering == record->socket) {
        hand_on(process, worker, request->interval.id);
    }
    request->heard = MAX(time, request->heard);
    if (!worker || worker->answering != record->socket)
        return 0;
    vec_each(trips, &worker->trips)
        TRY(trips_add(&request->trips, trips->peer, trips->count, trips->wait));
    renew(books, worker, time);
    return 0;
}

static void forget_all(struct request_state *state)
{
    map_each(entry, &state->workers)
        free_worker(entry->pointer);
    map_each(entry, &state->requests)
        request_free(entry->pointer);
    jobs_release(&state->jobs);
    map_release(&state->workers);
    map_release(&state->requests);
}

static void note_rest(struct books *books, struct account_process *process, const struct request_state *state)
{
    if (intern_count(&state->names))
        request_note_miss(
            books, process,
            "It uses its sockets so often that watching them cost over 1.5% of its time. The hooks then rested, "
            "so its requests and jobs are only a sample, and have no count.");
}

int requests_take(struct books *books, struct account_process *process, struct request_state *state,
                  const struct socket_record *record)
{
    struct worker_state *worker;
    if (record->step == STEP_REST) {
        state->rests_until = (int64_t)record->since;
        TRY(requests_store(books, process, state, (int64_t)record->header.time, true));
        forget_all(state);
        vec_each(thread, &process->threads)
            (*thread)->request = 0;
        return 0;
    }

    if (record->step >= STEP_JOB_BEGIN ||
        (record->step == STEP_ROUND_TRIP && map_find(&state->jobs.open, record->thread)))
        return jobs_take(books, process, &state->jobs, &state->names, record);

    TRY(find_worker(books, state, record->fiber ?: record->thread, record->header.time, REQUEST_MOST_OPEN, &worker));
    if (worker && record->step < STEP_ROUND_TRIP)
        leave_answer(books, process, state, worker, record->step >= STEP_FIRST_WRITE ? record->socket : 0);
    if (record->step == STEP_ROUND_TRIP)
        TRY(worker ? trips_take(&worker->trips, record) : 0);
    else if (record->step <= STEP_READ)
        TRY(take_read(books, process, state, worker, record));
    else if (record->step <= STEP_WRITE)
        TRY(take_write(books, process, state, worker, record));
    else if (record->step == STEP_SIGHT && worker)
        TRY(take_sight(books, process, state, worker, record));

    struct account_thread *thread = map_get(&process->threads.by_address, record->thread);
    if (thread)
        thread->request = worker && !record->fiber ? worker->id : 0;
    return 0;
}

int requests_store(struct books *books, struct account_process *process, struct request_state *state, int64_t time,
                   bool is_final)
{
    VEC(uint64_t) ended = {0};
    int result = 0;
    map_each(entry, &state->requests) {
        const struct request *request = entry->pointer;
        if (result == 0 &&
            (request->is_answered ? is_final || time - request->heard > SILENCE : time - request->heard > FORGETTING))
            result = vec_push(&ended, entry->key);
    }
    vec_each(socket, &ended)
        finish(books, process, state, *socket);

    ended.count = 0;
    map_each(entry, &state->workers) {
        if (result == 0 && time - ((const struct worker_state *)entry->pointer)->heard >
                               (state->workers.count > REQUEST_MOST_OPEN / 2 ? SILENCE * 10 : FORGETTING))
            result = vec_push(&ended, entry->key);
    }
    vec_each(key, &ended)
        free_worker(map_remove(&state->workers, *key));
    vec_release(&ended);
    result = result ?: jobs_store(books, process, &state->jobs, time, is_final);
    const char *app = state->has_routes ? NULL : rack_app_name(&state->app);
    process->is_stale |= app != process->event.rack_app;
    process->event.rack_app = app;
    if (state->rests_until > process->event.start)
        note_rest(books, process, state);
    return result;
}

int requests_take_stack(struct books *books, struct request_state *state, const struct stack_record *record,
                        uint32_t *id)
{
    /* A thread that has used no socket yet may be at work on an open request. Most room stays for those that have. */
    struct worker_state *worker = map_get(&state->workers, record->ec);
    if (!worker)
        TRY(find_worker(books, state, record->thread, record->header.time,
                        state->requests.count ? REQUEST_MOST_OPEN / 4 : 0, &worker));
    *id = jobs_current(&state->jobs, record) ?: worker ? worker->id : 0;

    if (!state->has_routes && state->workers.count) {
        struct ruby_stack stack;
        ruby_names_resolve(books->names, record, &stack);
        rack_app_see(&state->app, &stack);
    }
    return 0;
}

void requests_release(struct request_state *state)
{
    forget_all(state);
    intern_release(&state->names);
}
