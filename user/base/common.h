/* Small macros that every folder uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

/* The C library's evaluate an argument twice. */
#undef MIN
#undef MAX
#define MIN(left, right) PICK(left, <, right, __COUNTER__)
#define MAX(left, right) PICK(left, >, right, __COUNTER__)
#define PICK(left, order, right, serial) PICK_ONCE(left, order, right, serial)
#define PICK_ONCE(left, order, right, serial)                                                                          \
    ({                                                                                                                 \
        __typeof__(1 ? (left) : (right)) left_##serial = (left), right_##serial = (right);                             \
        left_##serial order right_##serial ? left_##serial : right_##serial;                                           \
    })

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* -1, 0 or 1, for qsort. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* Returns from the calling function if `call` gives a negative errno. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        int try_result = (call);                                                                                       \
        if (try_result < 0)                                                                                            \
            return try_result;                                                                                         \
    } while (0)
