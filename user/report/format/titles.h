/* What the graphical formats call a profile. Each appends a target's text to `out`, unescaped. */
#pragma once

#include "base/text/strbuf.h"
#include "report/analysis/diff.h"

/* The command of the first process, and how many others there are. */
void name_profile(struct strbuf *out, const struct profile *profile);

/* How long, when, where and how often it was sampled. */
void describe_profile(struct strbuf *out, const struct profile *profile);

/* The caveats of the summary, each ended by a newline. Returns 0 or -ENOMEM. */
int describe_caveats(struct strbuf *out, const struct profile *profile);

/* How long each side is, and how they were made to compare. */
void describe_diff(struct strbuf *out, const struct diff *diff);
void describe_side(struct strbuf *out, const struct diff *diff, enum diff_side side);

/* " for each request", or "". */
const char *diff_per(const struct diff *diff);

/* By the clock. */
void describe_range(struct strbuf *out, const struct profile *profile);
