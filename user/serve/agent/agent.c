#include "serve/agent/agent.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/log.h"
#include "serve/agent/prometheus.h"
#include "serve/agent/rolling.h"
#include "serve/agent/routes.h"
#include "serve/agent/tally.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/writer.h"

#define FLUSH_PATIENCE (5 * NS_PER_S) /* Docker kills after ten */
#define TRIM_PERIOD (55 * NS_PER_S)   /* what is given back has to be faulted in again */
#define DISK_REST (60 * NS_PER_S)
#define HEALTH_SLACK (30 * NS_PER_S)

struct window {
    struct store_writer *writer;
    char *path;     /* NULL if it is in memory */
    int64_t opened; /* by the wall clock, and no later than its name says */
};

struct agent {
    struct agent_options options;
    struct archive *archive;
    struct rolling rolling;
    struct pusher *pusher;
    struct history *history;
    struct http_server *server;
    struct routes routes;

    struct window window;
    int64_t disk_rests_until, next_trim;
    bool is_unsaved; /* the user has been told that windows do not reach the disk */
    int directory_error;

    pthread_mutex_t lock; /* over what the server's threads read: all below */
    int64_t deadline;     /* 0 until the first session has started */
    struct tally tally;
    struct archive_stats archived;
    uint64_t windows, unsaved_windows, lost_windows;
    int64_t tick_period;
    bool is_saving; /* the last window reached the disk, and the present one is on its way there */
};

static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[128] = "";

    if (file && !fgets(line, sizeof(line), file))
        line[0] = '\0';
    if (file)
        fclose(file);
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE);
}

/* DWARF is parsed in children. */
static double cpu_seconds(void)
{
    struct rusage children = {0};
    struct timeval sum;

    getrusage(RUSAGE_CHILDREN, &children);
    timeradd(&children.ru_utime, &children.ru_stime, &sum);
    return (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) + sum.tv_sec * NS_PER_S + sum.tv_usec * NS_PER_US) / NS_PER_S;
}

static void write_metrics(void *context, struct strbuf *out)
{
    struct agent *agent = context;

    pthread_mutex_lock(&agent->lock);
    tally_write(&agent->tally, out);
    if (agent->tick_period > 0)
        prometheus_single(out, "pf2_tick_rate_hertz", "How often waiting threads and the GVL are being sampled.",
                          (double)NS_PER_S / (double)agent->tick_period);
    prometheus_single(out, "pf2_windows_total", "Windows that have ended.", (double)agent->windows);
    prometheus_single(out, "pf2_lost_windows_total", "Windows that could not be read back or passed on.",
                      (double)agent->lost_windows);
    if (agent->archive) {
        prometheus_single(out, "pf2_unsaved_windows_total", "Windows that did not reach the disk whole.",
                          (double)agent->unsaved_windows);
        prometheus_single(out, "pf2_recordings", "Recordings in the directory.", (double)agent->archived.files);
        prometheus_single(out, "pf2_recordings_bytes", "Their size.", (double)agent->archived.bytes);
    }
    pthread_mutex_unlock(&agent->lock);

    if (agent->pusher)
        pusher_write_metrics(agent->pusher, out);
    prometheus_single(out, "pf2_agent_cpu_seconds_total", "The agent's own CPU time.", cpu_seconds());
    prometheus_single(out, "pf2_agent_resident_memory_bytes", "The agent's own memory.", resident_bytes());
    prometheus_family(out, "pf2_build_info", "The release of the agent.");
    prometheus_series(out, "pf2_build_info", "version=\"" PF2_VERSION "\"", 1);
}

/* HTTP counts as a sink only where it is the only one: it keeps nothing, and must be working for us to be asked. */
static enum health check_health(void *context)
{
    struct agent *agent = context;

    pthread_mutex_lock(&agent->lock);
    bool is_punctual = agent->deadline > 0 && clock_now() < agent->deadline + HEALTH_SLACK;
    bool is_saving = agent->is_saving;
    pthread_mutex_unlock(&agent->lock);

    if (!is_punctual)
        return HEALTH_NOT_SAMPLING;
    if (is_saving || (agent->pusher ? pusher_works(agent->pusher) : !agent->archive))
        return HEALTH_GOOD;
    return HEALTH_NO_SINK;
}

