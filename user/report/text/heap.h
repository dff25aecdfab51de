/* Snapshots of heaps as text. `before` is as for heap_views_build. */
#pragma once

#include "report/text/page.h"

int write_heap_text(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out);
void text_print_heaps(struct page *page, const struct profile *before, const struct profile *profile);
