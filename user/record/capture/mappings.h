/*
 * Hears of each executable mapping that a process makes, and of each fork, from perf's side-band records.
 *
 * The process that makes a record pays for waking its reader, several times what the record costs, and perf reports on
 * every process of the host. So the records wake nobody until many have come. A second event on each CPU, the bell,
 * does nothing but wake the reader at once, and can be muted. An exec in scope wakes it either way.
 */
#pragma once

#include <sys/types.h>

#include "base/containers/vec.h"

struct mapping_event {
    int64_t time;
    pid_t pid;
    pid_t parent; /* not 0 for a fork, which has none of the fields below */
    uint64_t start, end;
    uint64_t inode; /* 0 for anonymous memory */
    char name[64];  /* the end of the file's name, without its directory */
};

struct mapping_event_vec {
    VEC_OF(struct mapping_event);
};

struct mapping_watch;

/* `execs_fd` is programs_execs_fd. Logs the cause of a failure. */
int mapping_watch_open(int execs_fd, struct mapping_watch **out);
void mapping_watch_close(struct mapping_watch *watch);

/* Polls readable when there are events, until it is quietened: reading them does not do that. */
int mapping_watch_fd(const struct mapping_watch *watch);
bool mapping_watch_quieten(struct mapping_watch *watch); /* returns whether there was an exec */

/* Returns whether the bell has just come back on: events that came before that have not rung it. */
bool mapping_watch_mute(struct mapping_watch *watch, bool is_muted);

/*
 * Listens to CPUs that have come online, for the first time or again. Returns whether there were any: events were then
 * lost. One that went offline since the last call may be found only at the next. Leave some milliseconds between calls.
 */
bool mapping_watch_renew(struct mapping_watch *watch);

#define NONE_LOST INT64_MAX

/* Replaces `events` by those that have come, in order. Returns NONE_LOST, or a time from which some may be missing. */
int64_t mapping_watch_read(struct mapping_watch *watch, struct mapping_event_vec *events);
