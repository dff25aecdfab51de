/* One metric's samples or spans, thread by thread and in order of time, for the formats that keep threads apart. */
#pragma once

#include "base/progress.h"
#include "model/view.h"

struct track_item {
    int64_t time, weight; /* under the metric wall, the weight is also how long it lasts */
    uint32_t stack;       /* in the view */
    uint8_t state;        /* enum thread_state; THREAD_RUNNING but for the metrics wall and gvl-wait */
};

struct track {
    VEC_OF(struct track_item);
    int64_t total;
};

struct tracks {
    struct view view;
    struct track *of_thread;  /* one for each of the profile's threads */
    struct progress progress; /* half done once they are built: step it for each item that is written */
};

/* Release them whatever this returns. */
int tracks_build(struct tracks *tracks, const struct profile *profile, const struct view_options *options);
void tracks_release(struct tracks *tracks);
