#include "cli/run/profiling.h"

#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "inspect/host/hazards.h"
#include "inspect/proc/cgroup.h"
#include "inspect/proc/container.h"
#include "record/checks/features.h"

#define DEFAULT_FREQUENCY 99
#define LOWEST_RATE 0.1
#define HIGHEST_RATE 10000
#define TRIM_THRESHOLD (128 << 10)

static int count_targets(const struct profiling_settings *settings, const struct invocation *call)
{
    return (settings->pids.count > 0) + !!settings->cgroup + !!settings->container + !!call->program;
}

bool profiling_has_target(const struct profiling_settings *settings, const struct invocation *call)
{
    return count_targets(settings, call) > 0;
}

static int period_of(const char *option, double rate, int64_t *period)
{
    if (rate < LOWEST_RATE || rate > HIGHEST_RATE) {
        log_error("%s asks for %g samples a second\n  Ask for between %g and %d.", option, rate, LOWEST_RATE,
                  HIGHEST_RATE);
        return -EINVAL;
    }
    *period = llround((double)NS_PER_S / rate);
    return 0;
}

int profiling_check_target(const struct profiling_settings *settings, const struct invocation *call)
{
    if (count_targets(settings, call) > 1) {
        log_error("there is more than one kind of target\n  Give one of -p, --cgroup, --container and -- COMMAND.");
        return -EINVAL;
    }
    return 0;
}

static int check_usage(const struct profiling_settings *settings, const struct invocation *call,
                       struct session_options *options)
{
    TRY(profiling_check_target(settings, call));
    if (settings->frequency > 0 && settings->interval_ms > 0) {
        log_error("--frequency and --interval set the same thing\n  Give one of them.");
        return -EINVAL;
    }
    if (settings->tick_rate > 0)
        TRY(period_of("--tick-rate", settings->tick_rate, &options->tick_period));
    if (settings->interval_ms > 0)
        return period_of("--interval", 1000 / settings->interval_ms, &options->period);
    return period_of("--frequency", settings->frequency ?: settings->default_frequency ?: DEFAULT_FREQUENCY,
                     &options->period);
}

int profiling_find_cgroup(const struct profiling_settings *settings, char **directory)
{
    char *root;

    if (settings->cgroup)
        return cgroup_resolve(settings->cgroup, directory);
    TRY(cgroup_find_root(&root));
    int result = container_find(root, settings->container, directory);
    free(root);
    return result;
}

static int list_named(const struct pid_vec *given, struct pid_vec *pids)
{
    vec_each(tid, given) {
        pid_t pid = process_leader(*tid);
        if (pid < 0) {
            log_error(
                "there is no process with pid %d\n  Check it with ps. In a container, give the pid as seen there.",
                *tid);
            return pid;
        }

        bool is_listed = false;
        vec_each(listed, pids)
            is_listed |= *listed == pid;
        if (!is_listed)
            TRY(vec_push(pids, pid));
    }
    return 0;
}

int profiling_list_pids(const struct profiling_settings *settings, struct pid_vec *pids, size_t *named)
{
    char *directory;

    TRY(list_named(&settings->pids, pids));
    *named = pids->count;
    if (*named)
        return process_add_descendants(pids);
    if (!settings->cgroup && !settings->container)
        return process_list(pids) == -ENOMEM ? -ENOMEM : 0; /* `doctor` tells of a missing /proc */

    TRY(profiling_find_cgroup(settings, &directory));
    int result = cgroup_list_processes(directory, pids);
    free(directory);
    return result;
}

static int aim(struct profiling *run, const struct profiling_settings *settings, const struct invocation *call)
{
    struct session_options *options = &run->options;

    if (call->program) {
        TRY(launch_fork(&run->launch, call->program, &run->user, &call->inherited));
        options->scope = SCOPE_LAUNCH;
        options->pids = &run->launch.pid;
        options->pid_count = 1;
    } else if (settings->pids.count > 0) {
        options->scope = SCOPE_PIDS;
        options->pids = settings->pids.items;
        options->pid_count = settings->pids.count;
    } else if (settings->cgroup || settings->container) {
        TRY(profiling_find_cgroup(settings, &run->cgroup));
        log_debug("the target is the cgroup %s", run->cgroup);
        options->scope = SCOPE_CGROUP;
        options->cgroup = run->cgroup;
    }
    return 0;
}

static int catch_signals(struct profiling *run, const struct invocation *call)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigismember(&call->inherited.ignored, SIGHUP) != 1) /* nohup */
        sigaddset(&signals, SIGHUP);
    if (call->program) {
        sigaddset(&signals, SIGCHLD);
        sigaddset(&signals, SIGQUIT);
        sigaddset(&signals, SIGUSR1);
        sigaddset(&signals, SIGUSR2);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (run->signal_fd < 0)
        log_error("cannot wait for signals: %m");
    return run->signal_fd < 0 ? -errno : 0;
}

