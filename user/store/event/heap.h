/* What a recording holds of memory: levels over time, and snapshots of a heap. columns.h explains the lists. */
#pragma once

#include "base/containers/vec.h"
#include "store/event/event.h"

#define LARGEST_LEVEL (INT64_C(1) << 43) /* so that those of a million processes add up */

/* A process's size at one moment. It holds until the next one. */
#define LEVEL_COLUMNS(X)                                                                                               \
    X(uint32_t, process, ID_OF(PROCESS))                                                                               \
    X(int64_t, time, TIME)                                                                                             \
    X(int64_t, rss, FIGURE, .max = LARGEST_LEVEL, .about = "in bytes")                                                 \
    X(int64_t, peak_rss, FIGURE, .max = LARGEST_LEVEL, .about = "the most that is known of it since the last row")     \
    X(int64_t, live_objects, FIGURE, .max = LARGEST_LEVEL, .about = "with the garbage that has yet to be swept")
DECLARE_STRUCT(level_event, LEVEL_COLUMNS);

/* Sizes are in bytes. A text that begins with `no_` says why something is missing, and is NULL if it is not. */
#define SNAPSHOT_COLUMNS(X)                                                                                            \
    X(uint32_t, id, SERIAL_KEY)                                                                                        \
    X(uint32_t, process, ID_OF(PROCESS))                                                                               \
    X(int64_t, time, TIME)                                                                                             \
    X(int64_t, rss)                                                                                                    \
    X(int64_t, pss)                                                                                                    \
    X(int64_t, swapped, .about = "which is not read")                                                                  \
    X(int64_t, slot_bytes, FIGURE, .about = "the room in Ruby's pages")                                                \
    X(int64_t, used_slot_bytes, FIGURE)                                                                                \
    X(int64_t, arenas, FIGURE, .about = "of glibc's malloc")                                                           \
    X(int64_t, collections, .about = "that ran during the read")                                                       \
    X(bool, is_fork, .about = "its parent runs the same VM")                                                           \
    X(const char *, no_malloc)                                                                                         \
    X(const char *, no_census)                                                                                         \
    X(const char *, no_holders)
DECLARE_STRUCT(snapshot_event, SNAPSHOT_COLUMNS);

enum heap_row_kind {
    HEAP_PART = 0,    /* of RSS */
    HEAP_CLASS = 1,   /* all its objects */
    HEAP_HOLDER = 2,  /* an object, and all that can be reached only through it. Its parent holds it in turn */
    HEAP_CONTENT = 3, /* the objects of one class that its parent holds */
    HEAP_REST = 4,    /* objects that belong to no holder. With the holders that have no parent, these are all */
    HEAP_ROW_KINDS,
};

#define HEAP_ROW_COLUMNS(X)                                                                                            \
    X(uint32_t, snapshot, ID_OF(SNAPSHOT))                                                                             \
    X(enum heap_row_kind, kind, .max = HEAP_ROW_KINDS - 1,                                                             \
      .about = "0 part of RSS, 1 class, 2 holder, 3 class within a holder, 4 held by none")                            \
    X(uint32_t, parent, .about = "the number, from 1, of an earlier row of its snapshot; or 0")                        \
    X(const char *, name, .about = "of a holder, its path")                                                            \
    X(const char *, type, .about = "the class of a holder; NULL for objects that it shares with others")               \
    X(int64_t, objects)                                                                                                \
    X(int64_t, bytes, FIGURE)                                                                                          \
    X(int64_t, old_objects, .about = "of a class")                                                                     \
    X(int64_t, kept_objects, .about = "of a class: those that were reached, or without holders the old ones")          \
    X(int64_t, kept_bytes)                                                                                             \
    X(int64_t, private_bytes, FIGURE, .about = "of a part")                                                            \
    X(bool, is_estimate, .about = "its bytes")
DECLARE_STRUCT(heap_row, HEAP_ROW_COLUMNS);

struct heap_row_vec {
    VEC_OF(struct heap_row);
};

struct heap_snapshot {
    struct snapshot_event event;
    struct heap_row_vec rows;
};

/* The parts, which a snapshot has in this order. */
enum heap_part {
    PART_RUBY_HEAP,
    PART_MALLOC_USED,
    PART_MALLOC_FREE,
    PART_JIT,
    PART_STACKS,
    PART_FILES,
    PART_OTHER,
    HEAP_PARTS,
};

extern const char *const heap_part_names[HEAP_PARTS];

/* The deepest that holders nest. */
#define HEAP_MOST_DEPTH 12
