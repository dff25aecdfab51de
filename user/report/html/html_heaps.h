/* Snapshots of heaps for the page: the type Heap in viewer/heap.js. `before` is as for heap_views_build. */
#pragma once

#include "report/html/html_data.h"
#include "report/model/profile.h"

json_t *html_heaps(const struct profile *before, const struct profile *profile);
