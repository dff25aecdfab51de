#include "record/account/time/wall_time.h"

#define BRIEF_TICKS 8
#define FEWEST_TICKS_TO_ABSORB 4
#define QUEUE_RESERVE 4 /* ticks' worth of the run queue that is kept for the next ticks to find */

/* By how many periods chance can leave a life's spans short of it: for a while, and at its end. More is unknown. */
#define PASSING_SHORTFALL 8
#define FINAL_SHORTFALL 3

/* A life since the last commit. */
struct stretch {
    int64_t length;
    int64_t shortfall; /* of the spans before it; negative if they overshoot */
    int64_t queued, blocked;
    bool has_blocked;
    bool is_counted; /* by the kernel */
};

int64_t wall_time_brief(const struct books *books)
{
    return MAX(books->recording.has_wall ? BRIEF_TICKS * books->tick_period : 0,
               MANY_SAMPLES * books->recording.period);
}

static int64_t with_steal(const struct books *books, int64_t cpu)
{
    return (int64_t)((double)cpu * books->steal);
}

/* Without a task's totals, the observations are all that is known. */
static struct stretch stretch_of(const struct books *books, const struct life *life, const struct task *task)
{
    const struct portion *seen = life->portions;
    struct stretch stretch = {life->observed - life->settled, life->settled - life->cursor,  seen[TIME_QUEUED].weight,
                              seen[TIME_BLOCKED].weight,      seen[TIME_BLOCKED].weight > 0, task && task->has_totals};
    if (!stretch.is_counted)
        return stretch;

    const struct task_totals *now = &task->at_last_tick, *then = &task->at_last_commit;
    int64_t cpu = (int64_t)(now->cpu - MIN(then->cpu, now->cpu));
    if (now->queued) /* else the kernel does not count it */
        stretch.queued = MIN((int64_t)(now->queued - MIN(then->queued, now->queued)), stretch.length);
    stretch.has_blocked |= now->blocks != then->blocks || task->was_at_rest || task->state >= TASK_BLOCKED;
    stretch.blocked = stretch.has_blocked ? MAX(stretch.length - with_steal(books, cpu) - stretch.queued, 0) : 0;
    return stretch;
}

/*
 * Few ticks on the run queue keep their own weight, since the kernel's count also has waits that no tick can see. But a
 * tick competes for the same CPUs, and so finds more of it than there is. They never get more than the count for long.
 */
static int64_t share_of_queue(const struct books *books, int64_t weight, int64_t total, int64_t owed)
{
    return share_of_few(weight, total, MIN(owed, 0), books->tick_period);
}

static void choose(const struct books *books, struct life *life, struct pool *pool, bool is_pooled, bool is_final)
{
    bool is_brief = life->observed - life->birth < wall_time_brief(books);
    life->is_due = life->birth && (!is_brief || life->is_over || is_final);
    life->pool = is_pooled || is_brief ? pool : NULL;
    for (int kind = 0; kind < TIME_KINDS; kind++)
        life->portions[kind] = (struct portion){0};
    life->unseen_queue = (struct portion){0};
}

void wall_time_gather(struct books *books, struct account_process *process, struct pool *pool, bool is_pooled,
                      bool is_final)
{
    /* A life that was there before we looked is not brief, however short the recording. */
    vec_each(item, &process->tasks) {
        struct task *task = *item;
        bool is_young = task->life.birth > process->tasks.start && task->tid != process->event.pid;
        choose(books, &task->life, is_young || is_pooled ? pool : NULL, is_pooled, is_final || !is_young);
    }
    vec_each(item, &process->threads) {
        bool is_young = (*item)->life.birth > process->tasks.start;
        choose(books, &(*item)->life, is_young || is_pooled ? pool : NULL, is_pooled, is_final || !is_young);
    }
    vec_each(observation, &process->observations) {
        if (observation->life && observation->kind != TIME_RUNNING)
            observation->life->portions[observation->kind].weight += observation->weight;
    }

    /* What ticks did not see of the run queue lies mostly at the ends of blocks. */
    vec_each(item, &process->tasks) {
        struct life *life = &(*item)->life;
        struct portion *queued = &life->portions[TIME_QUEUED];
        if (!life->is_due || !life->pool)
            continue;
        struct stretch stretch = stretch_of(books, life, *item);
        queued->amount = share_of_queue(books, queued->weight, stretch.queued, pool->queued_owed);
        pool->queued_owed =
            MIN(pool->queued_owed + stretch.queued - queued->amount, QUEUE_RESERVE * books->tick_period);
        pool->blocked.total += stretch.blocked + stretch.queued - queued->amount;
        pool->blocked.weight += life->portions[TIME_BLOCKED].weight;
    }
}

