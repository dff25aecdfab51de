/* Sorts objects by the name of their class. Those that Ruby code cannot see go by what they are, in brackets. */
#pragma once

#include "inspect/heap/objects/decoder.h"

struct class_sum {
    int64_t objects, bytes, old_objects, old_bytes, reached_objects, reached_bytes;
    bool is_estimate;
};

/* Zeroed, it is empty. */
struct classes {
    struct intern names;
    VEC(struct class_sum) sums; /* in step with the names */
    struct map by_address;
    uint64_t last_key, last_answer;
};

/*
 * Returns the index of an object's class, or -ENOMEM. `is_plain` says whether that class has a name, and is the
 * object's own: a singleton class, or one without a name, is kept alive by its objects.
 */
int classes_find(struct classes *classes, struct heap *heap, const uint64_t slot[2], bool *is_plain);

void classes_release(struct classes *classes);
