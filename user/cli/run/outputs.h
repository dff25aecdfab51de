/*
 * The outputs of report, annotate and diff. All are opened before any work is done, and one that fails costs no other.
 *
 *     struct outputs outputs = {.choose_format = ..., .write = ..., .context = ...};
 *     int status = outputs_open(&outputs, &settings->outputs, &call->operands) ?: load_things();
 *     return outputs_finish(&outputs, status);
 */
#pragma once

#include "base/system/outfile.h"
#include "cli/parse/options.h"
#include "report/format/format.h"

struct output {
    const struct format *format;
    struct write_options options; /* fitted to the terminal, if it is one */
    struct outfile file;
};

struct outputs {
    /* Each logs the cause of its failure. */
    const struct format *(*choose_format)(const void *context, const char *path);
    int (*write)(const void *context, struct output *output);
    const void *context;

    VEC(struct output) opened;
    int error; /* the first */
};

/* With no path it opens standard output. Returns EXIT_USAGE, a negative errno if none could be opened, or 0. */
int outputs_open(struct outputs *outputs, const struct text_vec *paths, const struct text_vec *inputs);

/* Writes each unless `status` is a failure, and releases all. Returns the first failure. */
int outputs_finish(struct outputs *outputs, int status);

/* The format that an output's ending names, or NULL. For standard output ("-") and devices it is text. */
const struct format *output_format_of(const char *path);

/* Every format's endings, each after a space. The caller releases it. */
struct strbuf output_endings(void);

/* False, which it logs, for a binary format on a terminal. */
bool output_suits(const struct format *format, FILE *stream);