/*
 * Much of the stretch was blocked, and that takes up what chance has added to the rest or taken from it. No tick comes
 * while a process that has just woken waits for a CPU, so the run queue's remainder is taken from blocked time too.
 */
static void divide_idle(const struct books *books, struct life *life, const struct stretch *stretch, int64_t reserve)
{
    struct portion *running = &life->portions[TIME_RUNNING], *queued = &life->portions[TIME_QUEUED],
                   *blocked = &life->portions[TIME_BLOCKED];
    bool is_dense = queued->weight && share_is_dense(stretch->queued, stretch->length, books->tick_period);
    queued->amount = is_dense
                         ? MAX(life->queued_owed, queued->weight / 2)
                         : share_of_queue(books, queued->weight, stretch->queued, life->queued_owed - stretch->queued);
    blocked->amount = MAX(stretch->length + stretch->shortfall - running->amount - queued->amount,
                          MIN(blocked->weight, stretch->blocked) / 4);
    life->queued_owed -= queued->amount;
    life->unseen_queue_goes_to = TIME_BLOCKED;
    if (life->queued_owed >= reserve + books->tick_period)
        life->unseen_queue.amount = life->queued_owed - reserve;
}

/*
 * The stretch was mostly on a CPU or waiting for one, and both are known. Its few blocks get their own weights: to fit
 * them into what is left would lose those that no tick saw, and cut those that one did.
 */
static void divide_busy(const struct books *books, struct life *life, const struct stretch *stretch)
{
    struct portion *running = &life->portions[TIME_RUNNING], *queued = &life->portions[TIME_QUEUED],
                   *blocked = &life->portions[TIME_BLOCKED];
    int64_t waited = queued->weight || running->weight ? MAX(life->queued_owed, 0) : 0;
    if (queued->weight) {
        int64_t room = stretch->length + stretch->shortfall - running->amount - blocked->weight;
        life->queued_owed -= waited;
        queued->amount = waited = stretch->is_counted ? waited : MIN(waited, MAX(room, waited / 2));
    } else {
        life->unseen_queue.amount = waited;
    }
    life->unseen_queue_goes_to = TIME_RUNNING;
    blocked->amount = share_of_few(blocked->weight, stretch->blocked, stretch->is_counted ? stretch->shortfall : 0,
                                   books->tick_period);
    if (running->weight && !stretch->is_counted)
        running->amount = MAX(running->weight, stretch->length + stretch->shortfall - waited - blocked->amount);
    else if (running->weight && !stretch->has_blocked)
        running->amount = MAX(running->weight, stretch->length + MIN(stretch->shortfall, 0) - stretch->queued);
}

