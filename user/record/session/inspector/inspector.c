#include "record/session/inspector/inspector.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "base/text/search.h"
#include "record/session/inspector/publisher.h"
#include "record/session/inspector/repair.h"
#include "record/session/inspector/scope.h"

#define FIRST_RETRY (500 * NS_PER_US)
#define LAST_RETRY (5 * NS_PER_S)
#define BOOT_TIME (3 * NS_PER_S)          /* a VM that does not validate by then never will */
#define VALIDATION_TIME (400 * NS_PER_MS) /* nor one that has failed to for this long */
#define REST (10 * NS_PER_MS)             /* between looks at mappings, while those that come are of no concern */
#define ATTENTION (30 * NS_PER_MS)        /* after one that is, or an exec: the next will soon follow */
#define HOST_CHECK_PERIOD (5 * NS_PER_S)
#define SKIP_CHECK_PERIOD (2 * NS_PER_S)
#define LONGEST_EXIT (2 * NS_PER_S)       /* until BPF notes it: on a busy host the process waits for a CPU */
#define LONGEST_TEARDOWN (50 * NS_PER_MS) /* after that. No word of its end comes if its parent ignores SIGCHLD */

struct candidate {
    int64_t since, due;
    int64_t first_failure; /* when its VM first failed to validate */
    int64_t gone;          /* when it was first found to be exiting */
    bool is_newborn, was_refused;
    bool has_ruby; /* it has mapped an interpreter */
};

struct inspector {
    struct session_state *state;
    struct worker *worker;
    bool must_conclude;

    struct mapping_event_vec events;
    struct map candidates; /* by pid */
    struct map settled;    /* when each pid ceased to be a candidate, for a short while */
    struct map refused;    /* so that each is told once, however much more it maps */
    struct target_files files;
    struct identity_vec threads;
    struct publisher publisher;
    int64_t host_checked, skips_checked;
    int64_t attends_until;
    uint64_t skipped;
    uint64_t ruby_inode; /* of the last interpreter that was seen */
    unsigned refusals;
    bool has_told_of_privileges;
};

static struct candidate *consider(struct inspector *inspector, pid_t pid, int64_t time, bool is_newborn)
{
    struct candidate *candidate = map_get(&inspector->candidates, pid);
    if (!candidate) {
        candidate = calloc(1, sizeof(*candidate));
        if (!candidate || map_put(&inspector->candidates, pid, candidate) < 0) {
            free(candidate);
            return NULL;
        }
        *candidate = (struct candidate){.since = time, .is_newborn = is_newborn};
    }
    candidate->due = 0;
    return candidate;
}

/* `is_blind`: we cannot tell which processes are Ruby, and so say it once and not of every one. */
static void refuse(struct inspector *inspector, pid_t pid, struct candidate *candidate, const char *reason,
                   bool is_blind)
{
    const struct thread_identity *identity = &inspector->threads.items[0];
    uint64_t key = hash_mix(hash_mix(identity->start_time + pid) + identity->exec_count);
    if (!tasks_is_still_there(inspector->state->programs, identity, NULL))
        return; /* nothing can be read of a process that ends meanwhile */
    candidate->was_refused = true;
    if (map_find(&inspector->refused, key) || (is_blind && inspector->has_told_of_privileges))
        return;
    if (inspector->refused.count >= MAX_PROCESSES)
        map_clear(&inspector->refused);
    map_insert(&inspector->refused, key);
    inspector->has_told_of_privileges |= is_blind;
    inspector->refusals++;
    log_warn("cannot profile process %d: %s", pid, reason);
    queue_put_loss(&inspector->state->queue, LOSS_PROCESSES, 1);
    struct note_message note = {{MESSAGE_NOTE, 0, clock_now()}, NOTE_REFUSED, .subject = pid};
    snprintf(note.text, sizeof(note.text), "Process %d was not profiled: %.*s.", pid, (int)strcspn(reason, "\n"),
             reason);
    queue_put(&inspector->state->queue, &note.header, sizeof(note));
}

