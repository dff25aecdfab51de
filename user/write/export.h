/*
 * What pprof and OTLP share. Both are written in pieces, so that no whole message is ever held as structs: to protobuf,
 * packed messages laid end to end are one message, with their repeated fields joined.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

#include "base/strbuf.h"
#include "model/view.h"

/* All the weight of one stack, thread and label set. */
struct export_sample {
    uint32_t stack, thread, labels;
    int64_t values[METRIC_COUNT];
};

struct export_samples {
    VEC_OF(struct export_sample);
};

struct export_choice {
    unsigned metrics;      /* a bit for each */
    const bool *processes; /* NULL for all */
    enum frame_set frames;
    bool merges_threads; /* `thread` is then any one of them */
};

/* `wanted`, or if that is 0 every metric that was recorded. */
unsigned export_metrics(const struct profile *profile, unsigned wanted);

int export_gather(struct export_samples *samples, const struct profile *profile, const struct export_choice *choice);

/* Frames that the profile lacks. They are numbered after its own. */
enum extra_frame {
    EXTRA_PLACEHOLDER,
    EXTRA_TRUNCATED,
    EXTRA_FRAMES,
};

/* Turns stacks into the frames to write. Zero it, then set the first three. */
struct export_walker {
    const struct profile *profile;
    enum frame_set frames;
    size_t max_depth; /* 0 for none */

    struct id_vec path; /* the result, leaf first; never empty */
    bool *is_shown;
};

int export_walk(struct export_walker *walker, uint32_t stack);
void export_walker_release(struct export_walker *walker);

/* Describes one of the walker's frames, the extra ones too. */
void export_describe(const struct export_walker *walker, uint32_t index, struct profile_frame *frame,
                     struct profile_function *function);

/* Replaces `out` with the ids as varints. protobuf-c would go over each several times, and there are 100 million. */
void export_pack_ids(struct strbuf *out, const struct id_vec *ids);

/* Appends a packed message. */
void export_pack(struct strbuf *out, const ProtobufCMessage *message);
void export_pack_to_file(FILE *out, const ProtobufCMessage *message);
