/*
 * Works unwind rows out from x86-64 code, for musl, which is built with no CFI and no frame pointer.
 *
 * From each function's start it follows every path, and notes how far the stack pointer has moved, where the caller's
 * frame pointer is saved, and whether the function has one of its own. Where two paths disagree, or none leads, the row
 * is UNWIND_UNSUPPORTED: a stack then stops there, and is never wrong.
 */
#pragma once

#include "abi/unwind.h"
#include "base/containers/vec.h"
#include "inspect/elf/file.h"

struct derived_row {
    uint64_t start;
    union unwind_row row;
    bool begins_function;
};

struct derived_vec {
    VEC_OF(struct derived_row); /* by address */
};

/* Whether it is musl's libc, for a CPU that this knows. */
bool derive_suits(struct elf_file *file);

/* Returns 0 or -ENOMEM. It gives no row for code that is too large, or cannot be read. */
int derive_rows(struct elf_file *file, struct derived_vec *rows);
