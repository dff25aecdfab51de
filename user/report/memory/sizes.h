/* How a process's size went: from where to where, and whether it kept growing. */
#pragma once

#include "report/model/profile.h"

#define SIZE_STRETCHES 4

/* RSS in bytes, or live objects. One that is not known has FIGURE_UNKNOWN for the first three. */
struct size_course {
    int64_t first, last, most;
    int64_t floors[SIZE_STRETCHES]; /* its least in each quarter of the time */
    bool is_growing;                /* each was well above the one before */
};

struct size_summary {
    struct size_course rss, objects;
    int32_t growing_pid; /* of the process that grew most, or 0 */
    int32_t killed_pid;  /* of one that the OOM killer ended, or 0 */
};

/* Begin each process's with the first, give it its levels in order of time, and end it. */
void sizes_begin(struct size_summary *sizes);
void sizes_add(struct size_summary *sizes, const struct profile *profile, const struct level_event *level);
void sizes_end(struct size_summary *sizes, const struct profile *profile, const struct process_event *process);

/* Processes do not all live at once, and forks share pages. So of several, the largest or the growing one speaks. */
void sizes_merge(struct size_summary *sum, const struct size_summary *part);
