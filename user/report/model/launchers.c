#include "report/model/launchers.h"

#include "report/load/names.h"

#define HANDED_OVER 0.9 /* of the samples and spans in and below a launcher */

struct script {
    bool is_candidate;
    uint64_t events, handed_over;
};

static bool is_candidate(const struct profile_function *function)
{
    return function->kind == FRAME_RUBY && function->category == CATEGORY_APPLICATION &&
           name_is_top_level(function->name) && path_is_command(function->path);
}

/* The number of samples and spans in and below each stack. */
static uint32_t *count_events(const struct profile *profile)
{
    uint32_t *events = array_advise(calloc(profile->stacks.count, sizeof(*events)));
    if (!events)
        return NULL;
    vec_each(sample, &profile->samples)
        events[sample->stack]++;
    vec_each(span, &profile->spans)
        events[span->stack]++;
    for (size_t stack = profile->stacks.count - 1; stack > 0; stack--)
        events[profile->stacks.items[stack].parent] += events[stack];
    return events;
}

static void follow_calls(const struct profile *profile, const uint32_t *events, struct script *scripts)
{
    const struct trie_node *nodes = profile->stacks.items;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct profile_function *function = profile_function_of(profile, nodes[stack].value);
        scripts[profile->frames.items[nodes[stack].value].function].events += events[stack];
        if (function->kind > FRAME_CFUNC)
            continue;
        uint32_t caller = profile_ruby_leaf(profile, nodes[stack].parent);
        struct script *script = caller ? &scripts[profile->frames.items[nodes[caller].value].function] : NULL;
        if (script && script->is_candidate &&
            (name_loads_files(function->name) ||
             (function->kind == FRAME_RUBY && function->category != CATEGORY_APPLICATION && *function->path != '<')))
            script->handed_over += events[stack];
    }
}

static void recategorize(struct profile *profile, const struct script *scripts)
{
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (scripts[i].is_candidate && (double)scripts[i].handed_over >= HANDED_OVER * (double)scripts[i].events)
            profile->functions.items[i].category = CATEGORY_GEM;
    }
    vec_each(frame, &profile->frames) {
        if (frame->category == CATEGORY_APPLICATION)
            frame->category = profile->functions.items[frame->function].category;
    }
}

int launchers_mark(struct profile *profile)
{
    struct script *scripts = calloc(profile->functions.count + 1, sizeof(*scripts));
    bool has_candidate = false;
    for (size_t i = 0; scripts && i < profile->functions.count; i++)
        has_candidate |= scripts[i].is_candidate = is_candidate(&profile->functions.items[i]);

    uint32_t *events = has_candidate ? count_events(profile) : NULL;
    int error = !scripts || (has_candidate && !events) ? -ENOMEM : 0;
    if (events) {
        follow_calls(profile, events, scripts);
        recategorize(profile, scripts);
    }
    free(events);
    free(scripts);
    return error;
}
