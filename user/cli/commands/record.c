/* record: profile into a recording, export it, and print its summary. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/run/profiling.h"
#include "cli/run/record_outputs.h"

#define STATUS_PERIOD (250 * NS_PER_MS)

struct record_settings {
    struct profiling_settings profiling;
    struct text_vec outputs;
    int format; /* in the table, or -1 */
    bool quiet;
};

static const struct option_spec record_options[] = {
    {"output", 'o', "FILE",
     "write here (default pf2-TIME.pf2); may repeat. The ending gives the format: .pf2 for a recording, or .txt .json "
     ".folded .pb.gz .pprof .firefox.json .speedscope.json .svg .html .htm .dot .otlp",
     OPTION_LIST, .offset = offsetof(struct record_settings, outputs)},
    {"format", 'f', "FORMAT",
     "write this to each output that is no .pf2, or else to standard output, which -o - also names", OPTION_CHOICE,
     offsetof(struct record_settings, format), .choice_at = format_name_at},
    {"quiet", 'q', NULL, "no status line and no summary", OPTION_FLAG,
     .offset = offsetof(struct record_settings, quiet)},
    {0},
};

static const char *processes_word(uint32_t count)
{
    return count == 1 ? "process" : "processes";
}

static void announce(const struct profiling *run, bool quiet)
{
    uint32_t count = run->status.processes;

    if (run->options.scope == SCOPE_LAUNCH)
        return;
    if (run->status.processes_seen == 0)
        log_info("no Ruby is running%s%s yet; waiting for one (Ctrl-C stops)", run->options.cgroup ? " in " : "",
                 run->options.cgroup ?: "");
    else if (!quiet)
        log_info("recording %" PRIu32 " Ruby %s at %.4g Hz (Ctrl-C stops)", count, processes_word(count),
                 (double)NS_PER_S / (double)run->options.period);
}

static void show_status(const struct profiling *run)
{
    const struct session_status *status = &run->status;
    int64_t seconds = (clock_now() - run->started) / NS_PER_S;
    char line[128];

    snprintf(line, sizeof(line), "%" PRId64 ":%02" PRId64 "  %" PRIu32 " %s  %" PRIu64 " samples  %" PRIu64 " lost",
             seconds / 60, seconds % 60, status->processes, processes_word(status->processes), status->samples,
             status->lost);
    log_status(line);
}

static void watch(struct profiling *run, bool quiet)
{
    bool is_launched = run->options.scope == SCOPE_LAUNCH;
    bool has_terminal = !quiet && isatty(STDERR_FILENO);
    int looks_since_exit = 0;

    while (profiling_wait(run, has_terminal || is_launched ? clock_now() + STATUS_PERIOD : INT64_MAX, -1) !=
           PROFILING_OVER) {
        /* While the command runs the terminal is its own, and a status line would garble what it prints. */
        if (run->launch.is_running)
            continue;
        if (is_launched && ++looks_since_exit == 2)
            log_info("%s has exited, but processes that it started still run; recording them (Ctrl-C stops)",
                     run->launch.name);
        if (has_terminal && (!is_launched || looks_since_exit >= 2))
            show_status(run);
    }
    if (has_terminal)
        log_status(NULL);
}

static void tell_outputs(const struct record_outputs *outputs)
{
    for (size_t i = 0; i < outputs->exports.count; i++)
        if (outputs->exports.items[i].is_written && strcmp(outputs->exports.items[i].path, "-") != 0)
            log_info("wrote %s", outputs->exports.items[i].path);
    if (outputs->recording && !outputs->recording_error)
        log_info("wrote %s; for a flame graph: pf2-bpf report %s -o profile.html", outputs->recording,
                 outputs->recording);
}

static int present(struct record_outputs *outputs, const struct profiling *run, bool quiet)
{
    struct write_options options = {0};
    FILE *out = run->options.scope == SCOPE_LAUNCH || outputs->takes_stdout ? stderr : stdout;
    struct profile *profile;

    if (quiet && outputs->exports.count == 0)
        return record_outputs_close(outputs, NULL);
    TRY(record_outputs_close(outputs, &profile));
    options.view.metric = profile_shown_metric(profile, METRIC_CPU);

    int result = record_outputs_export(outputs, profile, &options);
    if (!quiet) {
        write_options_fit(&options, out);
        /* The files are what counts: a reader of the summary that has gone, as `head` does, is no failure. */
        write_text(profile, &options, out);
        fflush(out);
    }
    if (!quiet)
        tell_outputs(outputs);
    profile_free(profile);
    return outputs->recording_error ?: result;
}

static int record(struct profiling *run, struct record_outputs *outputs, bool quiet)
{
    TRY(record_outputs_open(outputs, &run->user));
    TRY(profiling_start(run, outputs->writer));
    announce(run, quiet);
    watch(run, quiet);

    int result = profiling_stop(run);
    if (run->status.processes_seen == 0 && run->options.scope == SCOPE_LAUNCH)
        log_warn("no Ruby was found in %s or in what it started", run->launch.name);
    if (result < 0 && !run->status.has_ended && record_outputs_go_on_in_memory(outputs) &&
        profiling_start(run, outputs->writer) == 0) {
        watch(run, quiet);
        profiling_stop(run);
    }

    /* Whatever has failed, what was committed is shown. */
    int presented = present(outputs, run, quiet);
    return result ?: presented;
}

static int run_record(void *parsed, const struct invocation *call)
{
    const struct record_settings *settings = parsed;
    struct record_outputs outputs = {0};
    struct profiling run;

    if (record_outputs_plan(&outputs, &settings->outputs, settings->format < 0 ? NULL : &formats[settings->format]) <
        0) {
        record_outputs_release(&outputs);
        return EXIT_USAGE;
    }

    int result = profiling_prepare(&run, &settings->profiling, call);
    if (result == 0)
        result = record(&run, &outputs, settings->quiet);
    record_outputs_release(&outputs);
    return profiling_finish(&run, result);
}

const struct command record_command = {
    .name = "record",
    .summary = "profile, write a recording and print its summary (the default)",
    .usage = "[TARGET] [OPTIONS]\n[OPTIONS] -- COMMAND...",
    .description = "Profiles Ruby processes, writes a recording and prints its summary. The word record may be left "
                   "out. Under sudo the files belong to the user who invoked it, and COMMAND runs as that user.\n\n"
                   "  sudo pf2-bpf -d 30s\n"
                   "  sudo pf2-bpf -p 4242 -o web.pf2 -o web.html\n"
                   "  sudo pf2-bpf -F 997 -- ruby bench.rb",
    .groups = {PROFILING_GROUPS(struct record_settings, profiling), {"Output", record_options, 0}},
    .profiles = true,
    .settings_size = sizeof(struct record_settings),
    .defaults = &(const struct record_settings){.format = -1},
    .run = run_record,
};
