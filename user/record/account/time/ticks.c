#include "record/account/time/ticks.h"

#include "record/account/waits/mutex.h"
#include "record/account/waits/subject.h"

#define BLIND_TICKS_TO_TELL 10 /* in a row: a list that changes under one tick is normal */
#define LATEST_TICK (100 * NS_PER_MS)

/* What the tick's lock records said of a thread's address, or of a Ractor's. */
enum {
    TOLD_ROLE = 0x3,
    TOLD_CHOSEN = 0x4, /* the lock is being handed to it */
    TOLD_MEMBER = 0x8,
    TOLD_PARKED = 0x10,
    TOLD_RACTOR = 0x20,
    TOLD_ALL_MEMBERS = 0x40,
};

/* The time from one look at a process to the next. */
struct step {
    struct books *books;
    struct account_process *process;
    int64_t from, to;
    bool is_gap; /* the profiler was held up, so the two looks do not stand for all of it */
    bool is_probed;
};

static int tell(struct tick_state *tick, uint64_t address, uint64_t what)
{
    struct map_entry *entry = map_insert(&tick->told, address);
    if (!entry)
        return -ENOMEM;
    entry->number = (what & TOLD_ROLE ? entry->number & ~(uint64_t)TOLD_ROLE : entry->number) | what;
    return 0;
}

static uint64_t told(const struct tick_state *tick, uint64_t address)
{
    const struct map_entry *entry = address ? map_find(&tick->told, address) : NULL;
    return entry ? entry->number : 0;
}

void ticks_begin(struct tick_state *tick, int64_t time)
{
    map_clear(&tick->told);
    tick->began = time;
}

/* A new thread waits for the GVL before it shows on any task. */
static int take_waiter(struct books *books, struct account_process *process, struct tick_state *tick,
                       const struct lock_record *record, uint64_t address, uint64_t what)
{
    struct gvl_record who = {record->header, address, 0, record->ractor, 0};
    struct account_thread *thread = address ? thread_find_or_add(books, &process->threads, &who) : NULL;
    if (address && !thread)
        return -ENOMEM;
    if (thread)
        thread->last_listed = (int64_t)record->header.time;
    return tell(tick, address, what);
}

static int take_member(struct account_process *process, struct tick_state *tick, uint64_t member)
{
    uint64_t address = member & ~(uint64_t)(MEMBER_IS_PARKED | MEMBER_HAS_MOVED);
    struct account_thread *thread = member & MEMBER_HAS_MOVED ? map_get(&process->threads.by_address, address) : NULL;
    if (thread) {
        thread->parked = (struct known_stack){0};
        thread->mutex = 0;
    }
    return tell(tick, address, TOLD_MEMBER | (member & MEMBER_IS_PARKED ? TOLD_PARKED : 0));
}

int ticks_take_lock(struct books *books, struct account_process *process, struct tick_state *tick,
                    const struct lock_record *record)
{
    struct lock *lock = thread_lock_of(&process->threads, record->ractor);
    if (!lock)
        return -ENOMEM;
    bool is_chosen = record->owner && record->is_handing_over;
    lock->has_changed_hands = lock->owner != record->owner;
    lock->owner = record->owner;
    lock->waiters = record->waiter_count;

    if (record->member_count == LOCK_MAX_THREADS && !record->has_members)
        process_note(books, process, NOTE_WALL, "M:N threads past the first 4,096 of a Ractor have no wall time.");
    TRY(tell(tick, record->ractor, TOLD_RACTOR | (record->has_members ? TOLD_ALL_MEMBERS : 0)));
    for (size_t i = 0; i < record->waiter_count; i++)
        TRY(take_waiter(books, process, tick, record, record->threads[i], ROLE_WAITS));
    for (size_t i = 0; i < record->member_count; i++)
        TRY(take_member(process, tick, record->threads[record->waiter_count + i]));
    return is_chosen ? take_waiter(books, process, tick, record, record->owner, ROLE_HOLDS | TOLD_CHOSEN)
                     : tell(tick, record->owner, ROLE_HOLDS);
}

