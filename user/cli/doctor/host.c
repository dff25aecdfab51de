/* The checks of the kernel, its settings and our privileges. */
#include <linux/capability.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/doctor/checkup.h"
#include "inspect/host/hazards.h"
#include "inspect/host/kernel.h"
#include "inspect/host/sysctl.h"
#include "inspect/host/throttle.h"
#include "inspect/proc/cgroup.h"
#include "inspect/proc/maps.h"
#include "inspect/process/obstacle.h"
#include "record/capture/probes.h"
#include "record/capture/tasks.h"
#include "record/capture/watchpoints.h"
#include "record/checks/features.h"
#include "record/checks/policy.h"
#include "record/sources/table.h"

#define TRIAL_RING_SIZE (1 << 20)
#define YAMA_FORBIDS_ALL 3
#define USUAL_HIGHEST_RATE 1000
#define ASK_AGAIN "Mend the first \"no\" of the host, and ask again."

/* Each either sets its finding or logs the cause and cure of a no. */
typedef void check_function(struct checkup *checkup, struct finding *finding);

static void set_untried(struct finding *finding)
{
    finding_set(finding, VERDICT_UNKNOWN, "not tried\n  " ASK_AGAIN);
}

static void check_kernel(struct checkup *checkup, struct finding *finding)
{
    const struct kernel *kernel = &checkup->kernel;
    struct hazard_found found = hazard_find(kernel, EXPOSURE_SAMPLING);

    if (!checkup->programs && features_explain_old_kernel())
        return;
    if (checkup->unsafe_kernel || hazard_check_sampling(kernel) == 0)
        finding_yes(finding, "Linux %s on %s%s%s", kernel->names.release, kernel->names.machine,
                    found.hazard ? ", by --unsafe-kernel, though " : "", found.hazard ? found.hazard->harm : "");
}

/* Returns whether a recording would leave that feature off. `option` brings it back. */
static bool tell_hazard(const struct checkup *checkup, struct finding *finding, enum exposure exposure,
                        const char *option)
{
    struct hazard_found found = hazard_find(&checkup->kernel, exposure);

    if (!found.hazard || checkup->unsafe_kernel)
        return false;
    finding_no(finding, "they are left off, since %s\n  %s, or give %s.", found.cause, found.cure, option);
    return true;
}

static void check_btf(struct checkup *checkup, struct finding *finding)
{
    (void)checkup;
    if (features_check_btf() == 0)
        finding_yes(finding, "the kernel describes its own types");
}

