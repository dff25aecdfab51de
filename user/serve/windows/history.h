/*
 * A window is one of the short recordings into which `agent`, `serve` and `top` cut their endless session. A history
 * keeps the latest, and merges them into profiles. A request never starts a session of its own: when its time is up it
 * asks for the current window to end early. Any thread may call any of this.
 */
#pragma once

#include "base/clock.h"
#include "report/model/profile.h"

#define HISTORY_LATEST INT64_MAX

struct history;

/* The windows will always reach `span` back from the end of the last. */
int history_new(int64_t span, struct history **out);
void history_free(struct history *history);

/* Takes over the reader of a window that ended at `end`. */
void history_add(struct history *history, struct store_reader *reader, int64_t end);

/* Polls readable from when a request waits for the current window until the next history_add. */
int history_wanted_fd(const struct history *history);

/* Says that no more windows will come, so that no request waits for one. */
void history_end(struct history *history);

/* Keeps every window since `from` until the release. Returns a ticket, or -EBUSY if too many are held. */
int history_hold(struct history *history, int64_t from);
void history_release(struct history *history, int ticket);

/*
 * Waits until the windows reach `to`, and loads that stretch of time; -ETIMEDOUT if they do not get there. With
 * HISTORY_LATEST it loads whole windows, up to about now: a cut in time would lose the counters of whole processes.
 */
int history_load(struct history *history, int64_t from, int64_t to, const struct profile_filter *filter,
                 struct profile **out);

/* Only waits, as for HISTORY_LATEST. */
int history_await_fresh(struct history *history);

/* Loads the whole windows of that span as they are now, without waiting for a fresh one. */
int history_load_kept(struct history *history, struct profile **out);
