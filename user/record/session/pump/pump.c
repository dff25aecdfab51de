/* While there is no process, the timers are off and the pump all but sleeps. */
#include "record/session/pump/pump.h"

#include <string.h>

#include "base/containers/map.h"
#include "base/log.h"
#include "record/capture/ring.h"
#include "record/capture/tasks.h"
#include "record/session/pump/watched.h"
#include "record/sources/pace.h"
#include "record/sources/table.h"
#include "record/sources/ticker.h"
#include "record/sources/timers.h"

/* BPF has named each frame already, so nothing perishes in the ring, and fewer drains cost less. */
#define DRAIN_PERIOD (250 * NS_PER_MS)
#define IDLE_DRAIN_PERIOD NS_PER_S

/*
 * The recorder commits what it is handed. Each time that it wakes its caches are cold, so it wakes no more often,
 * except at the start, when it has symbols to load.
 */
#define HAND_OVER_PERIOD (900 * NS_PER_MS)

/* Probes take long to set and remove, so a process gets them once it has shown that it stays and works. */
#define PROBE_AFTER_AGE (200 * NS_PER_MS)
#define PROBE_AFTER_CPU (5 * NS_PER_MS)

/* Timers and ticks keep their rhythm from one short process to the next, and so do not begin in step with each. */
#define LINGERING NS_PER_S

/* In a storm of forks and exits, a wakeup for each would be most of our cost, and a part of theirs. */
#define STORM_PERIOD (10 * NS_PER_MS)
#define STORM_RECORDS 4 /* within two such periods */

#define LONGEST_TEARDOWN (100 * NS_PER_MS) /* that the end of a session waits for */

struct request {
    void (*then)(void *context, int64_t time);
    void *context;
    bool is_flush;
};

struct pump {
    struct session_state *state;
    struct worker *inspector, *prober;
    struct ticker_crew *crew;

    pthread_mutex_t *lock; /* for all below */
    pthread_cond_t has_served;
    bool is_running, must_stop;
    int64_t stopped;
    const struct request *inbox; /* it holds one at a time */

    struct ring *ring;
    struct timers timers;
    struct map processes; /* by id */
    VEC(uint32_t) round;  /* those that have yet to be ticked in this one */
    int64_t last_round, next_round, last_seen;
    int64_t drained, handed_over, hand_over_period;
    int64_t lives_since, polls_until;
    unsigned lives; /* forks and exits since then */
    struct pace pace;
    uint32_t generation;          /* of struct tick_call */
    uint64_t counters[COUNTERS];  /* as last passed on */
    uint64_t dropped[LOSS_KINDS]; /* for want of room in the queue, and not yet passed on */
    uint64_t skipped_hooks;       /* as last passed on */
    bool has_unfollowed;
    pid_t followed; /* one that was, at the last look */
    _Atomic bool must_catch_up;
};

static bool has_wall(const struct pump *pump)
{
    return pump->state->options.mode != MODE_CPU;
}

static void count_processes(struct pump *pump)
{
    pump->last_seen = clock_now();
    if (!pump->timers.are_on)
        pump->last_round = pump->last_seen;
    if (!pump->must_stop)
        timers_switch(&pump->timers, true, pump->last_seen);
    pump->state->processes = pump->processes.count;
}

static struct watched *watch(struct pump *pump, uint32_t id, pid_t pid)
{
    struct watched *process = map_get(&pump->processes, id)
                                  ? NULL
                                  : watched_new(id, pid, pump->timers.are_on ? pump->last_round : clock_now());
    if (!process || map_put(&pump->processes, id, process) < 0) {
        watched_free(process);
        return NULL;
    }
    pump->state->processes_seen++;
    count_processes(pump);
    return process;
}

static void tell_of_rest(struct pump *pump, const struct watched *process, int64_t latest)
{
    struct record_header rest = {MESSAGE_AT_REST, process->id, MIN(watched_at_rest_until(process), latest)};
    queue_put(&pump->state->queue, &rest, sizeof(rest));
}

static void unwatch(struct pump *pump, uint32_t id, int64_t time)
{
    struct watched *process = map_remove(&pump->processes, id);
    if (process)
        tell_of_rest(pump, process, time);
    if (process && process->was_offered_probes)
        worker_post(pump->prober, (struct job){JOB_DETACH, .id = id});
    watched_free(process);
    count_processes(pump);
}

