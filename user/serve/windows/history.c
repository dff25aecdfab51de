#include "serve/windows/history.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/sqlite/reader.h"

#define MAX_HOLDS 8
#define NOT_HELD INT64_MAX
#define PATIENCE (20 * NS_PER_S)
#define FRESH_ENOUGH (2 * NS_PER_S)

struct window {
    struct store_reader *reader;
    int64_t start, end;
};

struct history {
    int64_t span;
    int wanted_fd;
    pthread_mutex_t lock; /* held through a load too, so that many requests do not take many times the memory */
    pthread_cond_t grown;
    VEC(struct window) windows;
    int64_t holds[MAX_HOLDS];
    bool has_ended;
};

int history_new(int64_t span, struct history **out)
{
    struct history *history = malloc(sizeof(*history));
    if (!history)
        return -ENOMEM;

    *history = (struct history){.span = span,
                                .wanted_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .grown = PTHREAD_COND_INITIALIZER};
    if (history->wanted_fd < 0) {
        log_error("cannot make an eventfd: %m");
        free(history);
        return -EMFILE;
    }
    for (size_t i = 0; i < MAX_HOLDS; i++)
        history->holds[i] = NOT_HELD;
    *out = history;
    return 0;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    vec_each(window, &history->windows)
        store_reader_free(window->reader);
    vec_release(&history->windows);
    close(history->wanted_fd);
    free(history);
}

static void forget_before(struct history *history, int64_t time)
{
    size_t kept = 0;

    for (size_t i = 0; i < MAX_HOLDS; i++)
        time = MIN(time, history->holds[i]);
    vec_each(window, &history->windows) {
        if (window->end > time)
            history->windows.items[kept++] = *window;
        else
            store_reader_free(window->reader);
    }
    history->windows.count = kept;
}

void history_add(struct history *history, struct store_reader *reader, int64_t end)
{
    eventfd_t requests;

    pthread_mutex_lock(&history->lock);
    forget_before(history, end - history->span);
    if (vec_push(&history->windows, (struct window){reader, end - store_reader_info(reader)->end, end}) < 0)
        store_reader_free(reader);
    eventfd_read(history->wanted_fd, &requests);
    pthread_cond_broadcast(&history->grown);
    pthread_mutex_unlock(&history->lock);
}

int history_wanted_fd(const struct history *history)
{
    return history->wanted_fd;
}

void history_end(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    history->has_ended = true;
    pthread_cond_broadcast(&history->grown);
    pthread_mutex_unlock(&history->lock);
}

int history_hold(struct history *history, int64_t from)
{
    int ticket = 0;

    pthread_mutex_lock(&history->lock);
    while (ticket < MAX_HOLDS && history->holds[ticket] != NOT_HELD)
        ticket++;
    if (ticket < MAX_HOLDS)
        history->holds[ticket] = from;
    pthread_mutex_unlock(&history->lock);
    return ticket < MAX_HOLDS ? ticket : -EBUSY;
}

void history_release(struct history *history, int ticket)
{
    pthread_mutex_lock(&history->lock);
    history->holds[ticket] = NOT_HELD;
    pthread_mutex_unlock(&history->lock);
}

static int await_window(struct history *history, int64_t time)
{
    struct timespec deadline = clock_timespec(clock_now() + PATIENCE);

    while (history->windows.count == 0 || vec_last(&history->windows)->end < time) {
        eventfd_write(history->wanted_fd, 1);
        if (history->has_ended || pthread_cond_clockwait(&history->grown, &history->lock, CLOCK_MONOTONIC, &deadline))
            return -ETIMEDOUT;
    }
    return 0;
}

static int load(struct history *history, int64_t from, int64_t to, struct profile_filter filter, struct profile **out)
{
    VEC(struct store_reader *) readers = {0};
    int64_t start = 0;

    TRY(vec_reserve(&readers, history->windows.count));
    vec_each(window, &history->windows) {
        if (window->end <= from || window->start >= to)
            continue;
        if (readers.count == 0)
            start = window->start;
        readers.items[readers.count++] = window->reader;
    }
    if (to != HISTORY_LATEST) {
        filter.from = MAX(from - start, 0);
        filter.to = to - start;
    }

    int result = readers.count > 0 ? profile_load(readers.items, readers.count, &filter, out) : -ETIMEDOUT;
    vec_release(&readers);
    return result;
}

int history_load(struct history *history, int64_t from, int64_t to, const struct profile_filter *filter,
                 struct profile **out)
{
    pthread_mutex_lock(&history->lock);
    int result = to == HISTORY_LATEST ? await_window(history, clock_now() - FRESH_ENOUGH) : await_window(history, to);
    if (result == 0)
        result = load(history, from, to, *filter, out);
    pthread_mutex_unlock(&history->lock);
    return result;
}

int history_await_fresh(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    int result = await_window(history, clock_now() - FRESH_ENOUGH);
    pthread_mutex_unlock(&history->lock);
    return result;
}

int history_load_kept(struct history *history, struct profile **out)
{
    pthread_mutex_lock(&history->lock);
    int64_t from = history->windows.count ? vec_last(&history->windows)->end - history->span : 0;
    int result = load(history, from, HISTORY_LATEST, (struct profile_filter){0}, out);
    pthread_mutex_unlock(&history->lock);
    return result;
}
