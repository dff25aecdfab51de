/* What grew and what shrank, as text. */
#pragma once

#include "model/diff.h"
#include "write/format.h"

int write_diff_text(const struct diff *diff, const struct write_options *options, FILE *out);
