/*
 * Counts time waited for the GVL, held, and blamed on its holder: from probes while they run, else from the tick. Each
 * stretch of time is counted one way only, and every wait is blamed on someone as it is counted, so the two sum alike.
 * Either way the time becomes a thread's debt, which spans.c pays to the stacks that the tick sees.
 */
#include "account/state.h"

/* A probe fires just before the change that it tells of. A tick that disagrees for longer has seen what they missed. */
#define PROBE_LAG (20 * NS_PER_MS)

/* The figures are the probes' if sampling gave no more than this part of them, as while the probes were being set. */
#define NEGLIGIBLE_PART 50
#define NEGLIGIBLE_TICKS 3

static void store_interval(struct account *account, struct account_thread *thread, struct gvl_event interval)
{
    if (interval.is_wait && interval.duration > thread->event.gvl_longest_wait) {
        thread->event.gvl_longest_wait = interval.duration;
        thread->is_stale = true;
    }
    if (interval.duration < SHORTEST_INTERVAL)
        return;
    interval.thread = threads_use(thread);
    interval.lock = thread->lock->number;
    store_add_gvl(account->writer, &interval);
}

static struct gvl_event interval_of(const struct account *account, enum gvl_role role, int64_t start, int64_t end)
{
    start = MAX(start, account->recording.start);
    return (struct gvl_event){.is_wait = role == ROLE_WAITS, .start = start, .duration = role ? end - start : 0};
}

static void end_sampled_interval(struct account *account, const struct account_process *process,
                                 struct account_thread *thread)
{
    if (thread->role && !process->is_gvl_probed) {
        struct gvl_event interval = interval_of(account, thread->role, thread->role_since, thread->covered);
        interval.stack = interval.is_wait ? thread->open.stack.id : 0;
        store_interval(account, thread, interval);
    }
    thread->role_since = thread->covered;
}

void gvl_count(struct account_process *process, struct account_thread *thread, int64_t time)
{
    enum gvl_role role = process->is_gvl_probed ? thread->exact_role : thread->role;
    int64_t from = process->is_gvl_probed || thread->counted ? thread->counted : thread->covered;
    if (thread->event.end || time <= from || !(thread->is_ticked || process->is_gvl_probed))
        return;

    thread->counted = time;
    if (role == ROLE_HOLDS) {
        thread->owed_held += time - from;
    } else if (role == ROLE_WAITS) {
        thread->owed_wait += time - from;
        (thread->lock->last_holder ?: thread)->owed_blame += time - from;
        *(process->is_gvl_probed ? &process->probed_wait : &process->sampled_wait) += time - from;
    }
}

/* Waits so far are the last holder's fault. */
static void set_holder(struct account_process *process, struct lock *lock, struct account_thread *holder, int64_t time)
{
    if (process->is_gvl_probed && lock->last_holder != holder && lock->waiters) {
        vec_each(thread, &process->threads) {
            if ((*thread)->exact_role == ROLE_WAITS && (*thread)->lock == lock)
                gvl_count(process, *thread, time);
        }
    }
    lock->last_holder = holder;
}

static void set_exact_role(struct account_process *process, struct account_thread *thread, enum gvl_role role,
                           int64_t time)
{
    gvl_count(process, thread, time);
    thread->lock->waiters += (role == ROLE_WAITS) - (thread->exact_role == ROLE_WAITS);
    thread->exact_role = role;
    thread->exact_since = time;
    if (role == ROLE_HOLDS)
        set_holder(process, thread->lock, thread, time);
}

void gvl_set_role(struct account *account, struct account_process *process, struct account_thread *thread,
                  enum gvl_role role, int64_t time)
{
    /* A waiter that has run in between has had the lock: this is another wait. */
    if (role != thread->role || (role == ROLE_WAITS && thread->has_news && !thread->is_mn))
        end_sampled_interval(account, process, thread);
    thread->role = role;

