#include "serve/windows/pages.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "report/html/html.h"

#define MOST_PAGE_BYTES ((size_t)64 << 20)    /* of recordings. A range with more gets only its trend */
#define LONGEST_PLAIN_RANGE (1800 * NS_PER_S) /* unless it is this short */

static int read_moment(const struct http_request *request, const char *name, struct moment *moment)
{
    const char *text = http_request_query(request, name);
    if (!text || calendar_parse(text, moment) == 0)
        return 0;
    log_error("%s must be a time such as 2026-12-31T14:03:20Z.", name);
    return -EDOM;
}

static int write_comparison(struct selection selection, const struct profile *after, struct write_options options,
                            struct strbuf *out)
{
    struct profile *before = NULL;
    struct diff diff = {0};
    struct view_options view = {profile_shown_metric(after, options.view.metric), .frames = FRAMES_ALL};

    selection.range = range_before(after);
    options.view = (struct view_options){view.metric, .frames = FRAMES_RUBY};
    int error = selection_load(&selection, &before) ?: format_require_metric(before, view.metric) ?: format_require_metric(after, view.metric)
                ?: diff_build_scaled(&diff, before, after, &view, DIFF_BY_DURATION);
    FILE *stream = error ? NULL : format_open_memory(out);
    error = error ?: stream ? write_diff_html(&diff, &options, stream) : -ENOMEM;
    if (stream)
        fclose(stream);
    diff_release(&diff);
    profile_free(before);
    return error;
}

static int write_range(struct selection selection, const struct format *format, struct write_options options,
                       const struct http_request *request, struct strbuf *out)
{
    struct time_range *range = &selection.range;
    struct profile *profile;
    bool is_page = format->write == write_html;

    if (http_request_query(request, "from") || http_request_query(request, "to"))
        *range = (struct time_range){0};
    TRY(read_moment(request, "from", &range->from));
    TRY(read_moment(request, "to", &range->to));
    bool is_short = range->from.kind && range->from.kind == range->to.kind &&
                    range->to.time - range->from.time <= LONGEST_PLAIN_RANGE;
    selection.most_bytes = is_page && !is_short ? MOST_PAGE_BYTES : 0;
    TRY(selection_load(&selection, &profile));

    options.has_history = true;
    int error = is_page && http_request_query(request, "compare") ? write_comparison(selection, profile, options, out)
                : is_page && !memchr(profile->has_metric, true, sizeof(profile->has_metric))
                    ? format_write_memory(format, profile, &(struct write_options){.has_history = true}, out)
                    : format_write_memory(format, profile, &options, out);
    profile_free(profile);
    return error;
}

void pages_answer(struct selection selection, const struct format *format, struct write_options options,
                  const struct http_request *request, struct http_response *response)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct strbuf messages = {0};

    pthread_mutex_lock(&lock);
    log_divert(&messages);
    int error = write_range(selection, format, options, request, &response->body);
    log_divert(NULL);
    pthread_mutex_unlock(&lock);
    if (error == 0)
        response->content_type = format->media_type;
    else
        http_response_error(response, error == -EDOM || error == -ENODATA ? 400 : 500, strbuf_text(&messages));
    strbuf_release(&messages);
}
