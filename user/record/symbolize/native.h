/*
 * Names addresses in the files of a code map. A file's symbols and DWARF are read when one of its addresses is first
 * seen. What is found stays with its module, for every process that maps it. All calls must come from one thread.
 */
#pragma once

#include "inspect/process/code_map.h"
#include "record/symbolize/native_site.h"

/* The site of a process's address in a CODE_FILE range of `map`; NULL when out of memory. */
const struct native_site *native_site_of(const struct code_map *map, const struct code_range *range, uint64_t address);

/* Whether the sites of the map's interpreter have the role NATIVE_VM_EXEC where they should. */
bool native_has_anchor(const struct code_map *map);

/*
 * Frees the sites of any of the map's modules that has too many.
 * Returns true if it did: nothing that native_site_of gave before may then be used.
 */
bool native_tidy(const struct code_map *map);

/* Frees the DWARF that the map's modules have not needed for a while. */
void native_rest(const struct code_map *map, int64_t now);
