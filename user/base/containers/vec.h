/*
 * Growing arrays. A zeroed one is empty.
 *
 *     VEC(int) numbers = {0};          or, to give the type a name:  struct int_vec { VEC_OF(int); };
 *     TRY(vec_push(&numbers, 7));
 *     vec_each(number, &numbers)
 *         sum += *number;
 *     vec_release(&numbers);
 */
#pragma once

#include <stdlib.h>

#include "base/common.h"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define VEC_OF(type)                                                                                                   \
    type *items;                                                                                                       \
    size_t count, capacity

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        VEC_OF(type);                                                                                                  \
    }

/* Makes room for `wanted` items in all. Returns 0 or -ENOMEM. */
#define vec_reserve(vec, wanted)                                                                                       \
    ((wanted) <= (vec)->capacity ? 0 : vec_grow(&(vec)->items, &(vec)->capacity, (wanted), sizeof(*(vec)->items)))

/* Appends one item. Returns 0 or -ENOMEM. */
#define vec_push(vec, ...)                                                                                             \
    (vec_reserve(vec, (vec)->count + 1) ? -ENOMEM : ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, 0))

#define vec_each(item, vec) for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* Keeps each `row` for which `is_kept` holds, in order. It may change the row, and read the count `kept`. */
#define vec_keep(vec, is_kept)                                                                                         \
    do {                                                                                                               \
        size_t kept = 0;                                                                                               \
        vec_each(row, vec) {                                                                                           \
            if (is_kept)                                                                                               \
                (vec)->items[kept++] = *row;                                                                           \
        }                                                                                                              \
        (vec)->count = kept;                                                                                           \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_sort(vec, compare)                                                                                         \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_release(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)

/* Asks for huge pages for what malloc gave, if it is large, and returns it. It may be NULL. */
void *array_advise(void *items);

int vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
