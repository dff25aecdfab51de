/* Private to load.c: brings the frames and stacks of one recording after another into a profile. */
#pragma once

#include "report/model/profile.h"

struct source_frame {
    uint32_t frame; /* in the profile */
    uint8_t kind;
    bool may_be_job;
    const char *labels; /* of a FRAME_LABELS frame, which is not; else NULL */
};

struct stack_loader {
    struct profile *profile;
    bool merges_places; /* see load.h */
    struct intern module_keys, function_keys, frame_keys, label_keys;
    struct map calls;      /* a C method's frame and its caller's, to the frame with the caller's line */
    struct map relabelled; /* a label set and a frame of the recording, to the set below that frame */
    struct map added;      /* a hash of a label set and a label, to the set with both */

    /* By their ids in the recording. `labels` is as long as it needs to be. */
    VEC(struct source_frame) frames;
    struct id_vec stacks, labels;
};

/* Replaces `text`, unless it is NULL, with the profile's own copy. */
int profile_keep_text(struct profile *profile, const char **text);

int stack_loader_init(struct stack_loader *loader, struct profile *profile);
int stack_loader_begin_recording(struct stack_loader *loader);
int stack_loader_add_frame(struct stack_loader *loader, const struct frame *frame);
int stack_loader_add_run(struct stack_loader *loader, uint32_t parent, const uint32_t *frames, size_t count);

/* Adds a label to a set that lacks its key. The value must be the profile's own copy, and the key a constant. */
int stack_loader_add_label(struct stack_loader *loader, struct label label, uint32_t *labels);

void stack_loader_release(struct stack_loader *loader);

static inline uint32_t stack_loader_labels(const struct stack_loader *loader, uint32_t stack)
{
    return stack < loader->labels.count ? loader->labels.items[stack] : 0;
}