/* Returns the time that is left for [unknown]. */
static int64_t divide(const struct books *books, struct life *life, const struct task *task, bool is_last)
{
    struct stretch stretch = stretch_of(books, life, task);
    struct portion *portions = life->portions, *largest = portions;
    life->queued_owed += stretch.queued;
    if (portions[TIME_BLOCKED].weight &&
        (4 * stretch.blocked >= stretch.length || stretch.blocked >= FEWEST_TICKS_TO_ABSORB * books->tick_period))
        divide_idle(books, life, &stretch, life->is_over ? 0 : QUEUE_RESERVE * books->tick_period);
    else
        divide_busy(books, life, &stretch);

    int64_t left = stretch.length + stretch.shortfall;
    left -= life->unseen_queue_goes_to == TIME_RUNNING ? life->unseen_queue.amount : 0;
    for (int kind = 0; kind < TIME_KINDS; kind++) {
        left -= portions[kind].amount;
        largest = portions[kind].amount > largest->amount ? &portions[kind] : largest;
    }
    if (left > (is_last ? FINAL_SHORTFALL : PASSING_SHORTFALL) * MAX(books->tick_period, books->recording.period))
        return left;
    if (is_last && left > 0 && largest->weight)
        largest->amount += left;

    /* The kernel counts a wait for a CPU when it ends, and so whole if it began before we looked. */
    struct portion *queued = portions[TIME_QUEUED].amount ? &portions[TIME_QUEUED] : &life->unseen_queue;
    if (is_last && left < 0 && !stretch.has_blocked)
        queued->amount = MAX(queued->amount + left, 0);
    return 0;
}

static int give_to_life(struct books *books, struct account_process *process, struct life *life, struct task *task,
                        struct account_thread *thread, bool is_final)
{
    struct portion *portions = life->portions;
    if (!life->is_due)
        return 0;
    portions[TIME_RUNNING].amount = with_steal(books, portions[TIME_RUNNING].weight);
    if (life->pool) {
        portions[TIME_QUEUED].amount = portions[TIME_QUEUED].amount ?: portions[TIME_QUEUED].weight;
        portions[TIME_BLOCKED].amount = task ? portion_take(&life->pool->blocked.portion, portions[TIME_BLOCKED].weight)
                                             : portions[TIME_BLOCKED].weight;
        return 0;
    }
    int64_t unknown = divide(books, life, task, is_final || life->is_over);
    if (!unknown)
        return 0;
    return vec_push(&process->observations,
                    (struct observation){thread, NULL, life, books_placeholder(books, "[unknown]"), life->observed,
                                         .kind = TIME_BLOCKED, .state = THREAD_UNKNOWN, .is_due = true,
                                         .duration = unknown});
}

static int64_t weight_of(const struct observation *observation)
{
    return observation->kind == TIME_RUNNING ? observation->cpu : observation->weight;
}

static bool takes_unseen_queue(const struct observation *observation)
{
    return observation->kind == observation->life->unseen_queue_goes_to &&
           (observation->kind == TIME_RUNNING || (observation->state == THREAD_BLOCKED && !observation->holds_gvl));
}

/* It goes to a few of the observations, and not a little to each, which would double the spans. */
static void give_unseen_queue(const struct books *books, struct observation *observation)
{
    struct life *life = observation->life;
    life->unseen_queue_held += portion_take(&life->unseen_queue, weight_of(observation));
    if (life->unseen_queue_held < books->recording.period && life->unseen_queue.weight > 0)
        return;
    observation->queued = life->unseen_queue_held;
    if (observation->kind == TIME_BLOCKED) {
        observation->queued = MIN(observation->queued, observation->duration / 2);
        observation->duration -= observation->queued;
    }
    life->queued_owed -= observation->queued;
    life->unseen_queue_held = 0;
}

int wall_time_give(struct books *books, struct account_process *process, bool is_final)
{
    vec_each(observation, &process->observations) {
        struct life *life = observation->life;
        observation->is_due = !observation->task && (!life || life->is_due || is_final);
        if (observation->is_due && life && observation->kind == TIME_RUNNING)
            life->portions[TIME_RUNNING].weight += observation->cpu;
    }
    vec_each(task, &process->tasks)
        TRY(give_to_life(books, process, &(*task)->life, *task, (*task)->thread, is_final));
    vec_each(thread, &process->threads)
        TRY(give_to_life(books, process, &(*thread)->life, NULL, *thread, is_final));

    vec_each(observation, &process->observations) {
        if (observation->is_due && observation->life && takes_unseen_queue(observation))
            observation->life->unseen_queue.weight += weight_of(observation);
    }
    vec_each(observation, &process->observations) {
        struct life *life = observation->life;
        if (!observation->is_due || observation->is_gvl_only)
            continue;
        observation->duration +=
            life ? portion_take(&life->portions[observation->kind], weight_of(observation)) : weight_of(observation);
        if (life && takes_unseen_queue(observation))
            give_unseen_queue(books, observation);
        if (life && life->pool && observation->thread)
            observation->thread->is_pooled = true;
    }
    return 0;
}