static void offer_probes(struct pump *pump, struct watched *process, int64_t now)
{
    const struct session_options *options = &pump->state->options;
    if (process->was_offered_probes || !pump->prober)
        return;
    if (options->probes != PROBES_ALWAYS && !options->alloc && !process->needs_probes) {
        if (process->must_tick && now - process->checked > PROBE_AFTER_CPU)
            watched_check(process, now);
        if ((process->parent && now - process->born < PROBE_AFTER_AGE) ||
            process->cpu - process->first_cpu < PROBE_AFTER_CPU)
            return;
    }
    process->was_offered_probes = true;
    worker_post(pump->prober, (struct job){JOB_ATTACH, process->id, .pid = process->pid, .parent = process->parent,
                                           .forked = process->forked});
}

static void watch_fork(struct pump *pump, const struct fork_record *record)
{
    struct watched *process = watch(pump, record->header.process, (pid_t)record->pid);
    if (!process)
        return;
    process->parent = record->parent;
    process->forked = (int64_t)record->start_time;
    offer_probes(pump, process, process->born);
}

static void drop(struct pump *pump, const struct record_header *record)
{
    if (record->kind != RECORD_FRAME) {
        pump->dropped[sources_queue_loss(record)]++;
    } else { /* BPF believes that we have it. The stacks that need it count as unresolved. */
        const struct frame_record *frame = (const void *)record;
        struct name_table sent = programs_names(pump->state->programs);
        __atomic_store_n(NAME_WORD(sent, frame->key), 0, __ATOMIC_RELAXED);
        __atomic_store_n(NAME_WORD(sent, frame->code_key), 0, __ATOMIC_RELAXED);
    }
}

/* Probes and exits go on reporting while the session stops, and would stretch its figures past its end. */
static bool is_too_late(const struct pump *pump, const struct record_header *record)
{
    return pump->stopped && (int64_t)record->time > pump->stopped && record->kind != RECORD_FRAME &&
           record->kind != RECORD_TORN_DOWN;
}

static void take(void *context, const struct record_header *record, size_t size)
{
    struct pump *pump = context;
    struct session_state *state = pump->state;

    if (is_too_late(pump, record))
        return;
    switch (record->kind) {
    case RECORD_FORK:
        pump->lives++;
        queue_put(&state->queue, record, size);
        watch_fork(pump, (const struct fork_record *)record);
        return;
    case RECORD_EXIT:
        unwatch(pump, record->process, (int64_t)record->time);
        break;
    case RECORD_THREAD_EXIT:
    case RECORD_TORN_DOWN:
        break;
    case RECORD_PROBES_SPENT:
        worker_post(pump->prober,
                    (struct job){JOB_DROP_SET, record->process, .set = ((const struct probes_record *)record)->set});
        break;
    case RECORD_MOVED:
        worker_post(pump->inspector,
                    (struct job){JOB_RECONSIDER, .pid = (pid_t)((const struct task_record *)record)->pid});
        return;
    case RECORD_UNFOLLOWED:
        pump->lives++;
        pump->has_unfollowed = true;
        return;
    default:
        if (!queue_offer(&state->queue, record, size))
            drop(pump, record);
        return;
    }
    queue_put(&state->queue, record, size);
}

static void report_exit(struct pump *pump, uint32_t id, int64_t time)
{
    struct task_record record = {.header = {RECORD_EXIT, id, time}};
    take(pump, &record.header, sizeof(record));
}

/* Records of forks and exits were lost. BPF's map of processes is right all the same. */
static void catch_up(struct pump *pump)
{
    struct listed_vec listed = {0};
    VEC(uint32_t) gone = {0};
    int result = programs_list(pump->state->programs, &listed);
    ring_drain(pump->ring);

    vec_each(process, &listed) {
        struct fork_record record = {{RECORD_FORK, process->id, clock_now()},
                                     .start_time = process->start_time,
                                     .exec_count = process->exec_count,
                                     .pid = process->pid,
                                     .parent = process->parent};
        if (process->parent && !map_find(&pump->processes, process->id))
            take(pump, &record.header, sizeof(record));
    }
    map_each(entry, &pump->processes) {
        const struct watched *watched = entry->pointer;
        bool is_there = programs_has(pump->state->programs, watched->pid, watched->id, NULL);
        if (result == 0 && !is_there && (watched->id % 2 == 0 || clock_now() - watched->born > NS_PER_S))
            result = vec_push(&gone, watched->id);
        queue_put(&pump->state->queue, &(struct record_header){MESSAGE_EXITS_LOST, watched->id, clock_now()},
                  sizeof(struct record_header));
    }
    vec_each(id, &gone)
        report_exit(pump, *id, clock_now());
    queue_hand_over(&pump->state->queue); /* the account looks for tasks in /proc, which must not be much further on */
    pump->has_unfollowed = true;
    vec_release(&gone);
    vec_release(&listed);
}

