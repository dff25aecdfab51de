#pragma once

#include "report/analysis/diff.h"
#include "report/format/format.h"

int write_diff_json(const struct diff *diff, const struct write_options *options, FILE *out);
