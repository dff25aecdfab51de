/* A uprobe that names those of Sidekiq's jobs that use no socket (bpf/hooks/jobs.h). */
#include "record/sources/source.h"

static bool is_wanted(const struct session_options *options)
{
    return options->probes != PROBES_NEVER && !options->no_requests;
}

const struct source job_source = {
    .name = "job",
    .is_wanted = is_wanted,
    .programs = {"on_constant_lookup"},
    .counter = COUNTER_LOST_SOCKET_EVENTS,
    .ring_loss = LOSS_SOCKET_EVENTS,
    .queue_loss = LOSS_SOCKET_EVENTS,
    .uprobes =
        &(const struct source_uprobes){
            .set = PROBE_SET_JOBS,
            .sites = {{"on_constant_lookup", .kind = SITE_CONSTANT_LOOKUP}},
            .command = "sidekiq",
        },
};