int profiling_prepare(struct profiling *run, const struct profiling_settings *settings, const struct invocation *call)
{
    *run = (struct profiling){
        .options = {.mode = settings->mode,
                    .probes = settings->probes,
                    .no_native = settings->no_native,
                    .no_kernel = settings->no_kernel,
                    .no_gvl = settings->no_gvl,
                    .no_gc = settings->no_gc,
                    .no_requests = settings->no_requests,
                    .is_glance = settings->is_glance,
                    .node = settings->node,
                    .alloc = settings->alloc || settings->retained,
                    .retained = settings->retained,
                    .faults = settings->faults,
                    .unsafe_kernel = settings->unsafe_kernel},
        .user = user_invoking(),
        .duration = settings->duration,
        .signal_fd = -1,
    };
    run->is_bad_usage = check_usage(settings, call, &run->options) < 0;
    if (run->is_bad_usage)
        return -EINVAL;
    /* The session would refuse too, but an agent that only has a socket starts none until a client comes. */
    struct kernel kernel = kernel_running();
    if (!settings->unsafe_kernel)
        TRY(hazard_check_sampling(&kernel));
    if (settings->mode != MODE_WALL && (settings->frequency > 0 || settings->interval_ms > 0))
        TRY(features_check_rate((double)NS_PER_S / (double)run->options.period));
    TRY(catch_signals(run, call));
    /* Left to itself, glibc raises this whenever a large block is freed, and can then keep 14 MB of freed memory. */
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);
    return aim(run, settings, call);
}

static void pass_on(const struct launch *launch, const struct signalfd_siginfo *signal)
{
    /* The terminal sends Ctrl-C and Ctrl-\ to our whole process group, and many a server takes a second as "now". */
    bool has_had_it = signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP && getpgid(launch->pid) == getpgrp();

    if (!has_had_it && (pid_t)signal->ssi_pid != launch->pid)
        kill(launch->pid, (int)signal->ssi_signo);
}

static void take_signals(struct profiling *run)
{
    struct signalfd_siginfo signal;

    while (read(run->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
        int number = (int)signal.ssi_signo;
        /* SIGHUP and SIGQUIT mean something else to most servers: what the command does with them decides. */
        if (number == SIGINT || number == SIGTERM ||
            (!run->launch.is_running && (number == SIGHUP || number == SIGQUIT)))
            run->stop_requests++;
        if (number == SIGCHLD)
            launch_reap(&run->launch);
        else if (run->launch.is_running)
            pass_on(&run->launch, &signal);
    }
}

int profiling_start(struct profiling *run, struct store_writer *writer)
{
    struct session_options options = run->options;

    if (options.scope == SCOPE_LAUNCH && !run->launch.is_held) /* a second session: the command runs already */
        options.scope = SCOPE_PIDS;
    TRY(session_start(&options, writer, &run->session));
    run->started = run->started ?: clock_now();
    log_debug("sampling has begun");

    /* After a Ctrl-C during the set-up, the command is never run. */
    take_signals(run);
    int result = 0;
    if (run->launch.is_held && run->stop_requests > 0) {
        log_error("interrupted before %s was started", run->launch.name);
        result = -EINTR;
    } else if (run->launch.is_held) {
        result = launch_run(&run->launch);
    }
    if (result < 0) {
        session_abandon(run->session);
        run->session = NULL;
        return result;
    }
    launch_reap(&run->launch);
    session_get_status(run->session, &run->status);
    return 0;
}

static int64_t end_of(const struct profiling *run)
{
    return run->session && run->duration > 0 ? run->started + run->duration : INT64_MAX;
}

/* A command's shutdown is recorded too, unless a second signal says not to wait for it. */
static bool is_over(struct profiling *run)
{
    if (run->session)
        session_get_status(run->session, &run->status);
    if (run->session && (run->status.has_ended || run->status.error))
        return true;
    return run->stop_requests > (run->launch.is_running ? 1 : 0) || clock_now() >= end_of(run);
}

enum profiling_event profiling_wait(struct profiling *run, int64_t deadline, int fd)
{
    struct pollfd fds[] = {
        {.fd = fd, .events = POLLIN},
        {.fd = run->signal_fd, .events = POLLIN},
        {.fd = run->session ? session_end_fd(run->session) : -1, .events = POLLIN},
    };

    for (bool is_due = false; !is_over(run);) {
        if (fds[0].revents)
            return PROFILING_READABLE;
        if (is_due)
            return PROFILING_DEADLINE;

        int64_t left = MIN(deadline, end_of(run)) - clock_now();
        struct timespec timeout = clock_timespec(MAX(left, 0));
        is_due = ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) < 0 || clock_now() >= deadline;
        if (fds[1].revents)
            take_signals(run);
    }
    return PROFILING_OVER;
}

void profiling_request_stop(struct profiling *run)
{
    run->stop_requests++;
    if (run->launch.is_running)
        kill(run->launch.pid, SIGTERM);
}

int profiling_stop(struct profiling *run)
{
    if (!run->session)
        return 0;
    session_get_status(run->session, &run->status);

    int result = session_stop(run->session);
    run->session = NULL;
    return run->status.error < 0 ? run->status.error : result;
}

/* It is the user's program: we neither end it nor leave it behind. */
static void await_command(struct profiling *run)
{
    struct pollfd signals = {.fd = run->signal_fd, .events = POLLIN};

    launch_reap(&run->launch);
    if (run->launch.is_running && !run->status.has_ended)
        log_info("profiling has stopped; waiting for %s to end", run->launch.name);
    while (run->launch.is_running) {
        poll(&signals, 1, -1);
        take_signals(run);
    }
}

int profiling_finish(struct profiling *run, int result)
{
    int stopped = profiling_stop(run);

    launch_cancel(&run->launch);
    await_command(run);
    if (run->signal_fd >= 0)
        close(run->signal_fd);
    free(run->cgroup);

    if (result == -ENOMEM)
        log_error("out of memory");
    if (run->is_bad_usage)
        return EXIT_USAGE;
    if (run->launch.status != 0)
        return run->launch.status;
    return result < 0 || stopped < 0 ? EXIT_FAILURE : result;
}
