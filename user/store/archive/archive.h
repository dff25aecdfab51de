/* The agent's directory of recordings. Only files with a name that catalog.h knows are ever counted or removed. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* 0 is no limit. */
struct retention {
    int64_t bytes, age;
};

struct archive_stats {
    size_t files;
    int64_t bytes;
};

struct archive;

/* Makes the directory if need be, locks it against a second agent, and prunes it. Logs the cause of a failure. */
int archive_open(const char *path, struct retention keep, uid_t owner, gid_t group, struct archive **out);
void archive_free(struct archive *archive);

/*
 * If the directory has been removed or moved, makes it again, or takes the one that has its name. Returns 1 if it did,
 * else 0 or a negative errno. A lasting failure is logged once.
 */
int archive_restore(struct archive *archive);

/* Whether the disk has room for another recording. */
bool archive_has_room(const struct archive *archive);

/* The path of a recording that begins now, for the caller to free. */
char *archive_next_path(struct archive *archive);

/* Takes note of a finished recording, or removes it. */
void archive_keep(struct archive *archive, const char *path);
void archive_discard(struct archive *archive, const char *path);

/* Has the next pruning look at the directory afresh. */
void archive_refresh(struct archive *archive);

/*
 * Removes the oldest while a limit is passed. For size it first removes files that a rollup covers, down to an equal
 * share for each level. The newest goes for its age, but never for its size.
 */
void archive_prune(struct archive *archive);

struct archive_stats archive_get_stats(const struct archive *archive);
