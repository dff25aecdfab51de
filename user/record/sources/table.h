/* The table of sources. */
#pragma once

#include "record/sources/source.h"

#define MAX_SOURCES 12

/* NULL ends it. A process gets its uprobes in this order. */
extern const struct source *const sources[MAX_SOURCES + 1];

#define sources_each(source)                                                                                           \
    for (const struct source *const *source##_row = sources, *(source); ((source) = *source##_row); source##_row++)

/* With NULL for `options`, every source is. */
bool source_is_wanted(const struct source *source, const struct session_options *options);
bool sources_want_uprobes(const struct session_options *options);

/* Load the programs of the wanted sources: as programs_load, and for those set in each process as programs_load_probes.
 */
int sources_load(const struct session_options *options, struct settings settings, struct programs **out);
int sources_load_probes(const struct session_options *options, struct programs *programs);

/* Which loss it is when the ring had no room and BPF counted that, and when the queue has none for a record. */
enum loss_kind sources_ring_loss(enum counter counter);
enum loss_kind sources_queue_loss(const struct record_header *record);

/* Whether a source's uprobes are for the process with that command, which may be NULL; and whether some are for it
 * alone. */
bool source_suits(const struct source *source, const char *command);
bool sources_single_out(const struct session_options *options, const char *command);
