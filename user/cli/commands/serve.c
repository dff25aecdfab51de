/* serve: the viewer and every export over HTTP, of recordings or of a session that is still running. */
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text/parse.h"
#include "base/text/search.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/run/live.h"
#include "serve/http/http_server.h"
#include "serve/windows/pages.h"

#define DEFAULT_LISTEN "127.0.0.1:51502"
#define DEFAULT_WINDOW (300 * NS_PER_S)
#define ROTATION_PERIOD (10 * NS_PER_S)
#define TOKEN_BYTES 16
#define FIREFOX_ORIGIN "https://profiler.firefox.com"
#define FILE_STEM "profile"

struct serve_settings {
    struct profiling_settings profiling;
    const char *listen;
    int64_t window;
    struct view_options view;
    struct time_range range;
};

struct site {
    char token[2 * TOKEN_BYTES + 1];
    struct view_options view;
    struct selection folders; /* if it has paths, each request reads them afresh */
    struct live live;
    struct profile *_Atomic finished; /* NULL while the session runs */
    pthread_mutex_t lock;             /* one export at a time, so that many requests do not multiply the memory */
    struct http_server *server;
};

static const struct option_spec serve_options[] = {
    {"listen", 0, "ADDR:PORT", "where to listen (default " DEFAULT_LISTEN "); port 0 takes any free one", OPTION_TEXT,
     .offset = offsetof(struct serve_settings, listen)},
    {"window", 0, "TIME", "how far back the profile of a target reaches (default 5m)", OPTION_TIME,
     .offset = offsetof(struct serve_settings, window)},
    {"from", 0, "TIME", "open recordings from this time by the clock, or this long after the start", OPTION_CUSTOM,
     offsetof(struct serve_settings, range.from), .parse = parse_moment},
    {"to", 0, "TIME", "and until then", OPTION_CUSTOM, offsetof(struct serve_settings, range.to),
     .parse = parse_moment},
    {"last", 0, "TIME", "or for so long before their end", OPTION_TIME,
     .offset = offsetof(struct serve_settings, range.last)},
    {0},
};

static void write_answer(const struct profile *profile, const struct format *format, struct write_options options,
                         struct http_response *response)
{
    if (!profile->has_metric[profile_shown_metric(profile, options.view.metric)])
        http_response_error(response, 400, "That metric was not recorded.");
    else if (format_write_memory(format, profile, &options, &response->body) < 0)
        http_response_error(response, 500, "The profile could not be written: see the server's terminal.");
    else
        response->content_type = format->media_type;
}

static void answer_export(struct site *site, const struct http_request *request, const struct format *format,
                          struct http_response *response)
{
    const char *name = http_request_query(request, "metric");
    int metric = name ? parse_word(name, metric_at) : (int)site->view.metric;
    struct write_options options = {.view = site->view};
    struct profile *latest = NULL;

    if (metric < 0) {
        http_response_error(
            response, 400,
            "metric must be cpu, wall, gvl-wait, gvl-blame, gc, alloc or another that pf2-bpf report knows.");
        return;
    }
    options.view.metric = metric;
    if (site->folders.paths) {
        pages_answer(site->folders, format, options, request, response);
        return;
    }
    pthread_mutex_lock(&site->lock);
    if (!site->finished)
        live_request(&site->live, &latest);
    if (latest || site->finished)
        write_answer(latest ?: site->finished, format, options, response);
    else
        http_response_error(response, 503, "No profile can be had now: see the server's terminal.");
    profile_free(latest);
    pthread_mutex_unlock(&site->lock);
}

/* `file` is what follows the token. */
static const struct format *format_of(const char *file)
{
    if (!*file || strcmp(file, "/") == 0)
        return format_by_name("html");
    return starts_with(file, "/" FILE_STEM ".") ? format_by_path(file) : NULL;
}

static void answer(void *context, const struct http_request *request, struct http_response *response)
{
    struct site *site = context;
    const char *token = request->path + (request->path[0] == '/'), *file = strchrnul(token, '/');
    const char *origin = http_request_header(request, "Origin");
    const struct format *format = format_of(file);

    if (!http_secret_equals(site->token, token, file - token)) {
        http_response_error(response, 404, "Use the link that pf2-bpf serve printed. It changes with each start.");
        return;
    }
    if (!format)
        http_response_error(response, 404, "Try " FILE_STEM ".html, or another ending that pf2-bpf report knows.");
    else if (strcmp(request->method, "OPTIONS") != 0)
        answer_export(site, request, format, response);

    if (format == format_by_name("firefox") && origin && strcmp(origin, FIREFOX_ORIGIN) == 0) {
        response->headers[0] = (struct http_header){"Access-Control-Allow-Origin", FIREFOX_ORIGIN};
        /* Chromium asks before it lets a public page reach loopback. */
        response->headers[1] = (struct http_header){"Access-Control-Allow-Private-Network", "true"};
    }
}

/* No request gets past the token before the links are printed, so this may come before there is a profile. */
static int open_site(struct site *site, const char *listen)
{
    for (size_t i = 0; i < TOKEN_BYTES; i++)
        snprintf(&site->token[2 * i], 3, "%02x", (uint8_t)arc4random());

    int result = http_server_start(&(struct http_server_options){listen, true, answer, site}, &site->server);
    if (result == 0 && !http_server_is_loopback(site->server))
        log_warn("%s is not loopback, and the link and the profile travel unencrypted\n"
                 "  Safer: keep the default, and forward the port with ssh -L.",
                 http_server_authority(site->server));
    return result;
}

