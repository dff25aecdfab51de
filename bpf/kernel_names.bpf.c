// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Asks the kernel for one address's name. Reading all of /proc/kallsyms takes as long as ten thousand such calls. */
#include "maps.h"

/* It is attached to nothing: user space runs it, with the address as its argument. */
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%ps";
    struct shared *state = element_of(&shared, 0);
    __u64 address = context->args[0];
    return state && bpf_snprintf(state->kernel_name, sizeof(state->kernel_name), format, &address, sizeof(address)) > 0;
}
