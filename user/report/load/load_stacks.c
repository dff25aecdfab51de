#include "report/load/load_stacks.h"

#include <fnmatch.h>

#include "report/load/names.h"

#define MAX_LABELS 64 /* on one stack */

static int keep_bytes(struct profile *profile, const char **text, size_t length)
{
    uint32_t id;
    TRY(intern_bytes(&profile->strings, *text, length, &id));
    *text = intern_value(&profile->strings, id);
    return 0;
}

int profile_keep_text(struct profile *profile, const char **text)
{
    return *text ? keep_bytes(profile, text, strlen(*text)) : 0;
}

int stack_loader_init(struct stack_loader *loader, struct profile *profile)
{
    uint32_t empty;
    *loader = (struct stack_loader){.profile = profile};
    TRY(trie_init(&profile->stacks));
    TRY(intern_bytes(&loader->label_keys, "", 0, &empty));
    return vec_push(&profile->label_sets, (struct label_set){0});
}

int stack_loader_begin_recording(struct stack_loader *loader)
{
    loader->frames.count = loader->stacks.count = loader->labels.count = 0;
    map_clear(&loader->relabelled);
    TRY(vec_push(&loader->frames, (struct source_frame){0}));
    return vec_push(&loader->stacks, 0);
}

/* Equal text has one address in the profile, so the keys below hold pointers. */
static int add_module(struct stack_loader *loader, struct module_info module, uint32_t *id)
{
    TRY(profile_keep_text(loader->profile, &module.path));
    TRY(profile_keep_text(loader->profile, &module.build_id));
    uint64_t key[] = {(uintptr_t)module.path, (uintptr_t)module.build_id, module.start, module.end};
    int is_new = intern_bytes(&loader->module_keys, key, sizeof(key), id);
    return is_new > 0 ? vec_push(&loader->profile->modules, module) : is_new;
}

static enum category category_of(const struct frame *frame)
{
    if (frame->flags & FRAME_PLACEHOLDER)
        return CATEGORY_OTHER;
    switch (frame->kind) {
    case FRAME_RUBY:
        return frame->path ? path_category(frame->path) : CATEGORY_APPLICATION;
    case FRAME_CFUNC:
        return CATEGORY_CORE;
    case FRAME_KERNEL:
        return CATEGORY_KERNEL;
    case FRAME_GC:
        return CATEGORY_GC;
    default:
        return CATEGORY_NATIVE;
    }
}

static int add_function(struct stack_loader *loader, const struct frame *frame, const char *path, uint32_t *id)
{
    struct profile_function function = {
        .name = frame->name,
        .path = path,
        .first_line = frame->first_line,
        .module = PROFILE_NONE,
        .kind = frame->kind,
        .category = category_of(frame),
    };
    bool is_ruby = frame->kind == FRAME_RUBY;
    TRY(keep_bytes(loader->profile, &function.name, is_ruby ? name_stable_length(frame->name) : strlen(frame->name)));
    if (frame->module)
        TRY(add_module(loader, *frame->module, &function.module));

    /* The path of a native frame is that of its instruction, which may be in a header. */
    uint64_t key[] = {(uintptr_t)function.name, is_ruby ? (uintptr_t)path : 0, is_ruby ? function.first_line : 0,
                      function.module, function.kind};
    int is_new = intern_bytes(&loader->function_keys, key, sizeof(key), id);
    return is_new > 0 ? vec_push(&loader->profile->functions, function) : is_new;
}

static int add_frame(struct stack_loader *loader, struct profile_frame frame, uint32_t *id)
{
    uint64_t key[] = {(uint64_t)frame.function << 32 | frame.line, (uintptr_t)frame.path, frame.address, frame.flags};
    int is_new = intern_bytes(&loader->frame_keys, key, sizeof(key), id);
    return is_new > 0 ? vec_push(&loader->profile->frames, frame) : is_new;
}

/* The runners' own wrappers do not count. */
static bool performs(const char *name)
{
    const char *end = strpbrk(name, "#. ");
    return end && strcmp(end + 1, "perform") == 0 && fnmatch("@(Sidekiq|ActiveJob|Resque)::*", name, FNM_EXTMATCH) != 0;
}

int stack_loader_add_frame(struct stack_loader *loader, const struct frame *frame)
{
    struct source_frame source = {.kind = frame->kind};
    if (frame->kind == FRAME_LABELS) {
        source.labels = frame->name;
        TRY(profile_keep_text(loader->profile, &source.labels));
        return vec_push(&loader->frames, source);
    }

    struct profile_frame place = {
        .path = frame->path && frame->kind != FRAME_CFUNC ? frame->path : "",
        .line = frame->kind != FRAME_CFUNC ? frame->line : 0,
        .address = frame->address,
        .flags = frame->flags,
        .category = frame->flags & FRAME_JIT ? CATEGORY_JIT : category_of(frame),
    };
    if (loader->merges_places && frame->kind == FRAME_NATIVE)
        place = (struct profile_frame){.path = "", .flags = place.flags, .category = place.category};
    TRY(profile_keep_text(loader->profile, &place.path));
    TRY(add_function(loader, frame, place.path, &place.function));
    TRY(add_frame(loader, place, &source.frame));
    source.may_be_job = frame->kind == FRAME_RUBY && performs(profile_function_of(loader->profile, source.frame)->name);
    return vec_push(&loader->frames, source);
}

