/* One compilation unit's lines and functions, copied out of DWARF into tables that are a fraction of libdw's size. */
#pragma once

#include <elfutils/libdw.h>

#include "base/intern.h"

/* Texts are numbers in the `texts` that the unit was read with. */
#define SOURCE_NO_TEXT UINT32_MAX

/* It holds up to the next one. */
struct source_line {
    uint64_t start;
    uint32_t path;
    int32_t line;
};

/* A stretch of a function's code, or at a depth above 0 of a call that was inlined into it. */
struct source_scope {
    uint64_t start;
    uint32_t size, depth;
    uint32_t name, call_path;
    int32_t first_line, call_line;
};

struct source_unit {
    VEC(struct source_line) lines;   /* by address */
    VEC(struct source_scope) scopes; /* by address, then depth */
};

/* What is damaged is left out. Returns 0 or -ENOMEM; release the unit in any case. */
int source_unit_read(Dwarf_Die *die, struct intern *texts, struct source_unit *unit);
void source_unit_release(struct source_unit *unit);
