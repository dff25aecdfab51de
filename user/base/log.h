/*
 * Messages for the user, on standard error. The code that knows the cause of a failure logs it, once, and
 * returns a negative errno; its callers only pass that on. The cure goes on a second line:
 *
 *     log_error("cannot open perf events: ...\n  Run with sudo.");
 *
 * Control characters other than the newline are replaced, so text from a target is safe in a message.
 * All of this may be called from any thread.
 */
#pragma once

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO, /* the default */
    LOG_LEVEL_DEBUG,
};

void log_set_level(enum log_level level);

__attribute__((format(printf, 2, 3))) void log_message(enum log_level level, const char *format, ...);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_message(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)

struct strbuf;

/* Appends this thread's errors and warnings to `messages`, bare, in the place of printing them; NULL ends that.
 * Returns where they went before. */
struct strbuf *log_divert(struct strbuf *messages);

/* On a terminal, shows one line that the next status or message overwrites; NULL erases it. Elsewhere does nothing. */
void log_status(const char *status);