int ticks_take_task(struct account_process *process, const struct task_record *record)
{
    struct task *task = process_task(process, record->tid, record->totals.began, (int64_t)record->header.time);
    if (!task)
        return -ENOMEM;
    if (task->end || record->state >= TASK_STATES)
        return 0;
    task_read(task, &record->totals);
    task->state = record->state;
    task->has_moved |= !record->keeps_its_stack;
    task->stack.is_known &= record->keeps_its_stack;
    return 0;
}

int ticks_take_stack(struct books *books, struct account_process *process, struct task *task,
                     struct account_thread *thread, const struct stack_record *record)
{
    struct known_stack stack = {.is_known = true};
    bool is_ruby = thread->address != 0;
    if (is_ruby)
        TRY(books_stack(books, process->event.pid, &process->traits, record, &stack));
    thread->has_moved = true;
    thread->mutex = 0;
    thread->parked = task ? (struct known_stack){0} : stack;
    if (task) {
        task->seen = is_ruby ? thread : NULL;
        task->stack = stack;
    }
    return 0;
}

int ticks_take_wait(struct books *books, struct account_process *process, const struct wait_record *record)
{
    struct account_thread *thread = map_get(&process->threads.by_address, record->thread);
    uint32_t resource;
    if (!thread)
        return 0;
    TRY(subject_intern(books, &record->subject, &resource));
    thread->mutex = record->mutex;
    thread->mutex_owner = record->owner;
    thread->parked.resource = thread->parked.is_known ? resource : 0;
    if (thread->task && thread->task->seen == thread)
        thread->task->stack.resource = resource;
    for (size_t i = 0; thread->is_mn && i < process->tasks.count; i++) {
        if (process->tasks.items[i]->seen == thread)
            process->tasks.items[i]->stack.resource = resource;
    }
    return 0;
}

static struct step step_to(struct books *books, struct account_process *process, int64_t since, int64_t time)
{
    struct step step = {books, process, MAX(process->observed ?: process->tasks.start - books->tick_period, since),
                        .to = time};
    step.to = MAX(step.to, step.from);
    step.is_gap = step.to - step.from > MAX(3 * books->tick_period, books->tick_period + LATEST_TICK);
    return step;
}

static int64_t half_of(const struct step *step, bool has_moved)
{
    return (step->is_gap && has_moved ? step->books->tick_period : step->to - step->from) / 2;
}

/* By how much a birth or an end may be off that is known only to lie within the step. */
static int64_t doubt_of(const struct step *step)
{
    return (step->to - step->from) / (step->is_gap ? 1 : 2);
}

static bool is_alike(const struct observation *one, const struct observation *other)
{
    return one->thread == other->thread && one->stack.id == other->stack.id && one->stack.flags == other->stack.flags &&
           one->kind == other->kind && one->state == other->state && one->holds_gvl == other->holds_gvl &&
           one->waiters == other->waiters && one->is_probed == other->is_probed && one->request == other->request &&
           one->stack.resource == other->stack.resource && one->holder.thread == other->holder.thread &&
           one->holder.stack.id == other->holder.stack.id && one->holder.stack.resource == other->holder.stack.resource;
}

/* Time in which a thread has not moved is not a matter of chance, and so is kept apart, with a count of 0. */
static int stay(struct observation_vec *observations, struct life *life, int64_t time)
{
    if (!life->open)
        return 0;
    struct observation *open = &observations->items[life->open - 1];
    if (!open->count) {
        open->weight += time;
        return 0;
    }
    struct observation more = *open;
    more.count = 0;
    more.weight = time;
    TRY(vec_push(observations, more));
    life->open = observations->count;
    return 0;
}

