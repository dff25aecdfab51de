/*
 * Chooses the nodes that hold most, and adds up what each holds by class.
 *
 * Classes, threads and code are namespaces, not holders: what they dominate stands at the top under its own name. An
 * object that two holders share belongs to neither, and counts under the first that leads to it, as shared.
 */
#pragma once

#include "inspect/heap/graph/paths.h"
#include "store/event/heap.h"

/*
 * Appends the holders, their contents and the rest to `rows`, and sets what `classes` says of the reached. The rows'
 * texts are those of `paths` and `classes`. Returns 0 or -ENOMEM.
 */
int holders_find(struct graph *graph, struct classes *classes, struct paths *paths, struct heap_row_vec *rows);