static int inspect(struct inspector *inspector, pid_t pid, struct candidate *candidate, int64_t now)
{
    const struct thread_identity *first = &inspector->threads.items[0];
    struct target target;
    int result = target_inspect(&inspector->files, pid, first, inspector->threads.count, &target);
    candidate->has_ruby |= target.ruby != NULL;
    if (target.ruby)
        inspector->ruby_inode = target.ruby->inode;
    bool has_had_time = now - (candidate->is_newborn ? candidate->since : (int64_t)first->start_time) > BOOT_TIME;
    candidate->first_failure = result == -EPROTO ? candidate->first_failure ?: now : 0;
    has_had_time |= result == -EPROTO && now - candidate->first_failure > VALIDATION_TIME;
    if (result == 0) {
        result = publisher_add(&inspector->publisher, first, &target, candidate->is_newborn ? candidate->since : 0);
        if (result == 0)
            change_log_settle(&inspector->state->changes, pid);
        if (result == -E2BIG)
            refuse(inspector, pid, candidate, "there are too many Ruby processes\n  Narrow the target.", false);
    } else if (result == -ENOTSUP || result == -EPERM || ((result == -EPROTO || result == -EAGAIN) && has_had_time)) {
        refuse(inspector, pid, candidate, target.refusal, target.is_unreadable);
    }
    target_release(&target);
    return result;
}

/* A Ruby that has ended before it could be read still has its CPU time. Returns whether to look again for that. */
static bool look_at_departure(struct inspector *inspector, pid_t pid, struct candidate *candidate, int64_t now)
{
    struct departure departure;
    if (!candidate->has_ruby || !candidate->is_newborn || candidate->was_refused)
        return false;
    bool has_left = programs_find_departure(inspector->state->programs, pid, &departure) == 0 &&
                    (int64_t)departure.time > candidate->since;
    candidate->gone = candidate->gone ?: now;
    if (has_left ? !departure.is_final && now - (int64_t)departure.time < LONGEST_TEARDOWN
                 : now - candidate->gone < LONGEST_EXIT)
        return true;
    if (has_left && !departure.process)
        publisher_add_departed(&inspector->publisher, pid, &departure, candidate->since);
    return false;
}

/* Returns whether it is still a candidate. */
static bool look_at(struct inspector *inspector, pid_t pid, struct candidate *candidate, int64_t now)
{
    const struct programs *programs = inspector->state->programs;
    candidate->due = now + MIN(FIRST_RETRY + (now - candidate->since) / 8, LAST_RETRY);
    if (tasks_identify(programs, pid, &inspector->threads) < 0) {
        change_log_settle(&inspector->state->changes, pid);
        return look_at_departure(inspector, pid, candidate, now);
    }

    const struct thread_identity *first = &inspector->threads.items[0];
    struct process process;
    if (programs_find(programs, pid, &process) == 0) {
        if (first->is_in_scope && process.start_time == first->start_time && process.exec_count == first->exec_count) {
            if (publisher_refresh(&inspector->publisher, pid, (pid_t)first->tid) == -ETIMEDOUT)
                return true;
            change_log_settle(&inspector->state->changes, pid);
            return false;
        }
        publisher_remove(&inspector->publisher, pid);
        change_log_settle(&inspector->state->changes, pid);
    }
    if (!first->is_in_scope)
        return false;

    int result = inspect(inspector, pid, candidate, now);
    candidate->due += clock_now() - now;
    bool may_have_left = result < 0 && candidate->has_ruby && !tasks_is_still_there(programs, first, NULL);
    return may_have_left || result == -EAGAIN || result == -EPROTO || result == -ETIMEDOUT;
}

/* Returns when the next is due. */
static int64_t look_at_candidates(struct inspector *inspector)
{
    struct pid_vec settled = {0};
    int64_t next = INT64_MAX;
    map_each(entry, &inspector->candidates) {
        struct candidate *candidate = entry->pointer;
        int64_t now = clock_now();
        if (inspector->worker->must_stop || candidate->due > now ||
            look_at(inspector, (pid_t)entry->key, candidate, now) || vec_push(&settled, (pid_t)entry->key) < 0)
            next = MIN(next, candidate->due);
    }
    vec_each(pid, &settled) {
        struct map_entry *entry = map_insert(&inspector->settled, *pid);
        if (entry)
            entry->number = clock_now();
        free(map_remove(&inspector->candidates, *pid));
    }
    vec_release(&settled);
    return next;
}

/* BPF copies a parent's entry at a fork. A child is ours to look at if that entry was missing or out of date. */
static bool child_needs_a_look(const struct inspector *inspector, const struct mapping_event *event)
{
    const struct map_entry *settled = map_find(&inspector->settled, event->parent);
    const struct programs *programs = inspector->state->programs;
    bool is_orphan = scope_has_pids(&inspector->state->options) && programs_follows(programs, event->pid) &&
                     !programs_follows(programs, event->parent); /* whose mappings we passed over, since it had gone */
    return is_orphan || map_find(&inspector->candidates, event->parent) ||
           (settled && (int64_t)settled->number > event->time);
}

