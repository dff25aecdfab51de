/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* See arch.h. */
#pragma once

#include "walk/native_scratch.h"

/* Offsets in the kernel's rt_sigframe: a siginfo_t, then a ucontext_t whose x0 is at 184. */
#define ARCH_SIGNAL_FP (128 + 184 + 29 * 8)
#define ARCH_SIGNAL_LINK (ARCH_SIGNAL_FP + 8)
#define ARCH_SIGNAL_SP (ARCH_SIGNAL_FP + 16)
#define ARCH_SIGNAL_PC (ARCH_SIGNAL_FP + 24)

/* Compilers put locals and other saved registers above the record. */
#define ARCH_RECORD_ENDS_FRAME false
#define ARCH_HAS_LINK true

WALK_INLINE bool arch_is_indirect_call(__u32 bytes)
{
    return (bytes & 0xfffffc1f) == 0xd63f0000; /* blr */
}

WALK_INLINE bool arch_may_be_call(__u32 bytes)
{
    return (bytes & 0xfc000000) == 0x94000000 || (bytes & 0xfefff000) == 0xd63f0000; /* bl; blr, signed or not */
}

#ifdef __bpf__

WALK_INLINE void arch_read_registers(const struct pt_regs *regs, struct native_scratch *scratch)
{
    scratch->pc = regs->pc;
    scratch->link = regs->regs[30];
    scratch->registers[UNWIND_BASE_FP] = regs->regs[29];
    scratch->registers[UNWIND_BASE_SP] = regs->sp;
}

WALK_INLINE __u64 arch_thread_pointer(struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

#endif