static bool has_recordings(void *context)
{
    struct agent *agent = context;
    pthread_mutex_lock(&agent->lock);
    bool has = agent->is_saving && agent->archived.files;
    pthread_mutex_unlock(&agent->lock);
    return has;
}

static int open_sinks(struct agent *agent)
{
    const struct agent_options *options = &agent->options;

    if (options->push.servers[PUSH_PYROSCOPE].url || options->push.servers[PUSH_OTLP].url)
        TRY(pusher_start(&options->push, &agent->pusher));
    if (options->directory)
        TRY(archive_open(options->directory, options->keep, options->owner, options->group, &agent->archive));
    if (!options->listen)
        return 0;

    TRY(history_new(ROUTES_SPAN, &agent->history));
    agent->routes = (struct routes){options->token, options->directory, agent->history, write_metrics,
                                    check_health,   has_recordings,     agent};
    /* Without a token, only the check of Host keeps a web page from reading profiles through its visitor's browser. */
    struct http_server_options server = {options->listen, !options->token, routes_answer, &agent->routes};
    TRY(http_server_start(&server, &agent->server));
    log_info("listening on http://%s/", http_server_authority(agent->server));
    if (!options->token && !http_server_is_loopback(agent->server))
        log_warn("with --no-auth, anyone who can reach that address can read the profiles");
    return 0;
}

int agent_new(const struct agent_options *options, struct agent **out)
{
    struct agent *agent = malloc(sizeof(*agent));
    if (!agent)
        return -ENOMEM;
    *agent = (struct agent){
        .options = *options,
        .rolling = {{options->directory, options->owner, .group = options->group}, .age = options->keep.age},
        .lock = PTHREAD_MUTEX_INITIALIZER};

    int result = open_sinks(agent);
    if (result < 0)
        agent_free(agent);
    else
        *out = agent;
    return result;
}

/* A window whose file went with the directory is written again when it is closed, so this comes before that. */
static void restore_directory(struct agent *agent)
{
    int result = agent->archive ? archive_restore(agent->archive) : 0;

    agent->directory_error = MIN(result, 0);
    if (result > 0)
        agent->disk_rests_until = 0;
}

/* A sandbox may let us write only within the directory. Whoever made it for us does so again at the next start. */
static bool needs_restart(const struct agent *agent)
{
    return agent->options.is_directory_provided && agent->directory_error && agent->directory_error != -EBUSY;
}

static bool open_on_disk(struct agent *agent, struct window *window)
{
    if (agent->directory_error || clock_now() < agent->disk_rests_until || !archive_has_room(agent->archive))
        return false;

    window->path = archive_next_path(agent->archive);
    if (window->path && store_create(window->path, agent->options.owner, agent->options.group, &window->writer) == 0)
        return true;
    agent->disk_rests_until = clock_now() + DISK_REST;
    free(window->path);
    window->path = NULL;
    return false;
}

