/*
 * A target's address space, as the reader of its heap sees it. No read brings a page back from swap, and all reads
 * together have a budget, since a hostile heap can point to one large buffer again and again.
 */
#pragma once

#include "inspect/proc/smaps.h"

#define SPACE_CACHE_LINES 128
#define SPACE_LINE_SIZE 4096

enum page_state {
    PAGE_PRESENT = 1,
    PAGE_PRIVATE = 2,
    PAGE_SWAPPED = 4,
};

/* Set the first group, zero the rest, and call space_survey. */
struct space {
    int memory, pagemap; /* of /proc/PID */
    const struct region_vec *regions;

    size_t page_size;
    uint8_t **states; /* for each region: an enum page_state for each page, or NULL */
    bool has_swap;
    int64_t budget; /* bytes; once it is below 0, every read fails */

    uint64_t line_of[SPACE_CACHE_LINES];
    uint8_t (*lines)[SPACE_LINE_SIZE];
    VEC(uint64_t) buffer;
};

/* Learns which pages are there. It comes before any read, since one makes an untouched page seem present. */
int space_survey(struct space *space);
void space_release(struct space *space);

const struct region *space_region(const struct space *space, uint64_t address);
uint8_t space_state(const struct space *space, uint64_t address);

/* All of it or nothing. */
bool space_read(struct space *space, uint64_t address, void *out, size_t size);

/* The same through a cache, for what is small and may lie near the last. */
bool space_peek(struct space *space, uint64_t address, void *out, size_t size);
void space_forget(struct space *space);

/* 0 if it cannot be read. */
uint64_t space_word(struct space *space, uint64_t address);

/* Reads into a buffer that lasts until the next call. NULL if it cannot. */
const uint64_t *space_words(struct space *space, uint64_t address, uint64_t count);

/* Calls `visit` for each word of a region's pages that are present. It may read. */
void space_each_word(struct space *space, const struct region *region,
                     void (*visit)(void *context, uint64_t address, uint64_t word), void *context);