/* `found` may be NULL. `unseen` is the time off the CPU, should the step be a gap; `thread` is who gets that. */
static int advance(const struct step *step, struct life *life, struct observation *found, bool has_moved,
                   int64_t unseen, struct account_thread *thread)
{
    struct observation_vec *observations = &step->process->observations;
    int64_t half = half_of(step, has_moved);
    size_t before = life->open;
    if (before)
        observations->items[before - 1].weight += half;

    unseen -= (before ? half : 0) + (found ? half : 0);
    if (step->is_gap && has_moved && unseen > step->books->tick_period) {
        TRY(vec_push(observations,
                     (struct observation){thread, NULL, life, books_placeholder(step->books, "[unknown]"), step->to,
                                          unseen, .kind = TIME_BLOCKED, .state = THREAD_UNKNOWN}));
        before = 0;
    }
    bool is_same = found && before && !life->sampled && is_alike(found, &observations->items[before - 1]);
    if (is_same && !has_moved) {
        TRY(stay(observations, life, half));
    } else if (is_same && observations->items[before - 1].count) {
        observations->items[before - 1].weight += half;
        observations->items[before - 1].count++;
    } else if (found) {
        found->life = life;
        found->weight = half;
        TRY(vec_push(observations, *found));
        life->open = observations->count;
    } else {
        life->open = 0;
    }
    life->observed = MAX(life->observed, step->to);
    life->sampled = 0;
    return 0;
}

static struct observation observe(const struct step *step, struct account_thread *thread, enum task_state state,
                                  struct known_stack stack)
{
    static const uint8_t states[TASK_STATES] = {[TASK_QUEUED] = THREAD_RUN_QUEUE,
                                                [TASK_THROTTLED] = THREAD_THROTTLED,
                                                [TASK_BLOCKED] = THREAD_BLOCKED,
                                                [TASK_STOPPED] = THREAD_STOPPED};
    return (struct observation){thread,
                                .stack = stack,
                                .time = step->to,
                                .request = thread ? thread->request : 0,
                                .count = 1,
                                .kind = state < TASK_BLOCKED ? TIME_QUEUED : TIME_BLOCKED,
                                .state = states[state],
                                .is_probed = step->is_probed};
}

static void add_role(struct observation *found, enum gvl_role role)
{
    if (role == ROLE_WAITS) {
        found->state = THREAD_GVL_WAIT;
        found->thread->gvl.wait_stack = found->stack;
    } else if (role == ROLE_HOLDS) {
        found->holds_gvl = true;
        found->waiters = found->state == THREAD_STOPPED ? 0 : found->thread->lock->waiters;
        found->thread->gvl.hold_stack = found->stack;
        found->thread->lock->last_seen_holder = found->thread;
    }
}

/* A thread began or ended on the task at some time in the step. Half a period of doubt has been counted for that. */
static void add_doubt(const struct step *step, struct task *task)
{
    int64_t more = MAX(doubt_of(step) - step->books->tick_period / 2, 0);
    bool has_changed = task->earlier != task->thread && task->was_vacant;
    if (has_changed && task->earlier)
        task->earlier->doubt += more;
    if (has_changed && task->thread)
        task->thread->doubt += more;
    task->earlier = task->thread;
}

static int advance_task(const struct step *step, struct task *task, struct observation *found)
{
    const struct task_totals *now = &task->totals, *then = &task->at_last_tick;
    int64_t ready =
        (int64_t)((double)(now->cpu - then->cpu) * step->books->steal) + (int64_t)(now->queued - then->queued);
    int64_t lived = (task->end ?: step->to) - MAX(step->from, task->life.birth);
    bool has_blocked = now->blocks != then->blocks || task->life.open;

    if (task->life.birth)
        TRY(advance(step, &task->life, found, task->has_moved || task->end, has_blocked ? lived - ready : 0,
                    task->thread));
    if (task->end) {
        task->life.observed = task->life.birth ? MAX(task->end, task->life.settled) : 0;
        task->life.is_over = true;
    }
    add_doubt(step, task);
    task->at_last_tick = task->totals;
    task->has_moved = false;
    return 0;
}

