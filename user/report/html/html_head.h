/* The part of the viewer's data that is small: titles, processes, threads, labels and the summary's sentences. */
#pragma once

#include <jansson.h>

#include "report/analysis/diff.h"
#include "report/format/format.h"

/* Each gives the typedef Head of viewer/model/recording.js, less its strings; NULL if memory ran out. */
/* `before` is for its heaps, and may be NULL. */
json_t *html_head(const struct profile *before, const struct profile *profile, const struct write_options *options);
json_t *html_diff_head(const struct diff *diff, const struct view_options *view);
