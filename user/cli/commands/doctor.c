/* doctor: what works on this host and on each Ruby process, and how to mend what does not. */
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/doctor/checkup.h"
#include "cli/run/profiling.h"
#include "inspect/proc/cgroup.h"

struct doctor_settings {
    struct profiling_settings profiling;
    enum {
        DOCTOR_TEXT,
        DOCTOR_JSON,
    } format;
};

static const struct option_spec doctor_options[] = {
    {"format", 'f', "FORMAT", "how to print (default text)", OPTION_CHOICE,
     .offset = offsetof(struct doctor_settings, format),
     .choices = (const char *const[]){[DOCTOR_TEXT] = "text", [DOCTOR_JSON] = "json", NULL}},
    {0},
};

/* Each may be given by any of its threads, and more than once. */
static int check(const struct doctor_settings *settings, struct pid_vec *pids, struct checkup *checkup)
{
    size_t named;

    TRY(profiling_list_pids(&settings->profiling, pids, &named));
    checkup_host(checkup, settings->profiling.unsafe_kernel);
    TRY(checkup_processes(checkup, pids, named));
    TRY((settings->format == DOCTOR_JSON ? checkup_print_json : checkup_print_text)(checkup, stdout));
    return checkup_can_record(checkup) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_doctor(void *parsed, const struct invocation *call)
{
    const struct doctor_settings *settings = parsed;
    struct checkup checkup = {0};
    struct pid_vec pids = {0};

    if (call->program) {
        log_error("doctor looks at processes that are running already\n"
                  "  Start the program, then: pf2-bpf doctor -p PID");
        return EXIT_USAGE;
    }
    if (profiling_check_target(&settings->profiling, call) < 0)
        return EXIT_USAGE;

    int result = check(settings, &pids, &checkup);
    checkup_release(&checkup);
    vec_release(&pids);
    return result;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "what works on this kernel and on each Ruby found, and how to mend what does not",
    .usage = "[TARGET] [OPTIONS]",
    .description = "Tries what a recording needs of the kernel, and looks at each Ruby process without changing it. "
                   "Every \"no\" comes with its cause and its cure. It needs no privileges, and judges those that it "
                   "has: run it as you would run the profiler. The status is 1 if recording could not work.\n\n"
                   "  sudo pf2-bpf doctor\n"
                   "  sudo pf2-bpf doctor -p 4242 -f json",
    .groups = {{"Target (with none: every Ruby process)", target_options, offsetof(struct doctor_settings, profiling)},
               {"Kernel", kernel_options, offsetof(struct doctor_settings, profiling)},
               {"Output", doctor_options, 0}},
    .profiles = true,
    .settings_size = sizeof(struct doctor_settings),
    .run = run_doctor,
};