/* An M:N thread has no task to tell when it begins and ends. That is taken to be midway between two ticks. */
static int advance_mn_thread(const struct step *step, struct account_thread *thread, struct observation *found)
{
    struct life *life = &thread->life;
    if (!life->birth) {
        int64_t midway = step->process->observed ? step->to - half_of(step, true) : 0;
        life_begin(life,
                   MAX(MIN(midway, thread->event.start), MAX(step->process->event.start, step->process->tasks.start)));
        thread->doubt += midway ? doubt_of(step) : 0;
    }
    int64_t unseen = step->to - MAX(step->from, life->birth) - life->sampled;
    TRY(advance(step, life, found, thread->has_moved || life->sampled || thread->event.end, unseen, thread));
    if (thread->event.end) {
        life->observed = MAX(thread->event.end, life->settled);
        life->is_over = true;
    }
    return 0;
}

static int rest(struct account_process *process, struct life *life, int64_t until)
{
    if (!life->birth || life->is_over || until <= life->observed)
        return 0;
    TRY(stay(&process->observations, life, until - life->observed));
    life->observed = until;
    return 0;
}

int ticks_rest(struct account_process *process, int64_t until)
{
    if (!process->observed || until <= process->observed)
        return 0;
    vec_each(task, &process->tasks)
        TRY(rest(process, &(*task)->life, MIN((*task)->end ?: until, until)));
    vec_each(thread, &process->threads)
        TRY(rest(process, &(*thread)->life, until));
    process->observed = until;
    process->is_at_rest = true;
    return 0;
}

/* A thread with no task of its own has ended when its Ractor no longer lists it, or no lock and no probe tells of it.
 */
static void end_if_gone(const struct step *step, const struct tick_state *tick, struct account_thread *thread)
{
    if (thread->task || !thread->address || thread->has_moved || told(tick, thread->address) ||
        thread->event.start >= tick->began)
        return;
    uint64_t ractor = told(tick, thread->lock->ractor);
    int64_t last_heard = MAX(MAX(thread->event.start, thread->last_listed), thread->gvl.exact_event);
    int64_t patience =
        thread->object ? NS_PER_S : MAX(3 * step->books->tick_period, LATEST_TICK); /* for its task to show it */

    if (thread->is_mn && (!ractor || (ractor & TOLD_ALL_MEMBERS))) {
        thread_end(&step->process->threads, thread, step->to - half_of(step, true));
        thread->doubt += doubt_of(step);
    } else if (!thread->is_mn && !thread->gvl.exact_role && step->to - last_heard > patience) {
        thread_end(&step->process->threads, thread, last_heard);
    }
}

static enum gvl_role role_of(const struct tick_state *tick, const struct account_thread *thread,
                             const struct task *task)
{
    uint64_t what = told(tick, thread->address);
    bool has_long_run =
        task && task->state == TASK_ON_CPU && task->totals.blocks == task->at_last_tick.blocks && !task->life.open;
    return (what & TOLD_CHOSEN) && !has_long_run ? ROLE_WAITS : (enum gvl_role)(what & TOLD_ROLE);
}

static int add_loose(const struct step *step, struct observation observation, enum gvl_role role)
{
    observation.weight = 2 * half_of(step, true);
    add_role(&observation, role);
    return vec_push(&step->process->observations, observation);
}

/* A waiter that is waking, or whose task is not known yet, has no stack to find. */
static int add_unseen_wait(const struct step *step, struct account_thread *thread, bool has_life)
{
    struct observation wait = observe(step, thread, TASK_BLOCKED, (struct known_stack){.is_known = true});
    wait.is_gvl_only = has_life;
    if (has_life)
        wait.stack = books_placeholder(step->books, "[unknown]");
    struct known_stack last = thread->gvl.wait_stack;
    int result = add_loose(step, wait, ROLE_WAITS);
    thread->gvl.wait_stack = last;
    return result;
}