/* A full disk must not end the pushes and the metrics too. */
static int open_window(struct agent *agent, struct window *window)
{
    *window = (struct window){.opened = clock_read(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS};
    restore_directory(agent);
    if (agent->archive) {
        bool is_unsaved = !open_on_disk(agent, window);
        if (is_unsaved && !agent->is_unsaved && !agent->directory_error)
            log_warn("%s is full or cannot be written: recordings are dropped until that changes\n"
                     "  Free some space, or lower --keep.",
                     agent->options.directory);
        else if (!is_unsaved && agent->is_unsaved)
            log_info("recordings are kept in %s again", agent->options.directory);
        agent->is_unsaved = is_unsaved;
    }
    return window->writer ? 0 : store_create(NULL, 0, 0, &window->writer);
}

/*
 * Gives a reader if one is wanted, or NULL. A recording whose disk failed still has what was committed before. The
 * session's threads go on meanwhile, so the wait for the disk costs no sample.
 */
static struct store_reader *close_window(struct window *window, bool wants_reader, bool *has_disk_failed)
{
    struct store_reader *reader = NULL;

    *has_disk_failed = store_finish(window->writer, !store_is_blank(window->writer)) < 0 && window->path;
    if (wants_reader)
        return store_open_writer(window->writer, &reader) == 0 ? reader : NULL;
    store_close(window->writer);
    return NULL;
}

/* Else each thread's heap stays as large as it ever was, as for a large request. */
static void trim_heap(struct agent *agent, int64_t now)
{
    if (now < agent->next_trim)
        return;
    malloc_trim(0);
    agent->next_trim = now + TRIM_PERIOD;
}

static void pass_on(struct agent *agent, struct window *window, int64_t end)
{
    bool has_disk_failed = false, is_blank = store_is_blank(window->writer), is_read = agent->pusher || agent->server;
    struct store_reader *reader = close_window(window, is_read, &has_disk_failed);
    struct profile *profile = NULL;
    bool is_whole = !is_read || (reader && profile_load(&reader, 1, NULL, &profile) == 0);

    if (is_whole && agent->pusher)
        is_whole = pusher_add(agent->pusher, profile) == 0;
    if (window->path && is_blank) /* a host without Ruby would fill the directory with recordings of nothing */
        archive_discard(agent->archive, window->path);
    else if (window->path)
        archive_keep(agent->archive, window->path);
    if (agent->archive)
        archive_prune(agent->archive);
    if (has_disk_failed)
        agent->disk_rests_until = clock_now() + DISK_REST;

    pthread_mutex_lock(&agent->lock);
    if (profile && agent->server && tally_add(&agent->tally, profile, end) < 0)
        is_whole = false;
    agent->windows++;
    agent->lost_windows += !is_whole;
    agent->unsaved_windows += has_disk_failed || !window->path;
    agent->is_saving = window->path && !has_disk_failed && !agent->is_unsaved;
    if (agent->archive)
        agent->archived = archive_get_stats(agent->archive);
    pthread_mutex_unlock(&agent->lock);

    if (reader && agent->history)
        history_add(agent->history, reader, end);
    else
        store_reader_free(reader);
    profile_free(profile);
    free(window->path);
    *window = (struct window){0};
    trim_heap(agent, end);
}

int agent_open_window(struct agent *agent, struct store_writer **writer)
{
    TRY(open_window(agent, &agent->window));
    *writer = agent->window.writer;
    pthread_mutex_lock(&agent->lock);
    agent->is_saving = agent->window.path;
    pthread_mutex_unlock(&agent->lock);
    return 0;
}

/* A window that a request ends early starts a new period, so that no stub of a window follows it. */
static void schedule(struct agent *agent, struct session *session, int64_t start)
{
    struct session_status status;

    session_get_status(session, &status);
    pthread_mutex_lock(&agent->lock);
    agent->deadline = start + agent->options.period;
    agent->tick_period = status.tick_period;
    pthread_mutex_unlock(&agent->lock);
}

void agent_started(struct agent *agent, struct session *session)
{
    schedule(agent, session, clock_now());
}

int64_t agent_deadline(const struct agent *agent)
{
    return agent->deadline;
}

int agent_wanted_fd(const struct agent *agent)
{
    return agent->history ? history_wanted_fd(agent->history) : -1;
}

int agent_rotate(struct agent *agent, struct session *session)
{
    struct window ended = agent->window, next;

    TRY(open_window(agent, &next));
    int64_t now = clock_now();
    int result = session_rotate(session, next.writer);
    agent->window = next;
    schedule(agent, session, now);
    pass_on(agent, &ended, now);
    if (next.path && rolling_advance(&agent->rolling, next.opened))
        archive_refresh(agent->archive);
    if (!needs_restart(agent))
        return result;
    log_error("ending, so that systemd makes %s again and restarts the agent", agent->options.directory);
    return agent->directory_error;
}

bool agent_close_window(struct agent *agent)
{
    restore_directory(agent);
    pass_on(agent, &agent->window, clock_now());
    return clock_now() < agent->disk_rests_until && !needs_restart(agent);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    if (agent->history)
        history_end(agent->history);
    rolling_stop(&agent->rolling);
    http_server_stop(agent->server);
    pusher_stop(agent->pusher, FLUSH_PATIENCE);
    store_close(agent->window.writer);
    free(agent->window.path);
    history_free(agent->history);
    archive_free(agent->archive);
    tally_release(&agent->tally);
    free(agent);
}
