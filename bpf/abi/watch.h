/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What BPF and user space share to sample allocations. The terms:
 *
 *   pool    the heap pages of one slot size. Ruby takes a pool's objects from one page at a time
 *   refill  its move to the next page, which a watchpoint on one word sees
 *   spot    a slot, drawn at random, that a watchpoint waits on until an object is made there
 *   watch   the watchpoints of one process, which its new threads and forks inherit
 */
#pragma once

#include "abi/header.h"

#define MAX_WATCHES 256
#define MAX_WATCHED_PROCESSES 2048
#define WATCHPOINTS 4 /* a thread has no more */
#define WATCH_POOLS 5
#define WATCH_POOL_ROOM 8 /* a power of two, for the verifier */
#define WATCH_PAGES 128
#define WATCH_UNIT 1024 /* stands for 1 in a fraction */
#define SMALLEST_SLOT 40

struct spot {
    __u64 address;
    __u32 weight;  /* one over the chance that an object is made at a spot */
    __u8 pool;     /* that it was drawn for */
    __u8 is_taken; /* it has been seen to hold an object */
    __u8 was_hit;
};

/* User space maps an array of these, and gives each watchpoint its index. */
struct watch {
    /* User space writes these. */
    __u64 first_word; /* the one that names pool 0's page; 0 while the element is free */
    __u32 page_size;
    __u32 breaks;                     /* how often the watchpoints were left alone for too long */
    __u32 scale[WATCH_POOL_ROOM];     /* one over the part of the time that a pool's refills are watched */
    __u32 spot_part[WATCH_POOL_ROOM]; /* the part of the weight, in drawn pages, that spots carry and refills do not */
    __u32 drawn_pages;                /* spots are drawn from this many of `pages` */
    __u64 watched_since[WATCH_POOL_ROOM];
    __u64 slice_until;   /* after this the slice has overstayed, and a hit stands for no more than itself */
    __u64 mallocs_since; /* from when the count of bytes from malloc has been watched; 0 while it is not */
    struct spot spots[WATCHPOINTS];

    /* BPF writes these. */
    __u64 hits, cost; /* the second in nanoseconds */
    __u64 paid_until; /* the time by which the budget will cover all hits so far, in the process with the most */
    __u64 mallocs_paid_until; /* the same for that watchpoint, which has a budget of its own */
    __u64 objects[WATCH_POOL_ROOM], spot_hits[WATCH_POOL_ROOM];

    /* The heap of one of the processes, while it is small. */
    __u32 owner, page_count;
    __u64 owner_seen;
    __u64 first_collection, collections;
    __u64 pages[WATCH_PAGES];
};

/* The `value` of an allocation sample. */
union allocation_value {
    __u64 word;
    struct {
        __u64 counter : 3;   /* which of Ruby's counters has its objects: the pool's, or 0 if there is only one */
        __u64 spot : 3;      /* from 1; 0 at a refill */
        __u64 is_repeat : 1; /* that spot has been hit before */
        __u64 estimate : 27; /* the objects that it stands for, by what the watchpoints saw */
        __u64 counted : 30;  /* how far that counter has moved since its last sample, or since watching began */
    };
};

#define MOST_ESTIMATED ((1ULL << 27) - 1)
#define MOST_COUNTED ((1ULL << 30) - 1)

/* A buffer of this size is seen as it is allocated, while the count of bytes from malloc is watched. */
#define LARGE_BUFFER 65536

/* The one object at whose making an allocation sample was taken. */
union sampled_object {
    __u64 word;
    struct {
        __u32 serial; /* in its process */
        __u16 slot_size;
        __u8 is_followed, are_mallocs_watched;
    };
};

#define CLASS_NAME_LIMIT 128

/* What that object turned out to be, a little later. */
struct object_record {
    struct record_header header;
    __u64 bytes; /* outside its slot */
    __u32 serial;
    __u8 is_hidden, name_length;
    char name[CLASS_NAME_LIMIT]; /* of its class, if that has one */
};

#define MAX_FOLLOWING_PROCESSES 128
#define SURVIVORS_A_RECORD 64

struct survivor {
    __u32 serial, bytes;
    __u16 halvings; /* it stands for 2 to this power of the sampled objects */
    __u16 is_old;
};

/* The followed objects that a collection has kept. A minor one does not tell of those that were old already. */
struct survivors_record {
    struct record_header header;
    __u32 last_serial; /* so far */
    __u16 count;
    __u8 is_whole, is_last; /* it tells of the old too; no more records follow for this collection */
    struct survivor survivors[SURVIVORS_A_RECORD];
};