static void print_links(const struct site *site, FILE *out)
{
    char base[256];

    snprintf(base, sizeof(base), "http://%s/%s/", http_server_authority(site->server), site->token);
    fprintf(out, "Viewer:           %s\nFirefox Profiler: " FIREFOX_ORIGIN "/from-url/", base);
    for (const char *at = base; *at; at++)
        fprintf(out, isalnum((unsigned char)*at) || *at == '.' ? "%c" : "%%%02X", *at);
    fputs(FILE_STEM ".firefox.json\n", out);
    fflush(out);
}

static int follow_target(struct site *site)
{
    struct live *live = &site->live;
    struct profile *profile;

    log_info("each load of a link shows the profile up to then (Ctrl-C stops)");
    while (profiling_wait(live->run, clock_now() + ROTATION_PERIOD, history_wanted_fd(live->history)) != PROFILING_OVER)
        TRY(live_rotate(live));
    TRY(live_stop(live, &profile));
    site->finished = profile;
    history_end(live->history);
    if (profiling_wait(live->run, 0, -1) != PROFILING_OVER)
        log_info("profiling has ended; still serving (Ctrl-C stops)");
    return 0;
}

static int serve(struct site *site, const char *listen)
{
    struct profiling *run = site->live.run;

    int result = open_site(site, listen);
    run->is_bad_usage = result == -EINVAL;
    TRY(result);
    if (!site->finished)
        TRY(live_start(&site->live));
    print_links(site, run->options.scope == SCOPE_LAUNCH ? stderr : stdout);
    if (!site->finished)
        TRY(follow_target(site));
    while (profiling_wait(run, INT64_MAX, -1) != PROFILING_OVER)
        continue;
    return 0;
}

static bool has_folder(const struct text_vec *paths)
{
    struct stat status;
    vec_each(path, paths) {
        if (stat(*path, &status) == 0 && S_ISDIR(status.st_mode))
            return true;
    }
    return false;
}

/* Of a directory it loads only the last moment, to learn that it can. */
static int load_files(const struct serve_settings *settings, const struct invocation *call, struct profile **out)
{
    if (profiling_has_target(&settings->profiling, call)) {
        log_error("serve shows recordings or a target, not both\n  Leave out %s, or the target.",
                  call->operands.items[0]);
        return EXIT_USAGE;
    }
    struct time_range range = has_folder(&call->operands) ? (struct time_range){.last = NS_PER_S} : settings->range;
    TRY(selection_load(&(struct selection){call->operands.items, call->operands.count, .range = range}, out));
    return settings->view.metric == METRIC_CPU ? 0 : format_require_metric(*out, settings->view.metric);
}

static int run_serve(void *parsed, const struct invocation *call)
{
    const struct serve_settings *settings = parsed;
    struct profile *profile = NULL;
    struct profiling run;

    if (call->operands.count == 0 && (settings->range.from.kind || settings->range.to.kind || settings->range.last)) {
        log_error("--from, --to and --last are for recordings\n  For a target, give --window.");
        return EXIT_USAGE;
    }
    if (call->operands.count == 0 && !live_can_show(&settings->profiling, settings->view.metric))
        return EXIT_USAGE;
    int result = call->operands.count > 0 ? load_files(settings, call, &profile) : 0;
    if (result != 0) {
        profile_free(profile);
        return result;
    }
    struct site site = {.view = settings->view,
                        .folders = {has_folder(&call->operands) ? call->operands.items : NULL, call->operands.count,
                                    .range = settings->range},
                        .live = {.run = &run, .span = settings->window},
                        .finished = profile,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    result = profiling_prepare(&run, &settings->profiling, call) ?: serve(&site, settings->listen);
    if (site.live.history)
        history_end(site.live.history);
    http_server_stop(site.server);
    live_release(&site.live);
    profile_free(site.finished);
    return profiling_finish(&run, result);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "the viewer and a Firefox Profiler link, for recordings or a live target",
    .usage = "FILE|DIR... [OPTIONS]\n[TARGET] [OPTIONS]\n[OPTIONS] -- COMMAND...",
    .description = "Prints a link to the viewer and one to the Firefox Profiler, and answers them until Ctrl-C. The "
                   "links hold a random token: whoever has one can read the profile. For a target, each load shows "
                   "the profile up to that moment, and nothing is written to disk.\n\n"
                   "  pf2-bpf serve app.pf2\n"
                   "  sudo pf2-bpf serve -- ruby app.rb",
    .groups = {PROFILING_GROUPS(struct serve_settings, profiling),
               {"Server", serve_options, 0},
               {"View", view_options, offsetof(struct serve_settings, view)}},
    .max_operands = SIZE_MAX,
    .profiles = true,
    .settings_size = sizeof(struct serve_settings),
    .defaults = &(const struct serve_settings){.listen = DEFAULT_LISTEN, .window = DEFAULT_WINDOW},
    .run = run_serve,
};
