/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps and settings that all programs share. They are weak, so that linking leaves one of each. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "abi/control.h"
#include "abi/records.h"

extern const volatile struct settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096); /* set before loading */
} records SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct process);
} processes SEC(".maps") __weak;

/* The pids that were asked for and their descendants, Ruby or not. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_FOLLOWED);
    __type(key, __u32);
    __type(value, __u32);
} followed SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct shared);
} shared SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64)); /* set before loading */
} names SEC(".maps") __weak;

/* The element of an array map. */
static __always_inline void *element_of(void *map, __u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}
