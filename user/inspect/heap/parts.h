/* Says what each resident page of a process is for. */
#pragma once

#include "inspect/heap/arenas.h"
#include "inspect/heap/read/heap.h"
#include "store/event/heap.h"

/* Sets a row for each part. Their bytes sum to the regions' RSS. */
void parts_split(struct heap_row rows[HEAP_PARTS], const struct heap *heap, const struct arenas *arenas);
