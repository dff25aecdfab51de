/* The table of formats. Adding one is a file with its write function, and a row in format_rows.h.
 * No format opens a file that a recording names: the gem's socket writes them as root for any user. */
#pragma once

#include <stdio.h>

#include "base/text/strbuf.h"
#include "report/analysis/view.h"

/* Zeroed, these are the defaults. */
struct write_options {
    struct view_options view;
    int columns; /* of the terminal; 0 if the output is not one */
    bool color;
    bool has_history;        /* for a page: its server answers for other ranges too */
    int32_t slowest;         /* for the list of requests: how many single ones to show, or 0 */
    const char *only_thread; /* for a dump: a tid, or a part of a name */
};

/* Sets `columns` and `color` to suit `out`. */
void write_options_fit(struct write_options *options, FILE *out);

/* Returns 0 or a negative errno. It need not check its writes: the functions below do. */
typedef int write_function(const struct profile *profile, const struct write_options *options, FILE *out);

struct format {
    const char *name;
    write_function *write;
    const char *media_type;
    const char *endings[3]; /* up to a NULL */
    bool is_binary;         /* not for a terminal */
    bool one_metric;        /* it shows view.metric alone, which must have been recorded */
};

/* Up to one whose name is NULL. */
extern const struct format formats[];

/* NULL past the last. */
const char *format_name_at(size_t index);

/* NULL if there is none. The longest ending wins, in any letter case. A recording (.pf2) is no format. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);

/* Each logs the cause of a failure. */
int format_write(const struct format *format, const struct profile *profile, const struct write_options *options,
                 FILE *out);

/* Both append to `out`. */
FILE *format_open_memory(struct strbuf *out);
int format_write_memory(const struct format *format, const struct profile *profile, const struct write_options *options,
                        struct strbuf *out);

/* Fails, and says how to record it, unless the profile has the metric. */
int format_require_metric(const struct profile *profile, enum metric metric);

#define FORMAT(name, ...) write_function write_##name;
#include "report/format/format_rows.h"
#undef FORMAT