/* Gives the frame of a C method the path and line of the nearest Ruby frame in `stack`. */
static int place_at_caller(struct stack_loader *loader, uint32_t stack, uint32_t *frame)
{
    const struct profile *profile = loader->profile;
    stack = profile_ruby_leaf(profile, stack);
    if (!stack)
        return 0;

    uint32_t caller = profile->stacks.items[stack].value;
    struct map_entry *entry = map_insert(&loader->calls, (uint64_t)*frame << 32 | caller);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        struct profile_frame placed = profile->frames.items[*frame];
        placed.path = profile->frames.items[caller].path;
        placed.line = profile->frames.items[caller].line;
        TRY(add_frame(loader, placed, frame));
        entry->number = *frame + 1;
    }
    *frame = entry->number - 1;
    return 0;
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(((const struct label *)left)->key, ((const struct label *)right)->key);
}

static int set_label(struct profile *profile, struct label_set *set, struct label label)
{
    TRY(profile_keep_text(profile, &label.key));
    TRY(profile_keep_text(profile, &label.value));
    vec_each(known, set) {
        if (known->key == label.key) {
            *known = label;
            return 0;
        }
    }
    profile->has_cut_labels |= *label.key && set->count == MAX_LABELS;
    return *label.key && set->count < MAX_LABELS ? vec_push(set, label) : 0;
}

/* `more` may be NULL. */
static int merge_labels(struct stack_loader *loader, const char *encoded, const struct label *more, uint32_t *labels)
{
    struct profile *profile = loader->profile;
    struct label_set set = {0};
    struct strbuf key = {0}, value = {0};
    int result = 0;

    vec_each(outer, &profile->label_sets.items[*labels])
        result = result < 0 ? result : vec_push(&set, *outer);
    while (result >= 0 && labels_next(&encoded, &key, &value)) {
        struct label label = {strbuf_text(&key), strbuf_text(&value)};
        result = key.failed || value.failed ? -ENOMEM : set_label(profile, &set, label);
    }
    if (result >= 0 && more)
        result = set_label(profile, &set, *more);
    vec_sort(&set, compare_labels);
    if (result >= 0)
        result = intern_bytes(&loader->label_keys, set.items, set.count * sizeof(*set.items), labels);
    if (result > 0 && vec_push(&profile->label_sets, set) < 0)
        result = -ENOMEM;
    if (result <= 0)
        vec_release(&set);
    strbuf_release(&key);
    strbuf_release(&value);
    return MIN(result, 0);
}

static int relabel(struct stack_loader *loader, uint32_t source_frame, uint32_t *labels)
{
    struct map_entry *entry = map_insert(&loader->relabelled, (uint64_t)*labels << 32 | source_frame);
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        TRY(merge_labels(loader, loader->frames.items[source_frame].labels, NULL, labels));
        entry->number = *labels + 1;
    }
    *labels = entry->number - 1;
    return 0;
}

int stack_loader_add_label(struct stack_loader *loader, struct label label, uint32_t *labels)
{
    struct profile *profile = loader->profile;
    if (profile_label(profile, *labels, label.key))
        return 0;
    struct map_entry *entry = map_insert(&loader->added, hash_mix((uintptr_t)label.value) ^
                                                             hash_mix(hash_mix((uintptr_t)label.key) + *labels));
    if (!entry)
        return -ENOMEM;
    if (!entry->number) {
        TRY(merge_labels(loader, "", &label, labels));
        entry->number = *labels + 1;
    }
    *labels = entry->number - 1;
    return 0;
}

static bool is_below_job_runner(const struct profile *profile, uint32_t stack)
{
    static const char *const runners[] = {"Sidekiq::Processor#execute_job", "ActiveJob::Execution#perform_now",
                                          "Resque::Job#perform"};
    for (; stack; stack = profile->stacks.items[stack].parent) {
        for (size_t i = 0; i < ARRAY_SIZE(runners); i++) {
            if (strcmp(profile_function_of(profile, profile->stacks.items[stack].value)->name, runners[i]) == 0)
                return true;
        }
    }
    return false;
}

/* A job goes by the class of the first `perform` that its runner calls. */
static int label_job(struct stack_loader *loader, uint32_t stack, uint32_t frame, uint32_t *labels)
{
    const char *class = profile_function_of(loader->profile, frame)->name;
    if (!is_below_job_runner(loader->profile, stack))
        return 0;
    TRY(keep_bytes(loader->profile, &class, strcspn(class, "#. ")));
    return stack_loader_add_label(loader, (struct label){"job", class}, labels);
}

int stack_loader_add_run(struct stack_loader *loader, uint32_t parent, const uint32_t *frames, size_t count)
{
    uint32_t stack = loader->stacks.items[parent], labels = stack_loader_labels(loader, parent);
    for (size_t i = 0; i < count; i++) {
        struct source_frame source = loader->frames.items[frames[i]];
        if (source.labels) {
            TRY(relabel(loader, frames[i], &labels));
        } else {
            if (source.kind == FRAME_CFUNC)
                TRY(place_at_caller(loader, stack, &source.frame));
            if (source.may_be_job)
                TRY(label_job(loader, stack, source.frame, &labels));
            TRY(trie_step(&loader->profile->stacks, &stack, source.frame));
        }
        while (labels && loader->labels.count <= loader->stacks.count)
            TRY(vec_push(&loader->labels, loader->labels.count == loader->stacks.count ? labels : 0));
        TRY(vec_push(&loader->stacks, stack));
    }
    return 0;
}

void stack_loader_release(struct stack_loader *loader)
{
    intern_release(&loader->module_keys);
    intern_release(&loader->function_keys);
    intern_release(&loader->frame_keys);
    intern_release(&loader->label_keys);
    map_release(&loader->calls);
    map_release(&loader->added);
    map_release(&loader->relabelled);
    vec_release(&loader->frames);
    vec_release(&loader->stacks);
    vec_release(&loader->labels);
}
