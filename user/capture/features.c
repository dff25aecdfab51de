#include "capture/features.h"

#include <linux/capability.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

bool features_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* An old kernel may have all that we need backported, so this is asked only after something has failed. */
bool features_explain_old_kernel(void)
{
    struct utsname system;
    char *rest;
    if (uname(&system) != 0)
        return false;
    long major = strtol(system.release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    if (major > 6 || (major == 6 && minor >= 1))
        return false;
    log_error("this kernel is %s, and pf2-bpf needs Linux 6.1 or later\n  Upgrade the kernel.", system.release);
    return true;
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
        if (!features_explain_old_kernel())
            log_error("this kernel has no BTF: " KERNEL_BTF " cannot be read\n"
                      "  Use a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys.");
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

int features_check(void)
{
    return features_check_privileges() ?: features_check_btf() ?: features_check_proc();
}

int features_explain_load(int error)
{
    if (features_explain_old_kernel())
        return error;
    if (error == -EPERM)
        log_error("the kernel does not let this process load BPF programs\n"
                  "  In a container, let seccomp allow bpf and perf_event_open, and leave the user namespace.\n"
                  "  Kernel lockdown in confidentiality mode forbids it too.");
    else
        log_error("cannot load the BPF programs: %s\n  Run again with --verbose for the kernel's reason.",
                  strerror(-error));
    return error;
}

long features_sysctl(const char *name)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/sys/kernel/%s", name);
    FILE *file = fopen(text, "re");
    long value = file && fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : SYSCTL_ABSENT;
    if (file)
        fclose(file);
    return value;
}

int features_check_rate(double rate)
{
    long highest = features_sysctl("perf_event_max_sample_rate");
    if (highest == SYSCTL_ABSENT || lround(rate) <= highest)
        return 0;
    log_error("kernel.perf_event_max_sample_rate is %ld, so at %.0f Hz the kernel would skip samples unannounced\n"
              "  Lower -F, or set: sysctl kernel.perf_event_max_sample_rate=%.0f",
              highest, rate, 2 * rate);
    return -ERANGE;
}

int features_explain_perf(int error)
{
    bool is_denied = error == -EACCES || error == -EPERM;
    long paranoid = features_sysctl("perf_event_paranoid");

    if (is_denied && paranoid > 2 && !features_has_capability(CAP_SYS_ADMIN))
        log_error("cannot open perf events: kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN\n"
                  "  Run with sudo, or set: sysctl kernel.perf_event_paranoid=2",
                  paranoid);
    else if (is_denied)
        log_error("cannot open perf events: %s\n  In a container, let seccomp allow perf_event_open.",
                  strerror(-error));
    else
        log_error("cannot open perf events: %s\n  They need CONFIG_PERF_EVENTS, and two descriptors for each CPU.",
                  strerror(-error));
    return error;
}
