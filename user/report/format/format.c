#include "report/format/format.h"

#include <sys/ioctl.h>

#include "base/log.h"
#include "base/text/parse.h"
#include "report/analysis/summary.h"

const struct format formats[] = {
#define FORMAT(name, ...) {#name, write_##name, __VA_ARGS__},
#include "report/format/format_rows.h"
    {0},
};

const char *format_name_at(size_t index)
{
    return formats[index].name;
}

const struct format *format_by_name(const char *name)
{
    for (const struct format *format = formats; format->name; format++) {
        if (strcmp(format->name, name) == 0)
            return format;
    }
    return NULL;
}

const struct format *format_by_path(const char *path)
{
    const struct format *best = NULL;
    size_t best_length = 0;
    for (const struct format *format = formats; format->name; format++) {
        for (const char *const *ending = format->endings; *ending; ending++) {
            size_t length = strlen(*ending);
            if (length > best_length && parse_has_ending(path, *ending)) {
                best = format;
                best_length = length;
            }
        }
    }
    return best;
}

void write_options_fit(struct write_options *options, FILE *out)
{
    struct winsize size;
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool is_terminal = ioctl(fileno(out), TIOCGWINSZ, &size) == 0;
    options->columns = !is_terminal ? 0 : size.ws_col ? size.ws_col : 80;
    options->color = is_terminal && !(no_color && *no_color) && terminal && strcmp(terminal, "dumb") != 0;
}

int format_require_metric(const struct profile *profile, enum metric metric)
{
    if (profile->has_metric[metric])
        return 0;
    struct strbuf others = {0};
    for (int other = 0; other < METRIC_COUNT; other++) {
        if (profile->has_metric[other])
            strbuf_printf(&others, "%s%s", others.length ? ", " : "\n  Give --metric one of: ", metrics[other].name);
    }
    log_error("the recording has no metric %s: %s%s", metrics[metric].name,
              summary_why_unknown(profile, PROFILE_NONE, metric), strbuf_text(&others));
    strbuf_release(&others);
    return -ENODATA;
}

int format_write(const struct format *format, const struct profile *profile, const struct write_options *options,
                 FILE *out)
{
    struct write_options chosen = *options;
    chosen.view.metric = profile_shown_metric(profile, options->view.metric);
    if (format->one_metric && chosen.view.metric != options->view.metric)
        log_warn("the recording has no CPU time, so this shows wall time");
    if (format->one_metric || chosen.view.metric != METRIC_CPU)
        TRY(format_require_metric(profile, chosen.view.metric));

    int error = format->write(profile, &chosen, out);
    if (error == 0 && (fflush(out) != 0 || ferror(out)))
        error = errno ? -errno : -EIO;
    if (error < 0 && error != -EPIPE)
        log_error("cannot write the %s report: %s", format->name, strerror(-error));
    return error;
}

static ssize_t append(void *buffer, const char *bytes, size_t size)
{
    strbuf_add_bytes(buffer, bytes, size);
    if (!((struct strbuf *)buffer)->failed)
        return (ssize_t)size;
    errno = ENOMEM;
    return 0;
}

FILE *format_open_memory(struct strbuf *out)
{
    return fopencookie(out, "w", (cookie_io_functions_t){.write = append});
}

int format_write_memory(const struct format *format, const struct profile *profile, const struct write_options *options,
                        struct strbuf *out)
{
    FILE *stream = format_open_memory(out);
    if (!stream)
        return -ENOMEM;
    int error = format_write(format, profile, options, stream);
    fclose(stream);
    return error;
}