    if (!process->is_gvl_probed && role == ROLE_HOLDS)
        thread->lock->last_holder = thread;
    if (process->is_gvl_probed && role != thread->exact_role && time - thread->exact_event > PROBE_LAG)
        set_exact_role(process, thread, role, time);
}

void gvl_set_probed(struct account *account, struct account_process *process, bool is_probed, int64_t time)
{
    spans_advance_all(account, process, time, false);
    vec_each(item, &process->threads) {
        struct account_thread *thread = *item;
        if (!thread->event.is_ruby || thread->event.end)
            continue;
        gvl_cut_intervals(account, process, thread, time);
        set_exact_role(process, thread, is_probed ? thread->role : ROLE_NONE, time);
        thread->counted = MAX(thread->counted, time);
    }
    process->is_gvl_probed = is_probed;
}

static void store_long_wait(struct account *account, struct account_thread *thread)
{
    store_interval(account, thread, thread->long_wait);
    thread->long_wait = (struct gvl_event){0};
}

int gvl_take_step(struct account *account, struct account_process *process, const struct gvl_record *record)
{
    static const enum gvl_role roles[] = {
        [GVL_READY] = ROLE_WAITS, [GVL_ACQUIRED] = ROLE_HOLDS, [GVL_RELEASED] = ROLE_NONE};
    if (!process->is_gvl_probed || record->step >= ARRAY_SIZE(roles))
        return 0;
    if (record->step == GVL_RELEASED &&
        !map_get(&process->by_address, record->thread)) /* the last act of one that ended */
        return 0;
    struct account_thread *thread = threads_at(account, process, record);
    if (!thread)
        return -ENOMEM;

    int64_t time = MAX((int64_t)record->header.time, thread->exact_since);
    store_long_wait(account, thread);
    struct gvl_event ended = interval_of(account, thread->exact_role, thread->exact_since, time);
    if (ended.is_wait && ended.duration >= SHORTEST_INTERVAL)
        thread->long_wait = ended;
    else
        store_interval(account, thread, ended);

    if (record->step == GVL_ACQUIRED) {
        thread->event.gvl_acquisitions++;
        thread->is_stale = true;
    }
    thread->exact_event = time;
    set_exact_role(process, thread, roles[record->step], time);
    return 0;
}

void gvl_take_wait_stack(struct account *account, struct account_thread *thread, struct known_stack stack)
{
    if (!thread->long_wait.duration)
        return;
    thread->long_wait.stack = stack.id;
    store_long_wait(account, thread);
    spans_settle(account, thread, ROLE_WAITS, stack);
}

void gvl_cut_intervals(struct account *account, const struct account_process *process, struct account_thread *thread,
                       int64_t time)
{
    if (!thread->event.is_ruby)
        return;
    store_long_wait(account, thread);
    end_sampled_interval(account, process, thread);
    store_interval(account, thread, interval_of(account, thread->exact_role, thread->exact_since, time));
    thread->exact_since = time;
}

void gvl_forget(struct account *account, struct account_process *process, struct account_thread *thread, int64_t time)
{
    if (!thread->event.is_ruby)
        return;
    gvl_cut_intervals(account, process, thread, time);
    set_exact_role(process, thread, ROLE_NONE, time);
    if (thread->lock->last_holder == thread)
        set_holder(process, thread->lock, NULL, time);
}

enum figure_method gvl_method(const struct account *account, const struct account_process *process)
{
    if (!account->recording.has_gvl || !process->traits.has_gvl)
        return METHOD_NONE;
    if (!process->probed_ticks && !process->is_gvl_probed)
        return METHOD_SAMPLED;
    bool is_negligible = process->sampled_ticks <= MAX(NEGLIGIBLE_TICKS, process->probed_ticks / NEGLIGIBLE_PART) &&
                         process->sampled_wait <=
                             MAX(process->probed_wait / NEGLIGIBLE_PART, NEGLIGIBLE_TICKS * account->recording.period);
    return is_negligible ? METHOD_PROBES : METHOD_MIXED;
}
