/* Reads glibc's malloc from outside: which memory is its, and what of that is free. What a thread caches is in use. */
#pragma once

#include "inspect/heap/read/space.h"

struct range {
    uint64_t start, end;
};

struct range_vec {
    VEC_OF(struct range); /* in order, and apart */
};

/* With a `count` of 0, malloc is not glibc's. */
struct arenas {
    uint32_t count;
    struct range_vec owned, free;
    bool is_cut; /* a list of free blocks changed at each reading, or is in swap */
};

/* `block` is any that the process got from malloc. Returns 0 or -ENOMEM; release them in either case. */
int arenas_read(struct arenas *arenas, struct space *space, uint64_t block);
void arenas_release(struct arenas *arenas);

/* The size of the block that malloc has mapped on its own at that address, or 0. */
uint64_t arenas_mapped_block(struct space *space, uint64_t address);
