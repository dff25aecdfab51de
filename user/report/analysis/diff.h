/*
 * Two profiles side by side. Frames match by name (and under --lines by line and the file's own name, since
 * directories differ between deploys and gem versions; a file's top level by its path within the application or the
 * gem). `before` is scaled to the duration of `after`, so the two
 * compare directly.
 */
#pragma once

#include "report/analysis/chance.h"
#include "report/analysis/view.h"
#include "report/findings/advice.h"
#include "report/requests/endpoint_changes.h"

enum diff_side {
    DIFF_BEFORE,
    DIFF_AFTER,
};

struct diff_weights {
    int64_t self[2], total[2]; /* by enum diff_side */
    double self_variance[2], total_variance[2];
};

struct diff_node {
    struct diff_weights weights;
    uint32_t first_child, next_sibling; /* 0 for none. Siblings are sorted by label */
};

struct diff_source {
    const char *name;   /* for the caller to set, or NULL */
    int64_t start, end; /* since 1970 */
    int64_t duration;
    int64_t requests; /* and jobs; FIGURE_UNKNOWN if some were missed */
};

struct diff {
    enum metric metric;
    struct diff_source sources[2]; /* by enum diff_side, as is the next */
    double scales[2];              /* what the weights were multiplied by */
    int per;                       /* the number of requests for which they stand, or 0 */
    struct endpoint_changes endpoints;

    VEC(struct view_frame) frames; /* `function` means nothing here */
    struct diff_weights *by_frame; /* one for each frame; recursion counts once */
    struct trie stacks;            /* the union of both call trees; its values index `frames` */
    struct diff_node *nodes;       /* one for each stack; node 0 is the root */

    struct caveat_list caveats; /* of both sides: a loss on one would pass for a change */
    struct intern strings;
};

#define DIFF_BY_DURATION 0.0
#define DIFF_BY_REQUEST (-1.0) /* it fails with -EDOM unless both have a count */

/* A scale of 1 compares them as they are. The profiles are not needed afterwards. Release the diff in any case. */
int diff_build_scaled(struct diff *diff, const struct profile *before, const struct profile *after,
                      const struct view_options *options, double scale);

/* A whole side's weight for each request, with its error; false if either has no count. */
bool diff_each_request(const struct diff *diff, struct endpoint_change *whole);

/* The mean weight of a sample on one side; 0 unless the metric is all samples. */
double diff_step(const struct diff *diff, enum diff_side side);

/* Twice the standard error of the change in self or total weight. No total is known here, since the load may vary. */
int64_t diff_error(const struct diff *diff, const struct diff_weights *weights, bool is_total);

/* Whether that change is within three standard errors. */
bool diff_is_noise(const struct diff *diff, const struct diff_weights *weights, bool is_total);

void diff_release(struct diff *diff);
