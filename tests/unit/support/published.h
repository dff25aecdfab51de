/* Stands in for the BPF maps that bpf/walk/rules.h searches: one code map, with an arena for each of its tables. */
#pragma once

#include "walk/rules.h"

/* `description` must last while it is used. It takes the place of the last one. */
void published_set(const struct unwind_description *description);

/* The same for one table, at the file's own addresses; its id is 1. */
void published_set_table(const struct unwind_table *table);

/* Searches the code map, without the cache. */
union unwind_row published_row(__u64 address);
