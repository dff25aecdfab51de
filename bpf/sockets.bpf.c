// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The hooks on sockets, which run after each read and write on the host. In a Ruby process they find requests and jobs.
 */
#include "hooks/jobs.h"
#include "hooks/turns.h"
#include "probe.h"

#include <bpf/bpf_tracing.h>

#define LOOKUP_TRAP_NS 1500
#define PEEKS 2 /* MSG_PEEK */

static __always_inline int after_read(__u32 index, __u64 socket, int size, int flags)
{
    struct hook hook = {.socket = (const struct sock *)socket};
    if (size > 0 && !(flags & PEEKS) && enter(&hook, index)) {
        job_after_read(&hook, size);
        report_read(&hook);
        leave(&hook);
    }
    return 0;
}

static __always_inline int after_write(__u32 index, __u64 socket, int size)
{
    struct hook hook = {.socket = (const struct sock *)socket};
    if (size > 0 && enter(&hook, index)) {
        report_write(&hook, job_after_write(&hook));
        leave(&hook);
    }
    return 0;
}

/* From Linux 6.3. */
SEC("raw_tp/sock_recv_length")
int on_socket_read(struct bpf_raw_tracepoint_args *context)
{
    return after_read(0, context->args[0], (int)context->args[1], (int)context->args[2]);
}

SEC("raw_tp/sock_send_length")
int on_socket_write(struct bpf_raw_tracepoint_args *context)
{
    return after_write(1, context->args[0], (int)context->args[1]);
}

/* Before that: (socket, message, size, flags, address length) and (socket, message, size), each with its result. */
SEC("fexit/tcp_recvmsg")
int on_tcp_read(__u64 *arguments)
{
    return after_read(0, arguments[0], (int)arguments[5], (int)arguments[3]);
}

SEC("fexit/tcp_sendmsg")
int on_tcp_write(__u64 *arguments)
{
    return after_write(1, arguments[0], (int)arguments[3]);
}

SEC("fexit/unix_stream_recvmsg")
int on_unix_read(__u64 *arguments)
{
    const struct socket *socket = (const struct socket *)arguments[0];
    return after_read(2, (__u64)BPF_CORE_READ(socket, sk), (int)arguments[4], (int)arguments[3]);
}

SEC("fexit/unix_stream_sendmsg")
int on_unix_write(__u64 *arguments)
{
    const struct socket *socket = (const struct socket *)arguments[0];
    return after_write(3, (__u64)BPF_CORE_READ(socket, sk), (int)arguments[3]);
}

SEC("uprobe")
int on_constant_lookup(struct pt_regs *registers)
{
    struct probe_hit hit;
    if (!probe_enter(&hit, registers) || !hit.state->is_on[PROBE_SET_JOBS])
        return 0;
    struct hook hook = {.process = (struct process *)hit.process, .scratch = element_of(&hook_scratches, HOOKS - 1)};
    if (hook.scratch && !__sync_val_compare_and_swap(&hook.scratch->is_taken, 0, 1)) {
        if (prepare(&hook, hit.time))
            job_at_lookup(&hook);
        hook.scratch->is_taken = 0;
    }
    probe_leave(&hit, PROBE_SET_JOBS, LOOKUP_TRAP_NS);
    return 0;
}
