/* The viewer: one page that holds its own style, script and data. Its source is in viewer/. */
#pragma once

#include <stdio.h>

#include "report/analysis/diff.h"
#include "report/format/format.h"

/* The red and blue flame graph, its inversion and a table of changes. The diff must have all frames, upright. */
int write_diff_html(const struct diff *diff, const struct write_options *options, FILE *out);

/* The page of `profile`, whose heaps show what grew since those of `before`. */
int write_heap_html(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out);
