#include "record/capture/perf.h"

#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/checks/features.h"

int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu, struct fd_vec *fds)
{
    TRY(vec_reserve(fds, fds->count + 1));
    attributes->size = sizeof(*attributes);
    int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : vec_push(fds, fd);
}

void perf_set_enabled(const struct fd_vec *fds, bool is_enabled)
{
    vec_each(fd, fds)
        ioctl(*fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_set_period(const struct fd_vec *fds, int64_t period)
{
    vec_each(fd, fds)
        ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period);
}

void perf_close(struct fd_vec *fds)
{
    while (fds->count)
        close(fds->items[--fds->count]);
    vec_release(fds);
}

int perf_open_on_cpus(struct perf_event_attr *attributes, int program_fd, struct fd_vec *fds)
{
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int result = perf_open(attributes, -1, cpu, fds);
        if (result == 0 && ioctl(*vec_last(fds), PERF_EVENT_IOC_SET_BPF, program_fd) != 0)
            result = -errno;
        if (result < 0 && result != -ENODEV) /* offline */
            return result;
    }
    return fds->count ? 0 : -ENODEV;
}

int perf_open_timers(int program_fd, int64_t period, struct fd_vec *fds)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .disabled = 1,
        .exclude_idle = 1,
    };
    int result = perf_open_on_cpus(&attributes, program_fd, fds);
    return result < 0 ? features_explain_perf(result) : 0;
}