static void check_capabilities(struct checkup *checkup, struct finding *finding)
{
    (void)checkup;
    if (features_check_privileges() == 0)
        finding_yes(finding, "this process has %s",
                    features_has_capability(CAP_SYS_ADMIN) ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
}

static void check_proc(struct checkup *checkup, struct finding *finding)
{
    (void)checkup;
    if (features_check_proc() == 0)
        finding_yes(finding, "it shows this pid namespace");
}

static void check_policy(struct checkup *checkup, struct finding *finding)
{
    if (checkup->host[HOST_CAPABILITIES].verdict != VERDICT_YES)
        set_untried(finding);
    else if (policy_check() == 0)
        finding_yes(finding, "no seccomp filter, user namespace, lockdown or security module forbids BPF");
}

/* They are told to follow pids and given none, so they look at no process. */
static void check_bpf(struct checkup *checkup, struct finding *finding)
{
    struct settings settings = {
        .ring_size = TRIAL_RING_SIZE, .follows_pids = true, .native = true, .kernel = true, .ticks_read_stacks = true};
    struct identity_vec threads = {0};

    for (enum host_check check = HOST_BTF; check < HOST_BPF; check++) {
        if (checkup->host[check].verdict != VERDICT_YES) {
            set_untried(finding);
            return;
        }
    }
    if (sources_load(NULL, settings, &checkup->programs) < 0)
        return;

    int result = tasks_identify(checkup->programs, getpid(), &threads);
    vec_release(&threads);
    result = result < 0 ? features_explain_load(result) : programs_await(checkup->programs);
    if (result == 0) {
        finding_yes(finding, "the programs load and attach");
    } else {
        programs_free(checkup->programs);
        checkup->programs = NULL;
    }
}

static void check_perf_events(struct checkup *checkup, struct finding *finding)
{
    long paranoid = sysctl_read("perf_event_paranoid");
    struct fd_vec timers = {0};

    if (!checkup->programs)
        finding_set(finding, VERDICT_UNKNOWN, "not tried; kernel.perf_event_paranoid is %ld\n  %s", paranoid,
                    paranoid > 2 && !features_has_capability(CAP_SYS_ADMIN)
                        ? "Above 2 they need CAP_SYS_ADMIN: run with sudo."
                        : ASK_AGAIN);
    else if (perf_open_timers(programs_fd(checkup->programs, "on_timer"), NS_PER_S, &timers) == 0)
        finding_yes(finding, "a timer opens on each of %zu CPUs; kernel.perf_event_paranoid is %ld", timers.count,
                    paranoid);
    perf_close(&timers);
}

static void check_ptrace(struct checkup *checkup, struct finding *finding)
{
    long scope = sysctl_read("yama/ptrace_scope");

    (void)checkup;
    if (scope >= YAMA_FORBIDS_ALL)
        finding_no(finding,
                   "kernel.yama.ptrace_scope is %ld, so nobody may read another process's memory\n"
                   "  Set it to 2 or less in /etc/sysctl.d, and reboot: it cannot be lowered while the kernel runs.",
                   scope);
    else if (!features_has_capability(CAP_SYS_PTRACE))
        finding_no(finding, "without CAP_SYS_PTRACE %s\n  Run with sudo, or grant that capability.",
                   scope > 0 ? "and under kernel.yama.ptrace_scope, no running process can be read"
                             : "only this user's own processes can be read");
    else
        finding_yes(finding, "this process has CAP_SYS_PTRACE");
}

static void check_sample_rate(struct checkup *checkup, struct finding *finding)
{
    long rate = sysctl_read("perf_event_max_sample_rate");

    (void)checkup;
    if (rate == SYSCTL_ABSENT)
        finding_set(finding, VERDICT_UNKNOWN,
                    "kernel.perf_event_max_sample_rate cannot be read\n  It needs CONFIG_PERF_EVENTS, and /proc/sys.");
    else if (rate < USUAL_HIGHEST_RATE)
        finding_no(finding,
                   "kernel.perf_event_max_sample_rate is %ld, and a higher -F is refused\n"
                   "  Keep -F below it, or set: sysctl kernel.perf_event_max_sample_rate=10000",
                   rate);
    else
        finding_yes(finding, "kernel.perf_event_max_sample_rate is %ld", rate);
}

static void check_kernel_frames(struct checkup *checkup, struct finding *finding)
{
    long restriction = sysctl_read("kptr_restrict");

    if (tell_hazard(checkup, finding, EXPOSURE_KERNEL_FRAMES, "--unsafe-kernel") ||
        tell_hazard(checkup, finding, EXPOSURE_WAITING_KERNEL_FRAMES, "--unsafe-kernel"))
        return;
    if (kernel_shows_addresses())
        finding_yes(finding, "/proc/kallsyms names them; kernel.kptr_restrict is %ld", restriction);
    else
        finding_no(finding,
                   "/proc/kallsyms gives no addresses, so they show as one [kernel]; kernel.kptr_restrict is %ld\n  %s",
                   restriction,
                   restriction >= 2                      ? "Set: sysctl kernel.kptr_restrict=1"
                   : features_has_capability(CAP_SYSLOG) ? "In a container, unmask /proc/kallsyms."
                                                         : "Run with sudo, or grant CAP_SYSLOG.");
}

__attribute__((noinline)) static void never_called(void)
{
    __asm__ volatile("nop");
}

static int try_uprobe(const struct programs *programs)
{
    uintptr_t address = (uintptr_t)never_called;
    struct mapping_vec maps = {0};
    struct uprobe_vec uprobes = {0};

    const struct mapping *code = maps_read(getpid(), &maps) == 0 ? maps_find(&maps, address) : NULL;
    int file = code ? maps_open_file(getpid(), code) : -ENOENT;
    struct probe probe = {programs_get(programs, "on_gc"), .offset = code ? address - code->start + code->offset : 0};
    int result = file < 0 ? file : probes_set(&probe, getpid(), file, &uprobes);
    if (file >= 0)
        close(file);
    probes_remove(&uprobes);
    maps_release(&maps);
    return result;
}

static int try_watchpoint(const struct programs *programs)
{
    static uint64_t never_written;
    struct fd_vec events = {0};

    struct watchpoint watchpoint = {.address = (uintptr_t)&never_written};
    int result = watchpoints_open(&watchpoint, programs_fd(programs, "on_refill"), getpid(), &events);
    perf_close(&events);
    return result;
}

static bool load_probes(struct checkup *checkup, struct finding *finding)
{
    int result = checkup->programs ? sources_load_probes(NULL, checkup->programs) : -ENOENT;

    if (!checkup->programs)
        set_untried(finding);
    else if (result < 0)
        features_explain_load(result);
    return result == 0;
}

static void check_uprobes(struct checkup *checkup, struct finding *finding)
{
    if (tell_hazard(checkup, finding, EXPOSURE_UPROBES, "--probes always") || !load_probes(checkup, finding))
        return;

    int result = try_uprobe(checkup->programs);
    if (result == 0)
        finding_yes(finding, "one was set on this process");
    else if ((result == -EACCES || result == -EPERM) && !features_has_capability(CAP_SYS_ADMIN))
        finding_no(finding, "uprobes need CAP_SYS_ADMIN\n"
                            "  Run with sudo, or do without: sampling gives the GVL and GC figures.");
    else
        finding_no(finding,
                   "the kernel sets no uprobe: %s\n"
                   "  They need CONFIG_UPROBE_EVENTS and /sys. Without them sampling gives the GVL and GC figures.",
                   strerror(-result));
}

static void check_watchpoints(struct checkup *checkup, struct finding *finding)
{
    struct obstacle obstacle = obstacle_to_watchpoints();
    if (obstacle.cause) {
        finding_no(finding, "%s\n  %s", obstacle.cause, obstacle.cure);
        return;
    }
    if (!load_probes(checkup, finding))
        return;

    int result = try_watchpoint(checkup->programs);
    if (result == 0)
        finding_yes(finding, "one was set on this process");
    else
        finding_no(finding,
                   "the kernel sets no hardware watchpoint: %s\n"
                   "  They need perf events, CONFIG_HAVE_HW_BREAKPOINT, and a hypervisor that passes them on.",
                   strerror(-result));
}

static void check_cgroups(struct checkup *checkup, struct finding *finding)
{
    char *root;

    (void)checkup;
    if (cgroup_find_root(&root) == 0)
        finding_yes(finding, "v2 is mounted at %s", root);
    free(root);
}

static void check_no_quota(struct checkup *checkup, struct finding *finding)
{
    struct throttle throttle;

    (void)checkup;
    throttle_open(&throttle);
    if (throttle.quota > 0)
        finding_no(finding,
                   "this process has a CPU quota of %.3g cores, and a throttled profiler slows its tick\n"
                   "  Remove the quota: a profiler that is stopped while it reads a target can hold the target up.",
                   throttle.quota);
    else
        finding_yes(finding, "nothing throttles this process");
    throttle_close(&throttle);
}

void checkup_host(struct checkup *checkup, bool unsafe_kernel)
{
    /* An old kernel may have all that we need backported, so it is judged after the programs have been tried. */
    static const struct {
        enum host_check check;
        check_function *run;
    } checks[HOST_CHECKS] = {
        {HOST_BTF, check_btf},
        {HOST_CAPABILITIES, check_capabilities},
        {HOST_PROC, check_proc},
        {HOST_POLICY, check_policy},
        {HOST_BPF, check_bpf},
        {HOST_KERNEL, check_kernel},
        {HOST_PERF_EVENTS, check_perf_events},
        {HOST_PTRACE, check_ptrace},
        {HOST_SAMPLE_RATE, check_sample_rate},
        {HOST_KERNEL_FRAMES, check_kernel_frames},
        {HOST_UPROBES, check_uprobes},
        {HOST_WATCHPOINTS, check_watchpoints},
        {HOST_CGROUPS, check_cgroups},
        {HOST_NO_QUOTA, check_no_quota},
    };

    checkup->kernel = kernel_running();
    checkup->unsafe_kernel = unsafe_kernel;
    for (size_t i = 0; i < HOST_CHECKS; i++) {
        struct finding *finding = &checkup->host[checks[i].check];
        struct strbuf logged = {0};

        log_divert(&logged);
        checks[i].run(checkup, finding);
        log_divert(NULL);
        if (logged.length)
            finding_no(finding, "%s", logged.data);
        strbuf_release(&logged);
    }
}
