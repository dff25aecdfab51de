/* Reads all of a snapshot, with no right but to read two open files. It is what the confined child does. */
#pragma once

#include "base/text/strbuf.h"
#include "inspect/heap/read/heap.h"
#include "store/event/heap.h"

struct survey {
    int memory, pagemap;
    const struct region_vec *regions;
    const struct ruby_vm *vm;
    const struct objects_layout *layout; /* NULL if objects cannot be read */
    uint64_t data_start, data_end;
    int64_t graph_limit; /* in bytes; 0 for no holders */
    void (*progress)(uint64_t done, uint64_t total);
};

/* Why a part of a snapshot is missing. */
enum survey_gap {
    GAP_NONE,
    GAP_RUBY,  /* this one's structures are not known */
    GAP_PAGES, /* they were not found */
    GAP_UNWANTED,
    GAP_TOO_LARGE,
    GAP_TANGLED, /* the reads were used up */
    SURVEY_GAPS,
};

/* A reply has this, then its rows, and then their texts. A row's pointers hold 1 + an offset into those, or 0. */
struct survey_reply {
    int64_t slots, slot_bytes, used_slot_bytes, arenas, collections;
    uint32_t census_gap, holders_gap;
    uint64_t row_count;
};

/* Appends the reply. Returns 0, -ENOMEM, -ESRCH, or -EAGAIN if the heap was compacted meanwhile. */
int survey_run(const struct survey *survey, struct strbuf *reply);
