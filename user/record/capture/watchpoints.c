#include "record/capture/watchpoints.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static struct perf_event_attr attributes_of(const struct watchpoint *watchpoint)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = watchpoint->address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .inherit = 1,
        .inherit_thread = !watchpoint->follows_forks,
        .remove_on_exec = 1,
        .sig_data = watchpoint->watch, /* without `sigtrap` it is only kept */
    };
}

/* Not by a link: closing one takes the program from a live event, and Linux 6.1 oopses if a thread then inherits it. */
int watchpoints_open(const struct watchpoint *watchpoint, int program_fd, pid_t tid, struct fd_vec *events)
{
    struct perf_event_attr attributes = attributes_of(watchpoint);
    TRY(perf_open(&attributes, tid, -1, events));
    return ioctl(*vec_last(events), PERF_EVENT_IOC_SET_BPF, program_fd) == 0 ? 0 : -errno;
}

void watchpoints_move(const struct watchpoint *watchpoint, const struct fd_vec *events)
{
    struct perf_event_attr attributes = attributes_of(watchpoint);
    vec_each(fd, events)
        ioctl(*fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes);
}

struct watch *watchpoints_map(const struct programs *programs)
{
    int fd = bpf_object__find_map_fd_by_name(programs_object(programs), "watches");
    void *memory = mmap(NULL, MAX_WATCHES * sizeof(struct watch), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void watchpoints_unmap(struct watch *watches)
{
    if (watches)
        munmap(watches, MAX_WATCHES * sizeof(struct watch));
}

void watchpoints_forget(const struct programs *programs, uint32_t id)
{
    bpf_map_delete_elem(bpf_object__find_map_fd_by_name(programs_object(programs), "tallies"), &id);
    bpf_map_delete_elem(bpf_object__find_map_fd_by_name(programs_object(programs), "object_lists"), &id);
}
