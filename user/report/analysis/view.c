#include "report/analysis/view.h"

#include "base/text/ruby_path.h"
#include "base/text/search.h"
#include "report/load/names.h"

const char *const frame_sets[] = {[FRAMES_WOVEN] = "woven", [FRAMES_RUBY] = "ruby", [FRAMES_ALL] = "all", NULL};

const char *const group_names[] = {[BY_NOTHING] = "",      [BY_PROCESS] = "process", [BY_THREAD] = "thread",
                                   [BY_CGROUP] = "cgroup", [BY_WAIT] = "wait",       [BY_GEM] = "gem",
                                   [BY_FILE] = "file",     [BY_LABEL] = "label:",    NULL};

#define HIDDEN UINT32_MAX

struct view_cache {
    uint32_t *frames;  /* by the profile's frame: 1 + ours, HIDDEN, or 0 if not yet known */
    uint32_t *stacks;  /* by the profile's stack: ours, or 0. Only for a view that is neither inverted nor grouped */
    struct map rooted; /* otherwise: a root and a profile's stack, to ours */
    struct map roots;  /* a thread, wait or label set, to the stack of its root frame */
    struct intern text, frame_keys;
    struct id_vec path;
    struct strbuf label;
};

bool frame_set_shows(enum frame_set set, const struct profile *profile, uint32_t frame)
{
    if (set == FRAMES_RUBY) {
        uint8_t kind = profile_function_of(profile, frame)->kind;
        return kind != FRAME_NATIVE && kind != FRAME_KERNEL;
    }
    return set == FRAMES_ALL || !(profile->frames.items[frame].flags & FRAME_DISPATCH);
}

const char *frame_set_placeholder(enum frame_set set)
{
    return set == FRAMES_RUBY ? "[native]" : "[unknown]";
}

int view_init(struct view *view, const struct profile *profile, const struct view_options *options)
{
    *view = (struct view){.profile = profile, .options = *options, .cache = calloc(1, sizeof(*view->cache))};
    if (!view->cache)
        return -ENOMEM;
    view->cache->frames = calloc(profile->frames.count + 1, sizeof(uint32_t));
    view->cache->stacks = array_advise(calloc(profile->stacks.count, sizeof(uint32_t)));
    return view->cache->frames && view->cache->stacks ? trie_init(&view->stacks) : -ENOMEM;
}

void view_finish(struct view *view)
{
    struct view_cache *cache = view->cache;
    free(cache->frames);
    free(cache->stacks);
    cache->frames = cache->stacks = NULL;
    map_release(&cache->rooted);
    map_release(&cache->roots);
    map_release(&view->stacks.branches);
    intern_release(&cache->frame_keys);
    vec_release(&cache->path);
    strbuf_release(&cache->label);
}

void view_release(struct view *view)
{
    if (view->cache) {
        view_finish(view);
        intern_release(&view->cache->text);
    }
    free(view->cache);
    vec_release(&view->frames);
    trie_release(&view->stacks);
    view->cache = NULL;
}

/* The frame's label is in the cache's buffer. One with no name takes that too. */
static int add_frame(struct view *view, struct view_frame frame, uint32_t *id)
{
    struct view_cache *cache = view->cache;
    if (cache->label.failed)
        return -ENOMEM;
    TRY(intern_string(&cache->text, strbuf_text(&cache->label), id));
    frame.label = intern_value(&cache->text, *id);
    frame.name = frame.name ? frame.name : frame.label;

    uint32_t key[] = {*id, frame.category == CATEGORY_JIT, frame.category == CATEGORY_KERNEL};
    int is_new = intern_bytes(&cache->frame_keys, key, sizeof(key), id);
    return is_new > 0 ? vec_push(&view->frames, frame) : is_new;
}

/* Steps to a frame that stands for no code, and whose label is in the cache's buffer. */
static int step_to_other(struct view *view, uint32_t *stack)
{
    uint32_t frame;
    TRY(add_frame(view, (struct view_frame){.path = "", .function = PROFILE_NONE, .category = CATEGORY_OTHER}, &frame));
    return trie_step(&view->stacks, stack, frame);
}

static int translate_frame(struct view *view, uint32_t index)
{
    const struct profile_frame *source = &view->profile->frames.items[index];
    const struct profile_function *function = &view->profile->functions.items[source->function];
    struct view_cache *cache = view->cache;
    if (!frame_set_shows(view->options.frames, view->profile, index)) {
        cache->frames[index] = HIDDEN;
        return 0;
    }

    struct view_frame frame = {
        .name = function->name,
        .path = function->path,
        .line = function->first_line,
        .function = source->function,
        .category = source->category,
    };
    strbuf_truncate(&cache->label, 0);
    strbuf_add(&cache->label, function->name);
    if (view->options.lines && function->kind <= FRAME_CFUNC && *source->path) {
        frame.path = source->path;
        frame.line = source->line;
        strbuf_printf(&cache->label, source->line ? " (%s:%d)" : " (%s)", source->path, source->line);
    }
    for (enum frame_set set = FRAMES_WOVEN; set <= FRAMES_ALL; set++)
        frame.hidden_in |= !frame_set_shows(set, view->profile, index) << set;
    TRY(add_frame(view, frame, &cache->frames[index]));
    cache->frames[index]++;
    return 0;
}

