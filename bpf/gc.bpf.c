// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Exact marks of where a collection begins and its first pause ends, each with the stack and the counters. */
#include "probe.h"

#define GC_TRAP_NS 6200 /* a breakpoint, and perhaps a single step */

SEC("uprobe")
int on_gc(struct pt_regs *registers)
{
    struct probe_hit hit;
    if (!probe_enter(&hit, registers) || !hit.state->is_on[PROBE_SET_GC])
        return 0;
    probe_send_stack(hit.process, hit.source, 0, 0, COUNTER_LOST_PROBE_EVENTS);
    probe_leave(&hit, PROBE_SET_GC, GC_TRAP_NS);
    return 0;
}
