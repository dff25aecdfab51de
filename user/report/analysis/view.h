/*
 * A view turns a profile's stacks into the ones to show: frames hidden, call sites merged or kept apart, inverted,
 * under a root for the process or thread. Frames that would read the same are one frame.
 */
#pragma once

#include "base/text/strbuf.h"
#include "report/model/profile.h"

enum frame_set {
    FRAMES_WOVEN, /* all but FRAME_DISPATCH */
    FRAMES_RUBY,  /* Ruby code, C methods and the GC's pseudo-frames */
    FRAMES_ALL,
};

/* Their names, then NULL. */
extern const char *const frame_sets[];

enum group_by {
    BY_NOTHING,
    BY_PROCESS,
    BY_THREAD,
    BY_CGROUP,
    BY_WAIT,
    BY_GEM,
    BY_FILE,
    BY_LABEL,
};

/* What --by calls them, then NULL. A label's key follows "label:". */
extern const char *const group_names[];

/* Zeroed, these are the defaults. */
struct view_options {
    enum metric metric;
    enum frame_set frames;
    bool lines, inverted;
    enum group_by by;
    const char *label_key; /* for BY_LABEL */
};

struct view_frame {
    const char *name;  /* Foo#bar */
    const char *label; /* the name; under --lines a Ruby frame's is "Foo#bar (path:line)" */
    const char *path;  /* "" if unknown */
    int32_t line;      /* the running line under --lines, else the first */
    uint32_t function; /* in the profile (the first, if several read the same), or PROFILE_NONE */
    uint8_t hidden_in; /* 1 << each enum frame_set that does not show it */
    uint8_t category;  /* enum category. Folded output adds _[j] for CATEGORY_JIT and _[k] for CATEGORY_KERNEL */
};

struct view {
    const struct profile *profile;
    struct view_options options;
    VEC(struct view_frame) frames;
    struct trie stacks; /* its values index `frames`, outermost first */
    struct view_cache *cache;
};

/* The profile must outlive the view. */
int view_init(struct view *view, const struct profile *profile, const struct view_options *options);
void view_release(struct view *view);

/*
 * Gives the view's stack for an event, and adds to `frames` and `stacks` what it needs. Never the empty stack: with
 * nothing to show it is [native] under FRAMES_RUBY, else [unknown].
 */
int view_stack(struct view *view, const struct weighted *item, uint32_t *stack);

/* Gives the stack of the root frame alone that --by puts over an event; 0 without --by. */
int view_root(struct view *view, const struct weighted *item, uint32_t *root);

/* Frees what only view_stack needs, which may not be called again. */
void view_finish(struct view *view);

/* Appends the label of the root frame that `options->by` gives an event. */
void view_describe_group(const struct profile *profile, const struct view_options *options, const struct weighted *item,
                         struct strbuf *label);

/*
 * Appends the root that BY_GEM or BY_FILE gives the stacks below a function, unless a later one says otherwise. Returns
 * whether it gives one.
 */
bool view_describe_owner(const struct profile_function *function, enum group_by by, struct strbuf *label);

/* The root of a stack in which none does. */
static inline const char *view_no_owner(enum group_by by)
{
    return by == BY_GEM ? "[no Ruby code]" : "[no file being loaded]";
}

bool frame_set_shows(enum frame_set set, const struct profile *profile, uint32_t frame);

/* The name of the frame that stands for a stack with nothing to show. */
const char *frame_set_placeholder(enum frame_set set);