static void pass_on_losses(struct pump *pump)
{
    struct shared *shared = programs_shared(pump->state->programs);

    if (pump->dropped[LOSS_TICKS]) { /* BPF believes that we know those threads as they are */
        pump->generation++;
        map_each(entry, &pump->processes)
            ((struct watched *)entry->pointer)->must_tick = true;
    }
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint64_t more = __atomic_load_n(&shared->counters[counter], __ATOMIC_RELAXED) - pump->counters[counter];
        pump->counters[counter] += more;
        if (counter != COUNTER_LOST_LIFECYCLE)
            pump->dropped[sources_ring_loss(counter)] += more;
        else if (more)
            pump->must_catch_up = true;
    }
    uint64_t skipped = programs_skipped_hooks(pump->state->programs);
    pump->dropped[LOSS_SOCKET_EVENTS] += pump->processes.count ? skipped - MIN(pump->skipped_hooks, skipped) : 0;
    pump->skipped_hooks = skipped;
    if (atomic_exchange(&pump->must_catch_up, false))
        catch_up(pump);
    for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++) {
        queue_put_loss(&pump->state->queue, kind, pump->dropped[kind]);
        pump->dropped[kind] = 0;
    }
}

static void drain(struct pump *pump)
{
    ring_drain(pump->ring);
    pass_on_losses(pump);
    if (pump->has_unfollowed && !programs_follows_any(pump->state->programs, &pump->followed))
        worker_post(pump->inspector, (struct job){.kind = JOB_CONCLUDE});
    pump->has_unfollowed = false;
    pump->drained = clock_now();
}

/* Queues all that is known up to now. */
static void catch_all(struct pump *pump)
{
    drain(pump);
    map_each(entry, &pump->processes) {
        const struct watched *process = entry->pointer;
        if (process->is_idle && !process->must_tick)
            tell_of_rest(pump, process, INT64_MAX);
    }
}

static void serve(struct pump *pump)
{
    const struct request *request = pump->inbox;
    if (request->is_flush)
        catch_all(pump);
    else
        drain(pump);
    if (request->then && (request->is_flush || !pump->stopped))
        request->then(request->context, pump->stopped ?: clock_now());
    pump->inbox = NULL;
    pthread_cond_broadcast(&pump->has_served);
}

/* A flush has to wait for a round of ticks, and no other request does. */
static void serve_unless_flush(struct pump *pump)
{
    if (pump->inbox && !pump->inbox->is_flush)
        serve(pump);
}

/* Ticks each process that has run. Returns false if this thread has been left behind, and the next is to go on. */
static bool tick_round(struct pump *pump, struct ticker *ticker)
{
    int64_t now = clock_now();
    bool has_listed = !has_wall(pump);
    if (!pump->round.count) {
        map_each(entry, &pump->processes) {
            if (vec_push(&pump->round, entry->key) < 0)
                break;
        }
    }
    while (pump->round.count) {
        serve_unless_flush(pump);
        uint32_t id = pump->round.items[--pump->round.count];
        struct watched *process = map_get(&pump->processes, id);
        if (process && watched_needs_tick(process, pump->state->programs, &has_listed)) {
            struct tick_call call = {process->idle_until, pump->pace.period, .pid = process->pid,
                                     .generation = pump->generation};
            process->must_tick = true;
            enum tick_result result = ticker_tick(ticker, process->tick_fd, call);
            if (result == TICK_LEFT_BEHIND)
                return false;
            if ((process = map_get(&pump->processes, id)))
                process->must_tick = result == TICK_MUST_REPEAT || call.generation != pump->generation;
        }
        if (process)
            offer_probes(pump, process, now);
    }
    pump->last_round = now;
    pump->state->ticks += has_wall(pump);
    return true;
}

