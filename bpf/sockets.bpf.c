// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The hooks on sockets, which run after each read and write on the host. In a Ruby process they find requests and jobs. */
#include "hooks/jobs.h"
#include "hooks/turns.h"

#include <bpf/bpf_tracing.h>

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