/* The moments in which the lock passes from hand to hand are blamed on its last holder. */
static int blame_hand_overs(const struct step *step, const struct tick_state *tick)
{
    map_each(entry, &step->process->threads.locks) {
        struct lock *lock = entry->pointer;
        struct account_thread *holder = lock->last_seen_holder;
        bool is_chosen = told(tick, lock->owner) & TOLD_CHOSEN;
        if (!holder || !told(tick, lock->ractor) || !(is_chosen || (!lock->owner && lock->waiters)))
            continue;
        struct observation blame = observe(step, holder, TASK_BLOCKED, holder->gvl.hold_stack);
        blame.state = THREAD_RUNNING;
        blame.is_gvl_only = true;
        TRY(add_loose(step, blame, ROLE_HOLDS));
        vec_last(&step->process->observations)->waiters += is_chosen;
    }
    return 0;
}

/* Where the tick found a thread. It has no stack of one that is on a CPU. */
static struct known_stack standing_of(const struct tick_state *tick, const struct account_thread *thread,
                                      bool is_stopped, enum task_state *out)
{
    struct task *task = thread->task ?: thread->carrier;
    bool is_parked =
        thread->is_mn && !task && (thread->has_moved || (told(tick, thread->address) & TOLD_PARKED) || !tick->began);
    enum task_state state = task ? task->state : is_stopped ? TASK_STOPPED : is_parked ? TASK_BLOCKED : TASK_ON_CPU;
    struct known_stack stack = is_parked                      ? thread->parked
                               : task && task->seen == thread ? task->stack
                                                              : (struct known_stack){0};
    stack.is_known &= state != TASK_ON_CPU && !thread->event.end;
    *out = state;
    return stack;
}

static void find_holder(const struct step *step, const struct tick_state *tick, struct account_thread *waiter,
                        bool is_stopped)
{
    struct mutex_holder found = {.thread = map_get(&step->process->threads.by_address, waiter->mutex_owner)};
    if (found.thread) {
        enum task_state state;
        found.request = found.thread->request;
        found.stack = standing_of(tick, found.thread, is_stopped, &state);
        found.state = (told(tick, found.thread->address) & TOLD_ROLE) == ROLE_WAITS
                          ? THREAD_GVL_WAIT
                          : observe(step, found.thread, state, found.stack).state;
        found.stack = found.stack.is_known ? found.stack : (struct known_stack){0};
    }
    waiter->holder = mutex_blamed(&step->process->mutexes, waiter->mutex, found);
}

static int observe_thread(const struct step *step, const struct tick_state *tick, struct account_thread *thread,
                          bool is_stopped, struct gvl_sighting_vec *sightings)
{
    struct task *task = thread->task ?: thread->carrier;
    enum task_state state;
    struct known_stack stack = standing_of(tick, thread, is_stopped, &state);
    bool has_stack = stack.is_known;

    /* With no news of the locks, the role of a thread that has not moved still stands. */
    bool has_moved = thread->has_moved || (task && task->has_moved), has_gvl = step->books->recording.has_gvl;
    enum gvl_role role = tick->began ? role_of(tick, thread, task) : has_moved ? ROLE_NONE : thread->gvl.role;
    role = has_gvl && !(state == TASK_STOPPED && role == ROLE_WAITS) && !thread->event.end ? role : ROLE_NONE;
    if (has_gvl && tick->began)
        TRY(vec_push(sightings, (struct gvl_sighting){thread, role, has_moved}));

    struct observation found = observe(step, thread, state, stack);
    has_stack &= tick->began || !has_moved || !has_gvl || !step->process->traits.has_gvl;
    if (has_stack)
        add_role(&found, role);
    found.wants_mutex = found.state == THREAD_BLOCKED && thread->mutex;
    found.holder = found.wants_mutex ? thread->holder : found.holder;
    found.stack.resource = found.state == THREAD_BLOCKED ? found.stack.resource : 0;
    if (role == ROLE_WAITS && state == TASK_ON_CPU)
        TRY(add_unseen_wait(step, thread, thread->task || thread->is_mn));
    if (thread->is_mn && !thread->life.is_over)
        TRY(advance_mn_thread(step, thread, has_stack ? &found : NULL));
    return thread->task && !thread->task->life.is_over ? advance_task(step, thread->task, has_stack ? &found : NULL)
                                                       : 0;
}

