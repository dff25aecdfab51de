/* Finds, among the interpreter's variables and without symbols, the tables that no object points to. */
#pragma once

#include "inspect/heap/read/heap.h"

#define HAS_OUTSIDE_VARIABLES 0x400 /* an object's flag, up to 3.4 */

/* Each is 0, or empty, if it was not found. */
struct statics {
    uint64_t shapes;
    uint64_t globals;   /* an id_table */
    struct map outside; /* for an object that has no room for its variables: where they are */
};

int statics_find(struct statics *statics, struct heap *heap);
void statics_release(struct statics *statics);
