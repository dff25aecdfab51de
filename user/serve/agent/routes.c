#include "serve/agent/routes.h"

#include "base/text/parse.h"
#include "report/format/format.h"
#include "serve/windows/pages.h"

#define DEFAULT_SECONDS 30 /* as in Go */
#define MAX_SECONDS 300

struct query {
    int32_t pid;
    struct profile_filter filter;
    struct write_options options;
};

static bool read_query(const struct http_request *request, struct query *query, struct http_response *response)
{
    const char *name = http_request_query(request, "metric"), *pid = http_request_query(request, "pid");
    int metric = name ? parse_word(name, metric_at) : METRIC_CPU;

    if (metric < 0) {
        http_response_error(
            response, 400,
            "metric must be cpu, wall, gvl-wait, gvl-blame, gc, alloc or another that pf2-bpf report knows.");
        return false;
    }
    if (pid && (parse_count(pid, &query->pid) < 0 || query->pid == 0)) {
        http_response_error(response, 400, "pid must be a process id.");
        return false;
    }
    query->options.view.metric = metric;
    query->filter = (struct profile_filter){.pids = &query->pid, .pid_count = query->pid > 0};
    return true;
}

static void write_profile(const struct profile *profile, const char *format_name, struct write_options *options,
                          struct http_response *response)
{
    const struct format *format = format_by_name(format_name);

    options->view.metric = profile_shown_metric(profile, options->view.metric);
    if (!profile->has_metric[options->view.metric])
        http_response_error(response, 400, "The agent was not started to record that metric.");
    else if (format_write_memory(format, profile, options, &response->body) < 0)
        http_response_error(response, 500, "The profile could not be written: see the agent's log.");
    else
        response->content_type = format->media_type;
}

/* With `duration` 0 it shows the past; else it waits that long. */
static void answer_profile(const struct routes *routes, const struct http_request *request, const char *format_name,
                           int64_t duration, struct http_response *response)
{
    int64_t from = clock_now() - (duration ? 0 : ROUTES_SPAN);
    struct query query = {0};
    struct profile *profile;

    if (!read_query(request, &query, response))
        return;
    int ticket = history_hold(routes->history, from);
    if (ticket < 0) {
        http_response_error(response, 429, "Too many profiles are being taken at once.");
        return;
    }

    int result = duration ? http_request_wait(request, duration) : 0;
    if (result == 0)
        result =
            history_load(routes->history, from, duration ? from + duration : HISTORY_LATEST, &query.filter, &profile);
    if (result == 0) {
        write_profile(profile, format_name, &query.options, response);
        profile_free(profile);
    } else {
        http_response_error(response, 503, "No profile can be had now: the agent is stopping, or see its log.");
    }
    history_release(routes->history, ticket);
}

static void answer_viewer(const struct routes *routes, const struct http_request *request,
                          struct http_response *response)
{
    struct query query = {0};
    if (!routes->directory || history_await_fresh(routes->history) < 0 || !routes->has_recordings(routes->context))
        answer_profile(routes, request, "html", 0, response);
    else if (read_query(request, &query, response))
        pages_answer((struct selection){&routes->directory, 1, .filter = query.filter}, format_by_name("html"),
                     query.options, request, response);
}

static void answer_pprof(const struct routes *routes, const struct http_request *request,
                         struct http_response *response)
{
    const char *seconds = http_request_query(request, "seconds");
    int64_t duration = DEFAULT_SECONDS * NS_PER_S;

    if (!seconds ||
        (parse_time(seconds, NS_PER_S, &duration) == 0 && duration >= NS_PER_S && duration <= MAX_SECONDS * NS_PER_S))
        answer_profile(routes, request, "pprof", duration, response);
    else
        http_response_error(response, 400, "seconds must be from 1 to 300.");
    /* Only with this does pprof show the text of an error. */
    response->headers[0] = (struct http_header){"X-Go-Pprof", "1"};
}

static void answer_metrics(const struct routes *routes, __attribute__((unused)) const struct http_request *request,
                           struct http_response *response)
{
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    routes->write_metrics(routes->context, &response->body);
}

static void answer_with(enum health health, struct http_response *response)
{
    if (health == HEALTH_GOOD)
        strbuf_add(&response->body, "ok\n");
    else if (health == HEALTH_NO_SINK)
        http_response_error(response, 503, "No profile is being saved or pushed: see the agent's log.");
    else
        http_response_error(response, 503, "The agent is not sampling.");
}

static void answer_health(const struct routes *routes, __attribute__((unused)) const struct http_request *request,
                          struct http_response *response)
{
    answer_with(routes->check_health(routes->context), response);
}

/* A restart mends no server and no disk, and loses the pushes that wait. */
static void answer_liveness(const struct routes *routes, __attribute__((unused)) const struct http_request *request,
                            struct http_response *response)
{
    enum health health = routes->check_health(routes->context);
    answer_with(health == HEALTH_NO_SINK ? HEALTH_GOOD : health, response);
}

static const struct route {
    const char *path;
    void (*answer)(const struct routes *, const struct http_request *, struct http_response *);
    bool is_open;
} route_table[] = {
    {"/", answer_viewer, false},         {"/debug/pprof/profile", answer_pprof, false},
    {"/metrics", answer_metrics, false}, {"/healthz", answer_health, true},
    {"/livez", answer_liveness, true},
};

void routes_answer(void *context, const struct http_request *request, struct http_response *response)
{
    const struct routes *routes = context;
    const struct route *route = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(route_table); i++)
        if (strcmp(request->path, route_table[i].path) == 0)
            route = &route_table[i];

    if (routes->token && !(route && route->is_open) && !http_request_has_token(request, routes->token))
        http_response_error(response, 401, "Send Authorization: Bearer TOKEN, or add ?token=TOKEN.");
    else if (!route)
        http_response_error(response, 404, "Try /, /debug/pprof/profile?seconds=N, /metrics or /healthz.");
    else
        route->answer(routes, request, response);
}
