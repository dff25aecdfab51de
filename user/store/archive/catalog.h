/*
 * The names in an agent's directory. A window is pf2-20260131T235950.000Z.pf2, by its start. A *rollup* has the sums of
 * all windows of some period, and is rollups/pf2-FIRST-LAST.10m.pf2.gz, by the starts of the first and the last.
 *
 * A rollup *covers* the finer files between those times, and a reader takes either it or them. So nothing need be
 * removed when it is written, and no crash can lose a window or have one counted twice.
 */
#pragma once

#include "base/containers/vec.h"

#define CATALOG_LEVELS 4 /* 0 is that of windows */
#define CATALOG_ROLLUPS "rollups"
#define CATALOG_NAME_SIZE sizeof(CATALOG_ROLLUPS "/pf2-20260131T235950.000Z-20260131T235950.000Z.10m.pf2.gz")

struct catalog_level {
    const char *name;
    int64_t period;
    int64_t grain, slot, level_step; /* how finely it tells the time of stacks, of the trend and of sizes */
};

extern const struct catalog_level catalog_levels[CATALOG_LEVELS];

/* Times are nanoseconds since 1970. */
struct catalog_entry {
    int64_t first, last;
    int level;
    int64_t bytes, modified; /* 0 unless they were asked for */
};

/* By `first`, and then the coarsest first. So the files that one covers follow it. */
struct catalog {
    VEC_OF(struct catalog_entry);
};

struct catalog_name {
    char text[CATALOG_NAME_SIZE];
};

/* The path within the directory. */
struct catalog_name catalog_name_of(const struct catalog_entry *entry);

/* The other way. False unless it is just such a name. */
bool catalog_parse(const char *name, struct catalog_entry *entry);

/* Replaces the catalog with what the directory has, with sizes if `wants_sizes`. Returns 0 or a negative errno. */
int catalog_read(struct catalog *catalog, int directory, bool wants_sizes);

void catalog_sort(struct catalog *catalog);

/* The index of the first entry after `index` that it does not cover. */
size_t catalog_skip(const struct catalog *catalog, size_t index);

/* Whether the files that it covers are all there. They are removed oldest first, so the first one tells. */
bool catalog_can_refine(const struct catalog *catalog, size_t index);
