#include "record/session/changes.h"

#include "base/clock.h"

#define EVENT_LIMIT 65536
#define UNSETTLED INT64_MAX
#define SAMPLE_TIME NS_PER_MS /* from BPF's looking up a process to its reading the clock, generously */

int change_log_open(struct change_log *log, int execs_fd)
{
    *log = (struct change_log){.lock = PTHREAD_MUTEX_INITIALIZER};
    return mapping_watch_open(execs_fd, &log->watch);
}

void change_log_close(struct change_log *log)
{
    mapping_watch_close(log->watch);
    vec_release(&log->arrived);
    vec_release(&log->pending);
    vec_release(&log->changes);
}

static int add_change(struct change_log *log, struct code_change change)
{
    return log->changes.count < EVENT_LIMIT ? vec_push(&log->changes, change) : -ENOSPC;
}

/* A child begins with its parent's code map, however much out of date. */
static int inherit(struct change_log *log, const struct mapping_event *fork)
{
    for (size_t i = 0, count = log->changes.count; i < count; i++) {
        struct code_change change = log->changes.items[i];
        if (!code_change_applies(&change, fork->parent, fork->time) || !change.is_file)
            continue;
        change.pid = fork->pid;
        change.until = UNSETTLED;
        TRY(add_change(log, change));
    }
    return 0;
}

/* A JIT compiler makes one page executable again and again. */
static bool repeats_the_last(const struct change_log *log, const struct mapping_event *event)
{
    const struct mapping_event *last = log->pending.count ? vec_last(&log->pending) : NULL;
    return last && last->pid == event->pid && last->start == event->start && last->end == event->end &&
           !(last->inode || last->parent || event->inode || event->parent);
}

static int add_event(struct change_log *log, const struct mapping_event *event)
{
    if (repeats_the_last(log, event))
        return 0;
    if (log->pending.count == EVENT_LIMIT)
        return -ENOSPC;
    TRY(vec_push(&log->pending, *event));
    if (event->parent)
        return inherit(log, event);
    return add_change(
        log, (struct code_change){event->pid, event->inode != 0, event->start, event->end, event->time, UNSETTLED});
}

static void add_loss(struct change_log *log, int64_t since)
{
    struct code_change anything = {EVERY_PROCESS, true, 0, UINT64_MAX, since, UNSETTLED};
    log->has_lost = true;
    log->is_out_of_memory |= vec_push(&log->changes, anything) < 0;
}

static void read_events(struct change_log *log)
{
    int64_t lost_since = mapping_watch_read(log->watch, &log->arrived);
    if (lost_since != NONE_LOST)
        add_loss(log, lost_since);

    bool has_room = true;
    vec_each(event, &log->arrived) {
        if (add_event(log, event) < 0 && has_room) {
            add_loss(log, event->time);
            has_room = false;
        }
    }
}

bool change_log_renew(struct change_log *log, int64_t since)
{
    pthread_mutex_lock(&log->lock);
    bool has_renewed = mapping_watch_renew(log->watch);
    if (has_renewed)
        add_loss(log, since);
    pthread_mutex_unlock(&log->lock);
    return has_renewed;
}

bool change_log_take(struct change_log *log, struct mapping_event_vec *events)
{
    pthread_mutex_lock(&log->lock);
    read_events(log);
    struct mapping_event_vec spare = *events;
    bool is_whole = !log->has_lost;
    *events = log->pending;
    log->pending = spare;
    log->pending.count = 0;
    log->has_lost = false;
    log->taken_count = log->changes.count;
    pthread_mutex_unlock(&log->lock);
    return is_whole;
}

void change_log_settle(struct change_log *log, pid_t pid)
{
    int64_t until = clock_now() + SAMPLE_TIME;

    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->taken_count; i++)
        if (log->changes.items[i].pid == pid && log->changes.items[i].until == UNSETTLED)
            log->changes.items[i].until = until;
    pthread_mutex_unlock(&log->lock);
}

/* Of the changes that the inspector has taken, keeps those whose end is from `first` to `last`. */
static void keep_taken(struct change_log *log, int64_t first, int64_t last)
{
    size_t kept = 0;

    for (size_t i = 0; i < log->changes.count; i++) {
        struct code_change change = log->changes.items[i];
        if (i >= log->taken_count || (change.until >= first && change.until <= last))
            log->changes.items[kept++] = change;
    }
    log->taken_count -= log->changes.count - kept;
    log->changes.count = kept;
}

void change_log_dismiss(struct change_log *log)
{
    change_log_settle(log, EVERY_PROCESS);
    pthread_mutex_lock(&log->lock);
    keep_taken(log, 0, UNSETTLED - 1);
    pthread_mutex_unlock(&log->lock);
}

int change_log_catch_up(struct change_log *log, int64_t since, struct code_change_vec *out)
{
    pthread_mutex_lock(&log->lock);
    read_events(log);
    keep_taken(log, since, UNSETTLED);
    int result = log->is_out_of_memory ? -ENOMEM : vec_reserve(out, log->changes.count);
    for (out->count = 0; result == 0 && out->count < log->changes.count; out->count++)
        out->items[out->count] = log->changes.items[out->count];
    pthread_mutex_unlock(&log->lock);
    return result;
}
