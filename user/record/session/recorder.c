#include "record/session/recorder.h"

#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/thread.h"
#include "inspect/host/kernel.h"
#include "inspect/host/steal.h"
#include "record/account/account.h"
#include "record/capture/tasks.h"

#define STEAL_PERIOD (5 * NS_PER_S)

enum {
    MESSAGE_FINISH = MESSAGE_KINDS
};

struct recorder {
    struct session_state *state;
    struct host_identity host;
    struct account *account;
    pthread_t thread;
    bool is_running;
    int64_t committed;
    struct code_change_vec changes; /* that bear on the batch in hand */

    struct steal_reading steal;
    int64_t steal_read_at;

    /* The request of the one caller that is waiting. */
    struct store_writer *next;
    bool commits;
    int result;
    sem_t is_done;
};

static void check(struct recorder *recorder, int result)
{
    if (result == -ENOMEM && !recorder->state->error)
        log_error("out of memory\n  Profile fewer processes, or at a lower rate.");
    if (result < 0) {
        recorder->state->error = recorder->state->error ?: result;
        eventfd_write(recorder->state->end_fd, 1);
    }
}

static void publish_totals(struct recorder *recorder)
{
    struct account_totals totals = account_totals(recorder->account);
    recorder->state->samples = totals.samples;
    recorder->state->lost = totals.lost;
}

static void watch_steal(struct recorder *recorder, int64_t time)
{
    if (!recorder->state->processes ||
        time - recorder->steal_read_at < MIN(time - recorder->state->start, 4 * STEAL_PERIOD) / 4)
        return;
    struct steal_reading now = steal_read();
    account_set_steal(recorder->account, steal_between(recorder->steal, now));
    recorder->steal = now;
    recorder->steal_read_at = time;
}

static bool describe(void *context, const struct process_event *process, struct description *description)
{
    const struct session_state *state = context;
    struct thread_identity identity = {
        .start_time = process->start_time, .exec_count = process->exec_count, .pid = process->pid};
    description_read(description, process->pid);
    if (tasks_is_still_there(state->programs, &identity, NULL))
        return true;
    description_release(description);
    return false;
}

static bool name_kernel_address(void *programs, uint64_t address, const char **name)
{
    return programs_name_kernel_address(programs, address, name);
}

/* Returns false after the last. */
static bool take(struct recorder *recorder, const struct record_header *record, size_t size)
{
    int64_t time = (int64_t)record->time;
    if (record->kind == MESSAGE_FINISH) {
        bool goes_on = recorder->next != NULL;
        recorder->result = recorder->commits ? account_finish(recorder->account, time, recorder->next) : 0;
        recorder->committed = time;
        publish_totals(recorder);
        sem_post(&recorder->is_done);
        return goes_on;
    }
    if (record->kind != MESSAGE_CLOCK) {
        check(recorder, account_take(recorder->account, record, size));
    } else {
        watch_steal(recorder, time);
        check(recorder, account_commit(recorder->account, time));
        recorder->committed = time;
    }
    return true;
}

static void *run(void *context)
{
    struct recorder *recorder = context;
    struct strbuf batch = {0};

    for (bool goes_on = true; goes_on;) {
        queue_take(&recorder->state->queue, &batch);
        check(recorder, batch.failed ? -ENOMEM : 0);
        check(recorder,
              change_log_catch_up(&recorder->state->changes, recorder->committed - NS_PER_S, &recorder->changes));
        size_t position = 0, size;
        for (const struct record_header *record; goes_on && (record = queue_next(&batch, &position, &size));)
            goes_on = take(recorder, record, size);
        publish_totals(recorder);
    }
    strbuf_release(&batch);
    return NULL;
}

int recorder_start(struct session_state *state, struct store_writer *writer, struct recorder **out)
{
    struct recorder *recorder = *out = calloc(1, sizeof(*recorder));
    if (!recorder)
        return -ENOMEM;
    const struct session_options *options = &state->options;
    recorder->host = host_identity_read();
    struct recording_event recording = {
        .start = state->start,
        .unix_start = clock_read(CLOCK_REALTIME) - (clock_now() - state->start),
        .period = options->period,
        .host = options->node ?: recorder->host.name,
        .boot_id = recorder->host.boot_id[0] ? recorder->host.boot_id : NULL,
        .has_cpu = options->mode != MODE_WALL,
        .has_wall = options->mode != MODE_CPU,
        .has_gvl = options->mode != MODE_CPU && !options->no_gvl,
        .has_waits = options->mode != MODE_CPU,
        .has_gc = !options->no_gc,
        .has_alloc = options->alloc,
        .has_alloc_bytes = options->alloc,
        .has_retained = options->retained,
        .has_faults = options->faults,
        .has_requests = state->has_hooks,
        .has_native = !options->no_native,
        .has_kernel = !options->no_kernel,
    };

    recorder->state = state;
    recorder->committed = state->start;
    recorder->steal = steal_read();
    sem_init(&recorder->is_done, 0, 0);
    struct account_links links = {programs_names(state->programs),
                                  &recorder->changes,
                                  describe,
                                  state,
                                  process_read_size,
                                  {kernel_shows_addresses() ? name_kernel_address : NULL, state->programs}};
    recorder->account = account_new(&recording, &links, writer);
    if (!recorder->account)
        return -ENOMEM;
    TRY(thread_start(&recorder->thread, "pf2-recorder", run, recorder));
    recorder->is_running = true;
    return 0;
}

static void request_finish(void *context, int64_t time)
{
    struct queue *queue = context;
    queue_put(queue, &(struct record_header){.kind = MESSAGE_FINISH, .time = time}, sizeof(struct record_header));
    queue_hand_over(queue);
}

int recorder_finish(struct recorder *recorder, struct pump *pump, struct store_writer *next, bool commits)
{
    if (!recorder || !recorder->is_running)
        return 0;
    recorder->next = next;
    recorder->commits = commits;
    pump_flush(pump, request_finish, &recorder->state->queue);
    while (sem_wait(&recorder->is_done) != 0)
        continue;

    if (!next) {
        pthread_join(recorder->thread, NULL);
        recorder->is_running = false;
    }
    return recorder->result;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    account_free(recorder->account);
    vec_release(&recorder->changes);
    free(recorder);
}