/* By its name, where the process may be gone before its file can be read. */
static bool maps_ruby(const struct inspector *inspector, const struct mapping_event *event)
{
    return event->inode && !target_files_is_other(&inspector->files, event->inode, event->name) &&
           (event->inode == inspector->ruby_inode || strcmp(event->name, "ruby") == 0 ||
            starts_with(event->name, "libruby"));
}

static bool mapping_needs_a_look(const struct inspector *inspector, const struct mapping_event *event)
{
    const struct programs *programs = inspector->state->programs;
    struct process process;
    if (programs_find(programs, event->pid, &process) == 0) {
        const struct code_map *map = publisher_code_map(&inspector->publisher, &process);
        return event->inode || !map || !code_map_covers(map, event->start, event->end);
    }
    return event->inode && !target_files_is_other(&inspector->files, event->inode, event->name) &&
           (!scope_has_pids(&inspector->state->options) || programs_follows(programs, event->pid));
}

static void consider_all(struct inspector *inspector, const struct pid_vec *pids)
{
    vec_each(pid, pids)
        consider(inspector, *pid, clock_now(), false);
}

/* Returns whether to rest: mappings keep coming, from a JIT compiler or from processes that are not ours. */
static bool take_events(struct inspector *inspector)
{
    if (mapping_watch_quieten(inspector->state->changes.watch))
        inspector->attends_until = clock_now() + ATTENTION;
    if (!change_log_take(&inspector->state->changes, &inspector->events)) {
        struct pid_vec all = {0};
        process_list(&all);
        consider_all(inspector, &all);
        vec_release(&all);
    }

    vec_each(event, &inspector->events) {
        bool needs_a_look =
            event->parent ? child_needs_a_look(inspector, event) : mapping_needs_a_look(inspector, event);
        bool has_ruby = !event->parent && maps_ruby(inspector, event);
        struct candidate *candidate =
            needs_a_look || has_ruby ? consider(inspector, event->pid, event->time, !event->parent) : NULL;
        if (candidate && has_ruby && !candidate->is_newborn) /* it was one already, as a fork that has now exec'd */
            *candidate = (struct candidate){.since = event->time, .is_newborn = true};
        if (candidate)
            candidate->has_ruby |= has_ruby;
        if (needs_a_look && event->inode)
            inspector->attends_until = event->time + ATTENTION;
    }
    map_clear(&inspector->settled);

    for (struct job job; worker_take(inspector->worker, &job);) {
        if (job.kind == JOB_RECONSIDER)
            consider(inspector, job.pid, clock_now(), false);
        inspector->must_conclude |= job.kind == JOB_CONCLUDE;
    }
    return inspector->events.count > 0 && clock_now() > inspector->attends_until;
}

/* Looks for what the kernel does not announce. Returns when to call it next. */
static int64_t check_host(struct inspector *inspector, int64_t now)
{
    struct session_state *state = inspector->state;
    if (now - inspector->host_checked < HOST_CHECK_PERIOD)
        return inspector->host_checked + HOST_CHECK_PERIOD;

    if (change_log_renew(&state->changes, inspector->host_checked - HOST_CHECK_PERIOD)) {
        bool has_timers = pump_renew_timers(inspector->publisher.pump) == 0;
        queue_put_note(&state->queue, 0, NOTE_CPUS,
                       "A CPU came online during the recording, and gave no CPU samples%s.",
                       has_timers ? " for up to 10 s" : "");
    }
    inspector->host_checked = now;
    return now + HOST_CHECK_PERIOD;
}

static int64_t check_skips(struct inspector *inspector, int64_t now)
{
    bool matters = inspector->state->processes || scope_has_pids(&inspector->state->options);
    int64_t period = matters ? SKIP_CHECK_PERIOD : HOST_CHECK_PERIOD;
    if (now - inspector->skips_checked < period)
        return inspector->skips_checked + period;

    uint64_t skipped = programs_skipped_runs(inspector->state->programs);
    if (skipped != inspector->skipped) {
        struct pid_vec unseen = {0};
        log_debug("the kernel has not reported some forks, execs or exits; looking for them");
        repair_maps(inspector->state, &inspector->publisher, &unseen);
        consider_all(inspector, &unseen);
        vec_release(&unseen);
    }
    inspector->skipped = skipped;
    inspector->skips_checked = now;
    return now + period;
}

