/* The last snapshot of each process, ranked, with what grew since an earlier one. */
#pragma once

#include "report/model/profile.h"

/* Indices into `rows`, the largest first. */
struct heap_table {
    struct heap_row_vec rows;
    struct id_vec classes;
    struct id_vec holders; /* none within another: one gives way to its own holders if they have nearly all of it */
    struct id_vec rests;

    /* The rows below each, the holders before the contents. Those at the top are below row `rows.count`. */
    struct id_vec below, first_below;
};

struct heap_view {
    const struct process_event *process;
    const struct snapshot_event *now, *before; /* the second may be NULL */
    int64_t passed;                            /* between them */
    struct heap_table state;
    struct heap_table growth; /* its classes count what is kept, since garbage comes and goes */
    int64_t objects, bytes, old_objects, kept_objects, bytes_before;
};

struct heap_views {
    VEC_OF(struct heap_view);
};

/*
 * Growth is since the last snapshot in `before` of the same process, or else of one like it. If `before` is NULL, it is
 * since the process's first in `profile`. Release the views even after a failure.
 */
int heap_views_build(struct heap_views *views, const struct profile *before, const struct profile *profile);
void heap_views_release(struct heap_views *views);

/* The row of a part, which has FIGURE_UNKNOWN bytes if the snapshot lacks it. */
struct heap_row heap_table_part(const struct heap_table *table, enum heap_part part);

/* Visits the indices of the rows below one. */
#define heap_each_below(index, table, row)                                                                             \
    for (const uint32_t *(index) = (table)->below.items + (table)->first_below.items[row];                             \
         (index) < (table)->below.items + (table)->first_below.items[(row) + 1]; (index)++)