static void hand_over(struct pump *pump, int64_t now)
{
    struct record_header clock = {.kind = MESSAGE_CLOCK, .time = now};
    catch_all(pump);
    queue_offer(&pump->state->queue, &clock, sizeof(clock));
    queue_hand_over(&pump->state->queue);
    pump->handed_over = now;
    pump->hand_over_period = MIN(2 * pump->hand_over_period, HAND_OVER_PERIOD);
    if (pump->timers.are_on)
        tasks_set_scheduler_epoch(pump->state->programs);
}

/* Returns whether the ring has to be polled. That lasts a little longer than BPF's holding back its wakeups. */
static bool mind_storm(struct pump *pump, int64_t now)
{
    const struct session_options *options = &pump->state->options;
    uint32_t *is_polling = &programs_shared(pump->state->programs)->is_polling;
    bool needs_each_at_once = options->probes == PROBES_ALWAYS || options->alloc || pump->state->awaits_probes;
    if (pump->lives >= STORM_RECORDS || now - pump->lives_since >= 2 * STORM_PERIOD) {
        __atomic_store_n(is_polling, pump->lives >= STORM_RECORDS && !needs_each_at_once, __ATOMIC_SEQ_CST);
        pump->lives = 0;
        pump->lives_since = now;
    }
    if (*is_polling)
        pump->polls_until = now + 3 * STORM_PERIOD;
    return now < pump->polls_until;
}

/* Returns whether BPF has asked for a drain. */
static bool sleep_until(struct pump *pump, int64_t time)
{
    pthread_mutex_unlock(pump->lock);
    bool is_asked = ring_wait(pump->ring, time);
    pthread_mutex_lock(pump->lock);
    return is_asked;
}

static void run(void *context, struct ticker *ticker)
{
    struct pump *pump = context;
    int64_t vary_by = 0;

    pace_be_prompt();
    for (bool is_asked = false; !pump->must_stop;) {
        /* After a pause the ring is full, and may hold the exits of processes that would else seem idle. */
        int64_t now = clock_now();
        if (is_asked || now - pump->drained >= 2 * DRAIN_PERIOD)
            drain(pump);
        if (!pump->processes.count && now - pump->last_seen > LINGERING)
            timers_switch(&pump->timers, false, now);

        serve_unless_flush(pump);
        bool is_flushing = pump->inbox != NULL, is_round = pump->timers.are_on && now >= pump->next_round;
        if ((is_round || is_flushing) && !tick_round(pump, ticker))
            return;
        if (is_round)
            pump->next_round = now + pace_next(&pump->pace, pump->state, now);
        if (is_round || now >= vary_by)
            vary_by = timers_vary(&pump->timers, clock_now());

        /* A drain rides on a tick where it can. */
        if (is_flushing)
            serve(pump);
        else if (now - pump->handed_over >= pump->hand_over_period)
            hand_over(pump, clock_now());
        else if (now - pump->drained >= DRAIN_PERIOD)
            drain(pump);
        int64_t next = pump->timers.are_on ? MIN(MIN(pump->next_round, vary_by), pump->drained + 2 * DRAIN_PERIOD)
                                           : pump->drained + IDLE_DRAIN_PERIOD;
        bool polls = mind_storm(pump, now);
        next = polls ? MIN(next, now + STORM_PERIOD) : next;
        is_asked = !pump->inbox && !pump->must_stop && sleep_until(pump, next);
        is_asked |= polls;
    }
    drain(pump);
    if (tick_round(pump, ticker))
        pump->stopped = clock_now();
}

int pump_open(struct session_state *state, struct pump **out)
{
    struct pump *pump = *out = calloc(1, sizeof(*pump));
    if (!pump)
        return -ENOMEM;
    pump->state = state;
    pthread_cond_init(&pump->has_served, NULL);
    pace_init(&pump->pace, &state->options);
    state->tick_period = pump->pace.period;
    if (!(pump->crew = ticker_crew_new(state->programs)))
        return -ENOMEM;
    pump->lock = ticker_crew_lock(pump->crew);
    tasks_set_scheduler_epoch(state->programs);

    TRY(timers_open(&pump->timers, state->programs, state->options.period));
    int result = ring_open(state->programs, take, pump, &pump->ring);
    if (result < 0)
        log_error("cannot open the ring buffer: %s", strerror(-result));
    return result;
}

