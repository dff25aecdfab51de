/* The files that `record` writes: one recording, on disk or in memory, and any exports of it. */
#pragma once

#include "base/system/outfile.h"
#include "cli/parse/options.h"
#include "inspect/proc/user.h"
#include "report/format/format.h"
#include "store/sqlite/writer.h"

#define DEFAULT_NAME_SIZE 48

/* Makes pf2-TIME with `ending`, and holds the name with an empty file, so that two in one second each keep their own.
 */
void default_name_take(char name[DEFAULT_NAME_SIZE], const char *ending);

/* Removes the file if it is still empty. "" is allowed. */
void default_name_release(const char *name);

struct export_file {
    const char *path;
    const struct format *format;
    struct outfile file;
    bool is_written;
};

struct record_outputs {
    const char *recording; /* NULL if it lives in memory */
    struct store_writer *writer;
    struct store_reader *salvaged; /* what the recording held when its disk failed, if the rest is in memory */
    int recording_error;
    bool needs_no_file; /* set it first: with no output, the recording then lives in memory */
    bool takes_stdout;  /* an export does */
    VEC(struct export_file) exports;
    char default_name[DEFAULT_NAME_SIZE];
};

/*
 * Tells the formats by their endings, unless `chosen` is given. That is for all but a recording, or if there is nothing
 * else, for standard output. Returns -EINVAL for bad usage.
 */
int record_outputs_plan(struct record_outputs *outputs, const struct text_vec *paths, const struct format *chosen);

/* Checks that each file could be written, and makes the writer. No existing file changes before its first commit. */
int record_outputs_open(struct record_outputs *outputs, const struct user *owner);

/*
 * After a session has failed: if that was the recording's disk, and exports are waiting, makes a writer in memory for
 * another session, and returns true.
 */
bool record_outputs_go_on_in_memory(struct record_outputs *outputs);

/*
 * Closes the writer. Unless `profile` is NULL, loads what it holds, which works even if the recording's file has
 * failed: `recording_error` tells of that.
 */
int record_outputs_close(struct record_outputs *outputs, struct profile **profile);

/* Writes every export, even after one has failed. */
int record_outputs_export(struct record_outputs *outputs, const struct profile *profile,
                          const struct write_options *options);

void record_outputs_release(struct record_outputs *outputs);
