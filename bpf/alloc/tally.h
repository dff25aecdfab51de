/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs of watchpoints keep for each process, and the reads that they share. */
#pragma once

#include "abi/watch.h"
#include "probe.h"

#include <bpf/bpf_core_read.h>

struct pool_tally {
    /* At the last refill that was seen. */
    __u64 time, collections, page;
    __u64 objects; /* the most that can be made from that page */
    __u64 count;   /* Ruby's; where it has none for the pool, the objects of the last page seen to be taken away */

    __u64 sampled;  /* Ruby's count at the last sample; 0 for not known */
    __u64 owed;     /* estimated objects that no sample stands for yet */
    __u64 fraction; /* of the gap, at which the next stack is taken */
};

struct tally {
    __u64 hits_paid_until, stacks_paid_until;
    __u32 breaks;
    struct pool_tally pools[WATCH_POOLS];

    /* The last sampled object. Its address is 0 once it has been described. */
    union sampled_object object;
    __u64 object_address, object_sweeps;

    __u64 malloced, malloced_at; /* Ruby's count of bytes, and when that was read */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1); /* set before loading */
    __type(key, __u32);
    __type(value, struct watch);
} watches SEC(".maps");

/* By process id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_WATCHED_PROCESSES);
    __type(key, __u32);
    __type(value, struct tally);
} tallies SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct tally);
} empty_tally SEC(".maps");

static __always_inline __u64 smaller(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

static __always_inline __u64 larger(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

/* 0 if it cannot be read. */
static __always_inline __u64 word_at(__u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline struct tally *find_tally(__u32 id)
{
    struct tally *tally = bpf_map_lookup_elem(&tallies, &id);
    const struct tally *empty = element_of(&empty_tally, 0);
    if (tally || !empty)
        return tally;
    if (bpf_map_update_elem(&tallies, &id, empty, BPF_NOEXIST))
        count_loss(COUNTER_LOST_ALLOC_SAMPLES);
    return bpf_map_lookup_elem(&tallies, &id);
}

/* A thread inherits a watchpoint and its attributes, but no cookie. So the watch's index is in a spare attribute. */
static __always_inline __u32 watch_index_of(struct bpf_perf_event_data *context)
{
    const struct bpf_perf_event_data_kern *data = (const void *)context;
    return BPF_CORE_READ(data, event, attr.sig_data);
}

/* How many sweeps have begun. No slot gets another object but in a sweep. */
static __always_inline __u64 sweeps_of(const struct ruby_vm *vm)
{
    return word_at(vm->objspace + vm->gc.count) -
           ((word_at(vm->objspace + vm->gc.flags) & RUBY_GC_MODE_MASK) == RUBY_GC_MARKING);
}
