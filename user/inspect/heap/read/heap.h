/* What every part of the reader knows of a heap: where its pages are, and the names of its IDs and classes. */
#pragma once

#include "abi/records.h"
#include "base/containers/map.h"
#include "base/text/strbuf.h"
#include "inspect/heap/read/objects_layout.h"
#include "inspect/heap/read/space.h"

#define HEAP_NO_SLOT UINT32_MAX
#define HEAP_MOST_SLOTS (UINT32_C(1) << 29)

struct page {
    uint64_t start; /* of its first slot */
    uint64_t header;
    uint32_t first_slot; /* slots are numbered through all pages */
    uint16_t slot_size, slots;
};

/* Set the first group, and zero the rest. */
struct heap {
    struct space *space;
    const struct ruby_vm *vm;
    const struct objects_layout *layout;
    uint64_t data_start, data_end; /* the interpreter's variables */

    VEC(struct page) pages;  /* in address order. One that is not in use has no slots */
    struct map page_numbers; /* by address over the size of a page, to 1 + its index */
    uint32_t slot_count;
    bool has_chunks; /* malloc is glibc's, so the size of a block stands before it */
};

/* Returns 0, -ENOMEM, -E2BIG, or -EPROTO if the list of pages is not found. */
int heap_find_pages(struct heap *heap);
void heap_release(struct heap *heap);

/* The page that an address lies in, or NULL. */
const struct page *heap_page_of(const struct heap *heap, uint64_t address);

/* The number of the slot that begins there, or HEAP_NO_SLOT. */
uint32_t heap_slot_of(const struct heap *heap, uint64_t address);
uint64_t heap_address_of(const struct heap *heap, uint32_t slot);

/* Reads the collector's counters afresh. `is_valid` is false if they cannot be read. */
struct gc_reading heap_read_gc(struct heap *heap);

/* Both append a name, and return whether there was one. A singleton class has that of its class or module. */
bool heap_name_id(struct heap *heap, uint64_t id, struct strbuf *name);
bool heap_name_class(struct heap *heap, uint64_t klass, struct strbuf *name);

static inline bool heap_may_point(uint64_t word)
{
    return word >= 65536 && word % 8 == 0 && word >> 56 == 0;
}
