/* The source file that a recording names, read now, with our own rights. Only annotate may do this. */
#pragma once

#include "model/profile.h"

struct source_map {
    const char *const *pairs; /* FROM=TO: a path that begins with the directory FROM is looked for under TO */
    size_t count;
};

struct source {
    char *path;          /* where it was looked for */
    const char *problem; /* why there are no lines, or NULL */
    bool has_changed;    /* since the recording ended */
    char *text;
    VEC(char *) lines; /* line 1 first, tabs expanded */
};

/* Fails only for want of memory. Release the source either way. */
int source_read(struct source *source, const struct profile *profile, const char *path, const struct source_map *map);
void source_release(struct source *source);

/* The line of the `end` or brace that closes what opens on line `first`, going by indentation; else `first`. */
int32_t source_end_of(const struct source *source, int32_t first);
