/* Times by the clock, in nanoseconds since 1970. They are read and written in the local zone. */
#pragma once

#include "base/text/strbuf.h"
#include "base/text/units.h"

/* A time as a user names it. A zeroed one was not given. */
struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_OFFSET, /* `time` after the start */
        MOMENT_CLOCK,
        MOMENT_DAILY, /* `time` after midnight, on a day that is yet to be chosen */
    } kind;
    int64_t time;
    bool has_zone;
    int32_t zone; /* seconds east of UTC */
};

/*
 * Reads "90s", "14:03", "2:03pm", "2026-12-31", "2026-12-31 14:03" or "2026-12-31T14:03:20.5+01:00". Returns -EINVAL,
 * or -ENOTUNIQ for a local time that a change of the clocks skips or repeats.
 */
int calendar_parse(const char *text, struct moment *moment);

/* The last time that is a MOMENT_DAILY and not after `limit`, moved on by a number of days. */
int64_t calendar_on_day(const struct moment *moment, int64_t limit, int days);

/* By the format of strftime. */
struct figure_text calendar_text(int64_t time, const char *format);

/* Appends "2026-12-31 14:03:00 to 14:13:00 CET". */
void calendar_range(struct strbuf *out, int64_t start, int64_t end);
