/* The frames of a diff that grew or shrank. */
#pragma once

#include "report/analysis/diff.h"

struct change {
    const struct view_frame *frame;
    const int64_t *weights; /* by enum diff_side */
    int64_t amount, self_change, error;
    bool is_noise;
};

struct change_vec {
    VEC_OF(struct change);
};

/* Fills `changes` with the frames whose self or total weight moved in the direction of `sign`, the furthest first and
 * chance last. */
int changes_rank(struct change_vec *changes, const struct diff *diff, bool is_total, int sign);

/* The same with every frame, by total. */
int changes_list(struct change_vec *changes, const struct diff *diff);

/* With no frame, it is that of the whole. */
struct change change_of(const struct diff *diff, const struct view_frame *frame, bool is_total);

/* Whether a twentieth of the whole, or more, grew by over that much and by more than chance. */
bool change_exceeds(const struct change *change, const struct diff *diff, double percent);
