/* One page of objects in a fake Ruby, and a snapshot of it, read through files that stand for /proc/PID's. */
#pragma once

#include "inspect/heap/snapshot.h"
#include "support/fake_ruby.h"

#define FAKE_SLOT_WORDS 10
#define FAKE_SLOTS 128
#define FAKE_ROOTS 16

struct fake_heap {
    struct fake_ruby *ruby;
    struct ruby_version version;
    uint64_t slots, header;
    uint64_t roots;   /* the interpreter's variables: FAKE_ROOTS words */
    uint64_t swapped; /* the address of a page that is in swap, or 0 */
};

/* For 3.1 and later. All its slots are free. Free its `ruby` afterwards. */
struct fake_heap fake_heap_new(unsigned release);

static inline uint64_t fake_slot(const struct fake_heap *heap, size_t number)
{
    return heap->slots + number * FAKE_SLOT_WORDS * 8;
}

/* Returns what the survey does, and insists that its reply is sound. Release the snapshot in every case. */
int fake_heap_read(const struct fake_heap *heap, int64_t limit, struct snapshot *snapshot);
