/* heap: snapshots of memory, in a recording that has nothing else. It needs no BPF. */
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "cli/commands/commands.h"
#include "cli/run/profiling.h"
#include "cli/run/record_outputs.h"
#include "record/session/snapshots.h"

struct heap_settings {
    struct profiling_settings profiling;
    struct text_vec outputs;
    int format; /* or -1 */
    bool no_holders;
    int64_t max_memory;
};

static const char *const heap_formats[] = {"text", "json", "html", NULL};

static const char *parse_limit(const char *text, void *field)
{
    return parse_size(text, field) == 0 && *(int64_t *)field > 0 ? NULL : "a size such as 2G";
}

#define FIELD(name) .offset = offsetof(struct heap_settings, name)
static const struct option_spec heap_options[] = {
    {"duration", 'd', "TIME", "take a second snapshot after this long, or at Ctrl-C, and show what grew", OPTION_TIME,
     FIELD(profiling.duration)},
    {"no-holders", 0, NULL, "only count the objects, which is quicker and takes no memory", OPTION_FLAG,
     FIELD(no_holders)},
    {"max-memory", 0, "SIZE", "the most that finding the holders may take (default: a quarter of the host's)",
     OPTION_CUSTOM, FIELD(max_memory), .parse = parse_limit},
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE, FIELD(format),
     .choices = heap_formats},
    {"output", 'o', "FILE", "write here too; may repeat. A .pf2 keeps the snapshots for report and diff", OPTION_LIST,
     FIELD(outputs)},
    {0},
};

static int plan_outputs(struct record_outputs *outputs, const struct heap_settings *settings)
{
    TRY(record_outputs_plan(outputs, &settings->outputs,
                            settings->format < 0 ? NULL : format_by_name(heap_formats[settings->format])));
    vec_each(export, &outputs->exports) {
        if (export->format->one_metric || export->format->is_binary) {
            log_error(
                "%s is a format for stacks, and a snapshot has none\n  End the name in one of: .pf2 .txt .json .html",
                export->path);
            return -EINVAL;
        }
    }
    return 0;
}

static void wait_until(int64_t deadline)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    for (struct timespec left; clock_now() < deadline;) {
        left = clock_timespec(MAX(deadline - clock_now(), 0));
        if (sigtimedwait(&signals, NULL, &left) > 0)
            break;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static int take(struct snapshots *snapshots, const struct heap_settings *settings)
{
    struct pid_vec pids = {0};
    size_t named;
    int64_t start = clock_now();
    int result = profiling_list_pids(&settings->profiling, &pids, &named) ?: snapshots_begin(snapshots, &pids, named);
    vec_release(&pids);
    TRY(result);
    if (settings->profiling.duration) {
        log_info("the second snapshot follows in %s (Ctrl-C takes it now)",
                 units_time(MAX(start + settings->profiling.duration - clock_now(), 0)).text);
        wait_until(start + settings->profiling.duration);
        TRY(snapshots_repeat(snapshots));
    }
    return snapshots_commit(snapshots);
}

static int show(struct record_outputs *outputs)
{
    struct write_options options = {0};
    struct profile *profile;
    TRY(record_outputs_close(outputs, &profile));
    int result = record_outputs_export(outputs, profile, &options);
    write_options_fit(&options, stdout);
    int printed = outputs->takes_stdout ? 0 : format_write(format_by_name("text"), profile, &options, stdout);
    profile_free(profile);
    return outputs->recording_error ?: result ?: printed == -EPIPE ? 0 : printed;
}

static int run_heap(void *parsed, const struct invocation *call)
{
    const struct heap_settings *settings = parsed;
    struct record_outputs outputs = {.needs_no_file = true};
    struct user user = user_invoking();
    struct snapshots snapshots = {.limit = settings->no_holders ? 0 : settings->max_memory ?: -1};
    int result = EXIT_USAGE;
    if (call->program)
        log_error("heap looks at processes that are running already\n  Start the program, then: pf2-bpf heap -p PID");
    else if (profiling_check_target(&settings->profiling, call) == 0 && plan_outputs(&outputs, settings) == 0)
        result = record_outputs_open(&outputs, &user);
    snapshots.writer = outputs.writer;
    result = result ?: take(&snapshots, settings) ?: show(&outputs) ?: snapshots.error;
    snapshots_release(&snapshots);
    record_outputs_release(&outputs);
    return result;
}

const struct command heap_command = {
    .name = "heap",
    .summary = "where memory is, what is alive, who holds it, and what grew",
    .usage = "[TARGET] [OPTIONS]",
    .description = "Reads each Ruby process's memory from outside. It needs no BPF, does not stop the process, and "
                   "reads names and sizes, never a value.\n\n"
                   "  sudo pf2-bpf heap -p 4242\n"
                   "  sudo pf2-bpf heap -p 4242 -d 30s -o leak.html",
    .groups = {{"Target (with none: every Ruby process)", target_options, offsetof(struct heap_settings, profiling)},
               {"Options", heap_options, 0}},
    .profiles = true,
    .settings_size = sizeof(struct heap_settings),
    .defaults = &(const struct heap_settings){.format = -1},
    .run = run_heap,
};