static void store_span(struct books *books, struct account_thread *thread, struct span_event span)
{
    if (!span.duration && !span.gvl_held && !span.gvl_wait && !span.gvl_blame)
        return;
    span.thread = thread_use(thread);
    span.lock = thread->lock->number;
    store_add_span(books->writer, &span);
    if (span.state == THREAD_UNKNOWN)
        store_add_loss(books->writer, LOSS_WALL_NS, span.duration);
}

/* The spans of a life follow one another. Any other lies around the moment at which it was seen. */
static void store_observation(struct books *books, const struct account_process *process,
                              const struct observation *seen)
{
    struct account_thread *thread = seen->thread;
    int64_t length = seen->queued + seen->duration, start = MAX(seen->time - length / 2, process->event.start);
    if (seen->life && !seen->life->pool && seen->life->birth) {
        start = seen->life->cursor;
        seen->life->cursor += length;
    }
    if (!thread || !thread->event.is_ruby || !books->recording.has_wall)
        return;
    if (length && start < thread->event.start && !thread->is_pooled) {
        thread->event.start = start;
        thread->is_stale = true;
    }

    int64_t held = portion_take(&(struct portion){seen->gvl_held, length}, seen->queued);
    struct span_event span = {0, seen->stack.id, seen->stack.flags, THREAD_RUN_QUEUE, 0,
                              0, start,          seen->queued,      .gvl_held = held, .request = seen->request};
    span.seen = seen->request ? MAX(seen->time, books->recording.start + 1) : 0;
    store_span(books, thread, span);
    store_span(books, thread,
               (struct span_event){0, span.stack, span.flags, seen->state, 0, seen->count, start + seen->queued,
                                   seen->duration, seen->gvl_held - held, seen->gvl_wait, seen->gvl_blame,
                                   .resource = seen->state == THREAD_BLOCKED ? seen->stack.resource : 0,
                                   .holder = seen->holder.thread ? thread_use(seen->holder.thread) : 0,
                                   .lock_wait = seen->wants_mutex ? seen->duration : 0, .request = span.request,
                                   .seen = span.seen});
}

static void close_stretch(struct life *life, struct account_thread *thread, bool is_final)
{
    if (!life->is_due)
        return;
    bool is_last = is_final || life->is_over;
    if (thread && is_last && !life->pool)
        thread->doubt += llabs(life->observed - life->cursor);
    if (thread && life->pool)
        thread->is_pooled = true;
    life->settled = life->observed;
    life->cursor = is_last || life->pool ? life->observed : life->cursor;
}

void wall_time_store(struct books *books, struct account_process *process, bool is_final)
{
    struct observation_vec *observations = &process->observations;
    size_t kept = 0;
    for (size_t i = 0; i < observations->count; i++) {
        struct observation seen = observations->items[i];
        bool is_open = seen.life && seen.life->open == i + 1;
        if (seen.is_due) {
            store_observation(books, process, &seen);
            seen.weight = seen.duration = seen.queued = seen.gvl_held = seen.gvl_wait = seen.gvl_blame = 0;
            seen.count = 0;
        }
        if (is_open || !seen.is_due)
            observations->items[kept++] = seen;
        if (is_open)
            seen.life->open = kept;
    }
    observations->count = kept;

    vec_each(item, &process->tasks) {
        struct task *task = *item;
        close_stretch(&task->life, task->thread, is_final);
        if (task->life.is_due) {
            task->at_last_commit = task->at_last_tick;
            task->was_at_rest = task->state >= TASK_BLOCKED;
        }
    }
    vec_each(thread, &process->threads)
        close_stretch(&(*thread)->life, *thread, is_final);
}
