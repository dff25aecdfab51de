/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends records up the ring buffer, and counts those that do not fit. */
#pragma once

#include "maps.h"

static __always_inline void count_loss(enum counter counter)
{
    struct shared *state = element_of(&shared, 0);
    if (state && counter < COUNTERS)
        __sync_fetch_and_add(&state->counters[counter], 1);
}

/*
 * User space drains the ring on a timer, and is woken only when it fills. The last eighth is kept for forks and
 * exits, which cost more than a sample to lose.
 */
static __always_inline long emit(void *record, __u64 size)
{
    __u64 used = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA), eighth = settings.ring_size / 8;
    if (used + size > 7 * eighth)
        return -1;
    return bpf_ringbuf_output(&records, record, size, used > 3 * eighth ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* These wake user space at once, unless it is looking often already because they keep coming. */
static __always_inline void emit_lifecycle(void *record, __u64 size)
{
    const struct shared *state = element_of(&shared, 0);
    bool may_wait =
        state && state->is_polling && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < settings.ring_size / 4;
    if (bpf_ringbuf_output(&records, record, size, may_wait ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP))
        count_loss(COUNTER_LOST_LIFECYCLE);
}

static __always_inline struct record_header header_for(enum record_kind kind, __u32 process)
{
    return (struct record_header){.kind = kind, .process = process, .time = bpf_ktime_get_ns()};
}