static bool has_ruby_thread(const struct task *task)
{
    return task->thread && task->thread->address;
}

static void count_blind_ticks(struct books *books, struct account_process *process, struct tick_state *tick)
{
    tick->blind_ticks = tick->began ? 0 : tick->blind_ticks + 1;
    if (tick->blind_ticks == BLIND_TICKS_TO_TELL && books->recording.has_gvl)
        process_note(books, process, NOTE_GVL,
                     "For a time not every GVL could be read, as with over 256 Ractors or 4,096 waiting threads, so "
                     "waits that began then are missing.");
}

int ticks_end(struct books *books, struct account_process *process, struct tick_state *tick,
              const struct tick_end_record *record, bool is_probed, struct gvl_sighting_vec *sightings)
{
    TRY(ticks_rest(process, (int64_t)record->since));
    struct step step = step_to(books, process, (int64_t)record->since, (int64_t)record->header.time);
    step.is_probed = is_probed;
    sightings->count = 0;
    if (!record->is_whole || !tick->began)
        ticks_begin(tick, 0);
    if (books->recording.has_wall && (tick->began || !record->has_skipped_threads))
        count_blind_ticks(books, process, tick);

    bool is_stopped = true;
    vec_each(item, &process->tasks) {
        struct task *task = *item;
        bool has_stack = task->state != TASK_ON_CPU && task->stack.is_known && !task->end;
        is_stopped &= task->end || task->state == TASK_STOPPED;
        if (has_stack && task->seen && task->seen->is_mn && !task->seen->parked.is_known)
            task->seen->carrier = task;
    }
    vec_each(thread, &process->threads) {
        if ((*thread)->mutex)
            find_holder(&step, tick, *thread, is_stopped);
    }
    vec_each(item, &process->threads) {
        struct account_thread *thread = *item;
        if (!thread->address)
            continue;
        if (tick->began && !record->has_skipped_threads && !thread->event.end)
            end_if_gone(&step, tick, thread);
        TRY(observe_thread(&step, tick, thread, is_stopped, sightings));
        thread->carrier = NULL;
        thread->has_moved = false;
    }

    /* The time of a task with no Ruby thread is shared out like any other's, and is then left out. */
    vec_each(item, &process->tasks) {
        struct task *task = *item;
        struct observation found = observe(&step, NULL, task->state, (struct known_stack){0});
        if (!has_ruby_thread(task) && !task->life.is_over)
            TRY(advance_task(&step, task,
                             task->state != TASK_ON_CPU && task->stack.is_known && !task->end ? &found : NULL));
    }
    if (books->recording.has_gvl)
        TRY(blame_hand_overs(&step, tick));
    process->observed = step.to;
    process->is_at_rest = false;
    tick->began = 0;
    return 0;
}

int ticks_close(struct books *books, struct account_process *process, int64_t time)
{
    if (!process->event.end && process->observed && time - process->observed < books->tick_period)
        TRY(ticks_rest(process, time));
    struct step step = step_to(books, process, 0, time);
    bool is_up_to_date = !process->event.end && process->observed >= time;
    if (process->event.end && !step.is_gap) /* the next tick would have come about then */
        step.from = step.to - books->tick_period;

    vec_each(item, &process->tasks) {
        struct task *task = *item;
        task->has_moved |= !is_up_to_date;
        if (!task->life.is_over && (task->end || !is_up_to_date))
            TRY(advance_task(&step, task, NULL));
    }
    vec_each(item, &process->threads) {
        struct account_thread *thread = *item;
        thread->has_moved |= !is_up_to_date;
        if (thread->is_mn && !thread->life.is_over && (thread->event.end || !is_up_to_date || !thread->life.birth))
            TRY(advance_mn_thread(&step, thread, NULL));
    }
    process->observed = step.to;
    return 0;
}
