/* Tiles each thread's life with spans, and gives GVL time to the spans in which it was waited or held. */
#include "account/state.h"

static void store_span(struct account *account, struct account_thread *thread, struct span_event span,
                       struct known_stack stack)
{
    stack = stack.is_known ? stack : stacks_unknown(account);
    span.stack = stack.id;
    span.flags = stack.flags;
    store_add_span(account->writer, &span);

    if (span.gvl_held)
        thread->stacks[STACK_OF_HOLD] = stack;
    if (span.gvl_wait)
        thread->stacks[STACK_OF_WAIT] = stack;
}

/* For time on a CPU after which no sample came: the last one that ran the same way, else where the thread last was. */
static struct known_stack stand_in(const struct account_thread *thread, enum running way)
{
    const size_t order[] = {way, way == RUNNING_GC ? RUNNING_HELD : STACK_AT_TICK, STACK_AT_TICK, RUNNING_HELD,
                            RUNNING_FREE};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        if (thread->stacks[order[i]].is_known)
            return thread->stacks[order[i]];
    }
    return (struct known_stack){0};
}

static void close_span(struct account *account, struct account_thread *thread)
{
    struct open_span *open = &thread->open;
    if (!open->event.thread)
        return;
    if (open->borrows == RUNNING_NOT)
        store_span(account, thread, open->event, open->stack);
    else if (vec_push(&thread->borrowing, *open) < 0)
        store_span(account, thread, open->event, stand_in(thread, open->borrows));
    open->event.thread = 0;
}

static enum running way_of(const struct account_thread *thread)
{
    if (!(thread->seen & SEEN_ON_CPU))
        return RUNNING_NOT;
    return thread->state == THREAD_GC ? RUNNING_GC : thread->state == THREAD_RUNNING ? RUNNING_HELD : RUNNING_FREE;
}

/* Makes the open span one of the thread's present state and stack. */
static struct span_event *span_now(struct account *account, struct account_thread *thread)
{
    struct open_span *open = &thread->open;
    enum running borrows = way_of(thread);
    struct known_stack stack = thread->stacks[STACK_AT_TICK];

    if (!open->event.thread || open->event.state != thread->state || open->role != thread->role ||
        open->borrows != borrows || (borrows == RUNNING_NOT && open->stack.id != stack.id)) {
        close_span(account, thread);
        *open = (struct open_span){.borrows = borrows, .role = thread->role, .stack = stack};
        open->event = (struct span_event){threads_use(thread), .state = thread->state, .lock = thread->lock->number,
                                          .start = thread->covered};
    }
    return &open->event;
}

static void pay(struct account_thread *thread, enum gvl_role role, struct span_event *span)
{
    if (role == ROLE_WAITS) {
        span->gvl_wait += thread->owed_wait;
        thread->owed_wait = 0;
    } else if (role == ROLE_HOLDS) {
        span->gvl_held += thread->owed_held;
        span->gvl_blame += thread->owed_blame;
        thread->owed_held = thread->owed_blame = 0;
    }
}

static void extend(struct account *account, struct account_thread *thread, int64_t time, bool is_tick)
{
    if (!thread->is_ticked || time <= thread->covered)
        return;
    struct span_event *span = span_now(account, thread);
    span->duration += time - thread->covered;
    span->ticks += is_tick;
    thread->covered = time;
    pay(thread, thread->role, span);
}

void spans_advance(struct account *account, struct account_process *process, struct account_thread *thread,
                   int64_t time)
{
    gvl_count(process, thread, time);
    extend(account, thread, time, false);
}

/* All waits are counted before any span grows, so that the holder's span takes the blame for them. */
void spans_advance_all(struct account *account, struct account_process *process, int64_t time, bool is_tick)
{
    vec_each(thread, &process->threads)
        gvl_count(process, *thread, time);
    vec_each(thread, &process->threads)
        extend(account, *thread, time, is_tick);
}

void spans_lend(struct account *account, struct account_thread *thread, enum running way, struct known_stack stack)
{
    thread->stacks[way] = stack;
    if (thread->open.borrows == way)
        close_span(account, thread);

    size_t kept = 0;
    vec_each(span, &thread->borrowing) {
        if (span->borrows == way)
            store_span(account, thread, span->event, stack);
        else
            thread->borrowing.items[kept++] = *span;
    }
    thread->borrowing.count = kept;
}

/* Pays what is owed for one role in a span of no duration. */
void spans_settle(struct account *account, struct account_thread *thread, enum gvl_role role, struct known_stack stack)
{
    if (role == ROLE_WAITS ? !thread->owed_wait : !thread->owed_held && !thread->owed_blame)
        return;
    struct span_event span = {threads_use(thread), .state = role == ROLE_WAITS ? THREAD_GVL_WAIT : THREAD_RUNNING,
                              .lock = thread->lock->number, .start = MAX(thread->covered, thread->event.start)};
    pay(thread, role, &span);
    store_span(account, thread, span, stack);
}

void spans_flush(struct account *account, struct account_thread *thread)
{
    close_span(account, thread);
    vec_each(span, &thread->borrowing)
        store_span(account, thread, span->event, stand_in(thread, span->borrows));
    thread->borrowing.count = 0;

    struct known_stack wait = thread->stacks[STACK_OF_WAIT], hold = thread->stacks[STACK_OF_HOLD];
    spans_settle(account, thread, ROLE_WAITS, wait.is_known ? wait : stand_in(thread, RUNNING_FREE));
    spans_settle(account, thread, ROLE_HOLDS, hold.is_known ? hold : stand_in(thread, RUNNING_HELD));
}