int pump_start(struct pump *pump, struct worker *inspector, struct worker *prober)
{
    pump->inspector = inspector;
    pump->prober = prober;
    pump->drained = pump->handed_over = clock_now();
    pump->hand_over_period = DRAIN_PERIOD;
    TRY(ticker_crew_start(pump->crew, run, pump));
    pump->is_running = true;
    return 0;
}

void pump_add(struct pump *pump, const struct process_message *message)
{
    pthread_mutex_lock(pump->lock);
    if (!pump->timers.are_on)
        tasks_set_scheduler_epoch(pump->state->programs);
    bool needs_probes = sources_single_out(&pump->state->options, message->description.command);
    queue_put(&pump->state->queue, &message->header, sizeof(*message));
    struct watched *process = watch(pump, message->header.process, message->pid);
    if (process && needs_probes)
        pump->state->awaits_probes = process->needs_probes = true;
    pthread_mutex_unlock(pump->lock);
}

void pump_begin(struct pump *pump, uint32_t id)
{
    pthread_mutex_lock(pump->lock);
    struct watched *process = map_get(&pump->processes, id);
    if (process) {
        process->must_tick = true;
        offer_probes(pump, process, process->born);
    }
    pthread_mutex_unlock(pump->lock);
    ring_interrupt(pump->ring);
}

static void ask(struct pump *pump, const struct request *request)
{
    pthread_mutex_lock(pump->lock);
    while (pump->inbox)
        pthread_cond_wait(&pump->has_served, pump->lock);
    pump->inbox = request;
    if (pump->is_running)
        ring_interrupt(pump->ring);
    else
        serve(pump);
    while (pump->inbox == request)
        pthread_cond_wait(&pump->has_served, pump->lock);
    pthread_mutex_unlock(pump->lock);
}

void pump_drain(struct pump *pump, void (*then)(void *context, int64_t time), void *context)
{
    ask(pump, &(struct request){then, context, .is_flush = false});
}

void pump_flush(struct pump *pump, void (*then)(void *context, int64_t time), void *context)
{
    ask(pump, &(struct request){then, context, .is_flush = true});
}

/* BPF has no entry for it any more, so once the ring is drained nothing of it is to come. */
void pump_remove(struct pump *pump, uint32_t id, int64_t time)
{
    pump_drain(pump, NULL, NULL);
    pthread_mutex_lock(pump->lock);
    report_exit(pump, id, time);
    pthread_mutex_unlock(pump->lock);
}

void pump_catch_up(struct pump *pump)
{
    pump->must_catch_up = true;
    pump_drain(pump, NULL, NULL);
}

int pump_renew_timers(struct pump *pump)
{
    const struct session_state *state = pump->state;
    struct timers timers;
    int result = timers_open(&timers, state->programs, state->options.period);
    if (result < 0) {
        timers_close(&timers);
        return result;
    }

    pthread_mutex_lock(pump->lock);
    bool are_on = pump->timers.are_on;
    timers_close(&pump->timers);
    pump->timers = timers;
    timers_switch(&pump->timers, are_on, clock_now());
    pthread_mutex_unlock(pump->lock);
    return 0;
}

/* A session ends with the last exit, and the kernel has yet to say what taking that process down has cost. */
static void await_teardowns(const struct session_state *state)
{
    const int32_t *count = &programs_shared(state->programs)->tearing_down;
    int64_t end = clock_now() + LONGEST_TEARDOWN;
    while (state->has_ended && __atomic_load_n(count, __ATOMIC_RELAXED) > 0 && clock_now() < end)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
}

void pump_stop(struct pump *pump)
{
    if (!pump || !pump->crew)
        return;
    pthread_mutex_lock(pump->lock);
    timers_close(&pump->timers);
    pump->must_stop = true;
    pthread_mutex_unlock(pump->lock);

    if (pump->is_running)
        ring_interrupt(pump->ring);
    ticker_crew_join(pump->crew);
    pthread_mutex_lock(pump->lock);
    pump->is_running = false;
    if (pump->inbox)
        serve(pump);
    pthread_mutex_unlock(pump->lock);
    await_teardowns(pump->state);
}

void pump_free(struct pump *pump)
{
    if (!pump)
        return;
    map_each(entry, &pump->processes)
        watched_free(entry->pointer);
    map_release(&pump->processes);
    vec_release(&pump->round);
    pace_release(&pump->pace);
    ring_close(pump->ring);
    ticker_crew_free(pump->crew);
    free(pump);
}