static inline int step(struct view *view, uint32_t *stack, uint32_t frame)
{
    if (!view->cache->frames[frame])
        TRY(translate_frame(view, frame));
    uint32_t ours = view->cache->frames[frame];
    return ours == HIDDEN ? 0 : trie_step(&view->stacks, stack, ours - 1);
}

/* Ruby's built-in code counts for its caller, as a C method does. */
bool view_describe_owner(const struct profile_function *function, enum group_by by, struct strbuf *label)
{
    const char *path = function->path;
    if (function->kind != FRAME_RUBY || !*path || starts_with(path, "<internal:") ||
        (by == BY_FILE && !name_is_top_level(function->name)))
        return false;
    if (by == BY_FILE)
        strbuf_add(label, name_top_level_path(function->name) ?: path_base(path));
    else if (path_origin(path) == PATH_OF_GEM)
        path_add_gem(label, path);
    else
        strbuf_add(label, path_origin(path) == PATH_OF_RUBY ? "stdlib" : "application");
    return true;
}

static void describe_innermost(const struct profile *profile, uint32_t stack, enum group_by by, struct strbuf *label)
{
    while (stack && !view_describe_owner(profile_function_of(profile, profile->stacks.items[stack].value), by, label))
        stack = profile->stacks.items[stack].parent;
    strbuf_add(label, stack ? "" : view_no_owner(by));
}

void view_describe_group(const struct profile *profile, const struct view_options *options, const struct weighted *item,
                         struct strbuf *label)
{
    const struct thread_event *thread = &profile->threads.items[item->thread];
    const struct process_event *process = &profile->processes.items[thread->process];

    if (options->by == BY_PROCESS) {
        strbuf_printf(label, "%s (pid %d)", process->command, process->pid);
    } else if (options->by == BY_THREAD) {
        thread_title(label, thread);
    } else if (options->by == BY_CGROUP) {
        strbuf_add(label, process->cgroup ? process->cgroup : "[no cgroup]");
    } else if (options->by == BY_WAIT) {
        strbuf_add(label, profile->waits.items[item->wait].title);
    } else if (options->by == BY_GEM || options->by == BY_FILE) {
        describe_innermost(profile, item->stack, options->by, label);
    } else {
        const char *value = profile_label(profile, item->labels, options->label_key);
        if (value)
            strbuf_printf(label, "%s=%s", options->label_key, value);
        else
            strbuf_printf(label, "[no %s]", options->label_key);
    }
}

int view_root(struct view *view, const struct weighted *item, uint32_t *root)
{
    *root = 0;
    if (view->options.by == BY_NOTHING)
        return 0;
    struct map_entry *entry = map_insert(&view->cache->roots, view->options.by == BY_LABEL  ? item->labels
                                                              : view->options.by == BY_WAIT ? item->wait
                                                              : view->options.by > BY_WAIT  ? item->stack
                                                                                            : item->thread);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        strbuf_truncate(&view->cache->label, 0);
        view_describe_group(view->profile, &view->options, item, &view->cache->label);
        TRY(step_to_other(view, root));
        entry->number = *root;
    }
    *root = entry->number;
    return 0;
}

/* Remembers every stack on the way, so that each is translated once. */
static int translate_plain(struct view *view, uint32_t source, uint32_t *stack)
{
    const struct trie_node *nodes = view->profile->stacks.items;
    struct view_cache *cache = view->cache;
    for (cache->path.count = 0; source && !cache->stacks[source]; source = nodes[source].parent)
        TRY(vec_push(&cache->path, source));

    *stack = cache->stacks[source];
    while (cache->path.count) {
        source = cache->path.items[--cache->path.count];
        TRY(step(view, stack, nodes[source].value));
        cache->stacks[source] = *stack;
    }
    return 0;
}

/* `stack` is the root on entry. */
static int translate_rooted(struct view *view, uint32_t source, uint32_t *stack)
{
    struct view_cache *cache = view->cache;
    struct map_entry *entry = map_insert(&cache->rooted, (uint64_t)*stack << 32 | source);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        TRY(trie_path(&view->profile->stacks, source, &cache->path));
        for (size_t i = 0, count = cache->path.count; i < count; i++)
            TRY(step(view, stack, cache->path.items[view->options.inverted ? i : count - 1 - i]));
        entry->number = *stack;
    }
    *stack = entry->number;
    return 0;
}

int view_stack(struct view *view, const struct weighted *item, uint32_t *stack)
{
    uint32_t root;
    TRY(view_root(view, item, &root));
    *stack = root;
    if (root || view->options.inverted)
        TRY(translate_rooted(view, item->stack, stack));
    else
        TRY(translate_plain(view, item->stack, stack));
    if (*stack != root)
        return 0;

    strbuf_truncate(&view->cache->label, 0);
    strbuf_add(&view->cache->label, frame_set_placeholder(view->options.frames));
    return step_to_other(view, stack);
}
