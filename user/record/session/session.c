/*
 * Wires the threads of a session. Each calls only those below it here, and the pump answers by posting jobs.
 *
 *   inspector  finds Ruby processes, reads their files, and publishes them to BPF
 *   prober     sets and removes the sources of each process
 *   recorder   names what is in the queue, and stores it
 *   pump       ticks, and drains the ring buffer into the queue
 */
#include "record/session/session.h"

#include <math.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "record/checks/features.h"
#include "record/checks/precautions.h"
#include "record/session/inspector/inspector.h"
#include "record/session/inspector/scope.h"
#include "record/session/prober/prober.h"
#include "record/session/recorder.h"
#include "record/sources/table.h"

#define SAMPLE_SIZE 2048 /* at Rails' depth */
#define SMALLEST_RING ((uint32_t)2 << 20)
#define LARGEST_RING ((uint32_t)32 << 20)

struct session {
    struct session_state state;
    struct worker inspector_thread, prober_thread;
    struct inspector *inspector;
    struct prober *prober;
    struct recorder *recorder;
    struct pump *pump;
};

/* Room for a second of samples from every CPU. */
static uint32_t ring_size_for(const struct session_options *options)
{
    int64_t rate = NS_PER_S / options->period;
    sources_each(source)
        rate += source_is_wanted(source, options) ? source->stacks_a_second : 0;
    int64_t wanted = rate * SAMPLE_SIZE * sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t size = SMALLEST_RING;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

static int start(struct session *session, const struct session_options *options, struct store_writer *writer)
{
    struct session_state *state = &session->state;
    struct settings settings = {
        .ring_size = ring_size_for(options),
        .native = !options->no_native,
        .kernel = !options->no_kernel,
        .ticks_read_stacks = options->mode != MODE_CPU,
        .ticks_find_requests = options->is_glance,
        .watches_allocations = options->alloc,
        .follows_objects = options->retained,
    };
    TRY(scope_settings(options, &settings));
    TRY(sources_load(options, settings, &state->programs));
    TRY(inspector_open(state, &session->inspector_thread, &session->inspector));
    inspector_prepare(session->inspector, options);
    TRY(programs_await(state->programs));
    sources_each(source) {
        if (source->start && source_is_wanted(source, options))
            source->start(state);
    }
    TRY(pump_open(state, &session->pump));
    TRY(change_log_open(&state->changes, programs_execs_fd(state->programs)));
    TRY(prober_start(state, &session->prober_thread, session->pump, &session->prober));

    state->start = clock_now();
    TRY(recorder_start(state, writer, &session->recorder));
    TRY(pump_start(session->pump, &session->inspector_thread,
                   session->prober_thread.is_running ? &session->prober_thread : NULL));
    TRY(inspector_start(session->inspector, options, session->pump));
    if (options->probes == PROBES_ALWAYS || options->alloc || state->awaits_probes)
        worker_await(&session->prober_thread);
    return 0;
}

static int stop(struct session *session, bool commits)
{
    perf_close(&session->state.events);
    worker_stop(&session->inspector_thread);
    pump_stop(session->pump);
    worker_stop(&session->prober_thread);
    int result = recorder_finish(session->recorder, session->pump, NULL, commits);
    result = result ?: session->state.error;

    prober_free(session->prober);
    recorder_free(session->recorder);
    inspector_free(session->inspector);
    change_log_close(&session->state.changes);
    pump_free(session->pump);
    worker_release(&session->inspector_thread);
    worker_release(&session->prober_thread);
    programs_free(session->state.programs);
    queue_release(&session->state.queue);
    close(session->state.end_fd);
    free(session);
    return result;
}

int64_t session_allowed_period(int64_t period)
{
    return llround((double)NS_PER_S / features_allowed_rate((double)NS_PER_S / (double)period));
}

int session_start(const struct session_options *options, struct store_writer *writer, struct session **out)
{
    struct session *session = calloc(1, sizeof(*session));
    int end_fd = session ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (end_fd < 0) {
        int error = errno;
        free(session);
        log_error("cannot start profiling: %s", strerror(error));
        return -error;
    }
    session->state.end_fd = end_fd;
    queue_init(&session->state.queue);

    struct session_options safe = *options;
    int result = worker_init(&session->inspector_thread);
    result = worker_init(&session->prober_thread) ?: result;
    result = result ?: precautions_take(&safe, &session->state.queue);
    session->state.options = safe;
    session->state.options.pids = NULL;
    session->state.options.cgroup = NULL;
    result = result ?: start(session, &safe, writer);
    if (result < 0) {
        stop(session, false);
        return result;
    }
    *out = session;
    return 0;
}

int session_rotate(struct session *session, struct store_writer *next)
{
    return recorder_finish(session->recorder, session->pump, next, true);
}

void session_get_status(struct session *session, struct session_status *status)
{
    *status = (struct session_status){
        .processes = session->state.processes,
        .processes_seen = session->state.processes_seen,
        .samples = session->state.samples,
        .lost = session->state.lost,
        .ticks = session->state.ticks,
        .tick_period = session->state.tick_period,
        .has_ended = session->state.has_ended,
        .error = session->state.error,
    };
}

int session_end_fd(const struct session *session)
{
    return session->state.end_fd;
}

int session_stop(struct session *session)
{
    return stop(session, true);
}

void session_abandon(struct session *session)
{
    stop(session, false);
}
