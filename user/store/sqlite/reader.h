/*
 * Reads a recording, which may be damaged or hostile. It needs no privileges and writes nothing, and it opens what a
 * killed or still running profiler has committed. Time and memory are bounded by the size of the file.
 *
 * Most callers only open readers and hand them to profile_load. Several threads may scan one reader at once.
 */
#pragma once

#include "base/text/strbuf.h"
#include "store/event/event.h"
#include "store/event/frame.h"
#include "store/event/heap.h"
#include "store/event/history.h"

struct store_reader;
struct store_writer;

/* Says why if `path` is missing, no recording, or from a newer release. */
int store_open(const char *path, struct store_reader **out);

/* Closes a writer and reads what it committed, even if its file has failed or gone. Frees the writer in any case. */
int store_open_writer(struct store_writer *writer, struct store_reader **out);

/* Adds the recording to `out` as the bytes of a .pf2 file. Logs nothing. */
int store_save(const struct store_reader *reader, struct strbuf *out);

void store_reader_free(struct store_reader *reader);

struct store_info {
    const char *name;                 /* for messages */
    int version;                      /* of its format */
    struct recording_event recording; /* `host` and `boot_id` are "" if it has none */
    int64_t end;
    bool is_complete; /* false if the profiler was killed, or still runs */
    size_t size;      /* in bytes */
};

/* Times here and in a scan count from the start of the recording, so `recording.start` is 0. */
const struct store_info *store_reader_info(const struct store_reader *reader);

/*
 * A scan calls these in the order in which they stand, and stops at a negative errno. Any may be NULL. Text is valid
 * UTF-8 and lasts for the call. Every enum is in range, every time and weight is from 0 to STORE_MAX_FIGURE (or
 * FIGURE_UNKNOWN where event.h allows it), and every id names something that came before.
 */
struct store_visitor {
    bool skips_stacks; /* and all that refers to one */
    int (*process)(void *context, const struct process_event *process);
    int (*thread)(void *context, const struct thread_event *thread);
    /* Frames are numbered 1, 2, 3... as they come. Equal ones may come twice. */
    int (*frame)(void *context, const struct frame *frame);
    /* So are stacks. Each frame of a run makes one: the stack before it (first `parent`), and that frame. */
    int (*run)(void *context, uint32_t parent, const uint32_t *frames, size_t count);
    /* And resources. */
    int (*resource)(void *context, const struct resource *resource);
    int (*interval)(void *context, const struct interval_event *interval);
    int (*sample)(void *context, const struct sample_event *sample);
    int (*span)(void *context, const struct span_event *span);
    int (*gc)(void *context, const struct gc_event *cycle);
    int (*level)(void *context, const struct level_event *level);
    int (*snapshot)(void *context, const struct snapshot_event *snapshot);
    int (*heap_row)(void *context, const struct heap_row *row); /* its `parent` has not been checked */
    int (*gap)(void *context, const struct gap_event *gap);
    int (*trend)(void *context, const struct trend_event *trend);
    int (*loss)(void *context, enum loss_kind kind, uint64_t count);
    int (*note)(void *context, const struct note_event *note);
};

#define STORE_MAX_FIGURE (INT64_C(1) << 56) /* two years of nanoseconds */
#define STORE_MAX_DEPTH 8192

/* Returns -EBADMSG, and says so, if the recording is damaged. */
int store_scan(const struct store_reader *reader, const struct store_visitor *visitor, void *context);
