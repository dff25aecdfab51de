/* A process's mappings, with how much of each is in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/containers/vec.h"

/* Sizes are in bytes. */
struct region {
    uint64_t start, end;
    int64_t rss, pss, private, swap;
    bool is_file, is_readable, is_writable, is_executable;
    bool is_data;  /* the variables of a program or a library */
    char name[64]; /* the file's without its directory, or one such as [stack] */
};

struct region_vec {
    VEC_OF(struct region);
};

/* In address order, into an empty vector. It fails as maps_read does. */
int smaps_read(pid_t pid, struct region_vec *regions);

/* The same from the text of /proc/PID/smaps. */
int smaps_parse(const char *text, struct region_vec *regions);
