#include "record/checks/features.h"

#include <bpf/btf.h>
#include <linux/capability.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "inspect/host/sysctl.h"
#include "record/checks/policy.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

bool features_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* The latest things that the programs need, each with a type that came with it. A vendor may have backported them. */
static const struct {
    const char *type, *feature;
} needs[] = {
    {"btf_bpf_loop", "the BPF helper bpf_loop"},
    {"btf_bpf_copy_from_user_task", "the BPF helper bpf_copy_from_user_task"},
    {"bpf_iter_task_type", "BPF iterators over one process"},
};

bool features_explain_old_kernel(void)
{
    struct btf *types = btf__parse_raw(KERNEL_BTF);
    const char *missing = NULL;
    struct utsname system = {0};

    for (size_t i = 0; types && !missing && i < ARRAY_SIZE(needs); i++) {
        if (btf__find_by_name(types, needs[i].type) < 0)
            missing = needs[i].feature;
    }
    btf__free(types);
    if (missing && uname(&system) == 0)
        log_error("this kernel, %s, lacks %s\n  Upgrade to Linux 6.1 or later. On Ubuntu 22.04, install "
                  "linux-generic-hwe-22.04.",
                  system.release, missing);
    return missing;
}

static bool proc_is_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

int features_check_privileges(void)
{
    bool has_bpf = features_has_capability(CAP_BPF), has_perfmon = features_has_capability(CAP_PERFMON);
    if (!features_has_capability(CAP_SYS_ADMIN) && !(has_bpf && has_perfmon)) {
        log_error("no privileges to profile: this process lacks %s\n"
                  "  Run with sudo, or grant CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE.",
                  has_bpf       ? "CAP_PERFMON"
                  : has_perfmon ? "CAP_BPF"
                                : "CAP_BPF and CAP_PERFMON");
        return -EPERM;
    }
    return 0;
}

int features_check_btf(void)
{
    if (access(KERNEL_BTF, R_OK) != 0) {
        log_error("this kernel has no BTF: " KERNEL_BTF " cannot be read\n"
                  "  Use Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys.");
        return -ENOTSUP;
    }
    return 0;
}

int features_check_proc(void)
{
    if (!proc_is_ours()) {
        log_error("/proc does not show this pid namespace\n  Mount one that does: mount -t proc proc /proc");
        return -ENOTSUP;
    }
    return 0;
}

/* BPF reads the host's clock, and its times are compared with ours. */
static int check_clock(void)
{
    char monotonic[128];
    sysctl_read_line("/proc/self/timens_offsets", monotonic, sizeof(monotonic));
    if (!strpbrk(monotonic, "123456789"))
        return 0;
    log_error("this process's time namespace shifts the monotonic clock, which would make wall time wrong\n"
              "  Run pf2-bpf outside that namespace. Its targets may stay inside.");
    return -ENOTSUP;
}

int features_check(void)
{
    TRY(features_check_privileges());
    TRY(features_check_btf());
    TRY(features_check_proc());
    TRY(check_clock());
    return policy_check();
}

int features_explain_load(int error)
{
    if (features_explain_old_kernel())
        return error;
    if (error == -EPERM)
        policy_explain_denial("BPF", error);
    else
        log_error("cannot load the BPF programs: %s\n  Run again with --verbose for the kernel's reason.",
                  strerror(-error));
    return error;
}

/* The kernel shares the highest rate out among its ticks, and stops a timer at the sample that uses up a share. */
bool features_would_throttle(double rate, long highest, long ticks)
{
    return (long)ceil(rate / (double)ticks) >= howmany(highest, ticks);
}

/* 0 if it cannot be told. */
static long kernel_ticks(void)
{
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || tick.tv_nsec == 0)
        return 0;
    return lround((double)NS_PER_S / (double)tick.tv_nsec);
}

double features_allowed_rate(double rate)
{
    long highest = sysctl_read("perf_event_max_sample_rate"), ticks = kernel_ticks();
    if (highest <= 0 || (lround(rate) <= highest && !(ticks && features_would_throttle(rate, highest, ticks))))
        return rate;
    return MIN(rate, (double)highest / 2);
}

static void warn_of_throttling(double rate, long highest)
{
    long ticks = kernel_ticks();
    if (ticks && features_would_throttle(rate, highest, ticks))
        log_warn("kernel.perf_event_max_sample_rate is %ld, so at %.0f Hz CPU time may come out too low\n"
                 "  Set: sysctl kernel.perf_event_max_sample_rate=%.0f",
                 highest, rate, rate + 2 * (double)ticks);
}

int features_check_rate(double rate)
{
    long highest = sysctl_read("perf_event_max_sample_rate");
    if (highest == SYSCTL_ABSENT)
        return 0;
    if (lround(rate) <= highest) {
        warn_of_throttling(rate, highest);
        return 0;
    }
    log_error("kernel.perf_event_max_sample_rate is %ld, so at %.0f Hz the kernel would skip samples unannounced\n"
              "  Lower -F, or set: sysctl kernel.perf_event_max_sample_rate=%.0f",
              highest, rate, 2 * rate);
    return -ERANGE;
}

int features_explain_perf(int error)
{
    bool is_denied = error == -EACCES || error == -EPERM;
    long paranoid = sysctl_read("perf_event_paranoid");

    if (is_denied && paranoid > 2 && !features_has_capability(CAP_SYS_ADMIN))
        log_error("cannot open perf events: kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN\n"
                  "  Run with sudo, or set: sysctl kernel.perf_event_paranoid=2",
                  paranoid);
    else if (is_denied)
        policy_explain_denial("perf events", error);
    else
        log_error("cannot open perf events: %s\n  They need CONFIG_PERF_EVENTS, and two descriptors for each CPU.",
                  strerror(-error));
    return error;
}
