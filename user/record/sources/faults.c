/* The source of samples of page faults (bpf/faults.bpf.c). */
#include <linux/perf_event.h>
#include <string.h>

#include "record/sources/source.h"

#define FAULTS_A_SAMPLE 61 /* a prime, so that no loop over pages keeps in step with it */

static bool is_wanted(const struct session_options *options)
{
    return options->faults;
}

static void start(struct session_state *state)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = FAULTS_A_SAMPLE};
    int result = perf_open_on_cpus(&attributes, programs_fd(state->programs, "on_fault"), &state->events);
    if (result < 0)
        queue_put_note(&state->queue, 0, NOTE_FAULTS, "Page faults could not be sampled: %s.", strerror(-result));
}

const struct source fault_source = {
    .name = "fault",
    .is_wanted = is_wanted,
    .programs = {"on_fault"},
    .stacks_a_second = 4000,
    .stacks = 1 << SOURCE_FAULT,
    .counter = COUNTER_LOST_FAULT_SAMPLES,
    .ring_loss = LOSS_FAULT_SAMPLES,
    .queue_loss = LOSS_FAULT_SAMPLES,
    .start = start,
};
