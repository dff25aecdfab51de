#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text/strbuf.h"

#define ERASE_LINE "\r\033[K"

static struct {
    _Atomic enum log_level level;
    pthread_mutex_t lock;
    bool status_shown;
} logger = {.level = LOG_LEVEL_INFO, .lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct strbuf *diverted;

struct strbuf *log_divert(struct strbuf *messages)
{
    struct strbuf *before = diverted;
    diverted = messages;
    return before;
}

void log_set_level(enum log_level level)
{
    logger.level = level;
}

static void put(const struct strbuf *text, bool is_status)
{
    pthread_mutex_lock(&logger.lock);
    fprintf(stderr, "%s%s", logger.status_shown ? ERASE_LINE : "", strbuf_text(text));
    logger.status_shown = is_status;
    pthread_mutex_unlock(&logger.lock);
}

static void print(enum log_level level, char *message)
{
    struct strbuf text = {0};

    strbuf_add(&text, level == LOG_LEVEL_WARN ? "pf2-bpf: warning: " : "pf2-bpf: ");
    while (message) {
        strbuf_add_printable(&text, strsep(&message, "\n"));
        strbuf_add_char(&text, '\n');
    }
    put(&text, false);
    strbuf_release(&text);
}

void log_message(enum log_level level, const char *format, ...)
{
    if (level > logger.level)
        return;

    int saved_errno = errno;
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    if (diverted && level <= LOG_LEVEL_WARN)
        strbuf_printf(diverted, "%s\n", message);
    else
        print(level, message);
    errno = saved_errno;
}

void log_status(const char *status)
{
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;

    struct strbuf text = {0};
    if (status)
        strbuf_add_printable(&text, status);
    if (size.ws_col > 1) /* a line that wraps could not be erased */
        strbuf_truncate(&text, size.ws_col - 1U);
    put(&text, status != NULL);
    strbuf_release(&text);
}
