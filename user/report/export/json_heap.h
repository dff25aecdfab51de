/* Snapshots of heaps as JSON. docs/memory.md lists the keys. `before` is as for heap_views_build. */
#pragma once

#include "report/export/json_values.h"

/* An array, with an object for each process. */
json_t *json_heaps(const struct profile *before, const struct profile *profile);

int write_heap_json(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out);