/* A command that was Ruby for a moment may be gone before we have looked at it. */
static void conclude(struct inspector *inspector)
{
    inspector->must_conclude = false;
    take_events(inspector);
    map_each(entry, &inspector->candidates) {
        struct departure departure;
        if (programs_find_departure(inspector->state->programs, (pid_t)entry->key, &departure) < 0)
            continue;
        while (look_at_departure(inspector, (pid_t)entry->key, entry->pointer, clock_now()))
            nanosleep(&(struct timespec){.tv_nsec = FIRST_RETRY}, NULL);
        ((struct candidate *)entry->pointer)->has_ruby = false;
    }
    inspector->state->has_ended = true;
    eventfd_write(inspector->state->end_fd, 1);
}

static void *run(void *context)
{
    struct inspector *inspector = context;
    while (!inspector->worker->must_stop) {
        int64_t next_check = MIN(check_host(inspector, clock_now()), check_skips(inspector, clock_now()));
        bool rests = take_events(inspector);
        while (inspector->must_conclude)
            conclude(inspector);
        int64_t next = look_at_candidates(inspector), now = clock_now();
        if (!inspector->worker->must_stop)
            change_log_dismiss(&inspector->state->changes);
        int64_t next_sweep = publisher_sweep(&inspector->publisher, now);
        next = MIN(next, MIN(next_sweep, next_check));

        struct mapping_watch *watch = inspector->state->changes.watch;
        if (!mapping_watch_mute(watch, rests))
            worker_sleep(inspector->worker, mapping_watch_fd(watch), rests ? MIN(next, now + REST) : next);
    }
    return NULL;
}

/* With pids, there must be a Ruby among them, or one that is still booting. */
static int check_found(const struct inspector *inspector, const struct session_options *options)
{
    bool is_booting = false;
    map_each(entry, &inspector->candidates)
        is_booting |= !((const struct candidate *)entry->pointer)->was_refused;
    if (options->scope != SCOPE_PIDS || inspector->state->processes_seen || is_booting)
        return 0;

    if (inspector->refusals) {
        log_error("none of the processes that were asked for can be profiled");
        return -ENOTSUP;
    }
    char *command = process_command(options->pids[0]);
    log_error("process %d (%.60s) is not Ruby, and nor is any of its descendants\n"
              "  Give the pid of a Ruby process, or no target at all to profile every one.",
              options->pids[0], command ?: "?");
    free(command);
    return -ENOEXEC;
}

int inspector_open(struct session_state *state, struct worker *worker, struct inspector **out)
{
    struct inspector *inspector = *out = calloc(1, sizeof(*inspector));
    if (!inspector)
        return -ENOMEM;
    inspector->state = state;
    inspector->worker = worker;
    return publisher_init(&inspector->publisher, state);
}

static void prepare_for(struct inspector *inspector, pid_t pid, bool is_named)
{
    struct identity_vec *threads = &inspector->threads;
    struct target target;
    if (tasks_identify(inspector->state->programs, pid, threads) < 0 || !(is_named || threads->items[0].is_in_scope))
        return;
    if (target_inspect(&inspector->files, pid, threads->items, threads->count, &target) == 0)
        publisher_prepare(&inspector->publisher, &target);
    target_release(&target);
}

void inspector_prepare(struct inspector *inspector, const struct session_options *options)
{
    struct pid_vec all = {0};
    bool are_named = options->scope == SCOPE_PIDS;
    if (!scope_has_pids(options))
        process_list(&all);
    size_t count = are_named ? options->pid_count : all.count;
    for (size_t i = 0; i < count && programs_are_loading(inspector->state->programs); i++)
        prepare_for(inspector, are_named ? options->pids[i] : all.items[i], are_named);
    vec_release(&all);
}

int inspector_start(struct inspector *inspector, const struct session_options *options, struct pump *pump)
{
    inspector->publisher.pump = pump;
    inspector->host_checked = inspector->skips_checked = clock_now();
    struct pid_vec pids = {0};
    int result = scope_begin(inspector->state->programs, options, &pids);
    if (result == 0 && options->scope != SCOPE_LAUNCH)
        consider_all(inspector, &pids);
    vec_release(&pids);
    TRY(result);

    look_at_candidates(inspector);
    TRY(check_found(inspector, options));
    return worker_start(inspector->worker, "pf2-inspector", run, inspector);
}

void inspector_free(struct inspector *inspector)
{
    if (!inspector)
        return;
    map_each(entry, &inspector->candidates)
        free(entry->pointer);
    map_release(&inspector->candidates);
    map_release(&inspector->settled);
    map_release(&inspector->refused);
    vec_release(&inspector->events);
    vec_release(&inspector->threads);
    target_files_release(&inspector->files);
    publisher_release(&inspector->publisher);
    free(inspector);
}
