#include "report/load/prune.h"

/* For each row of five arrays: at first whether it is used, and then its new index. */
struct numbers {
    uint32_t *stacks, *frames, *functions, *modules, *label_sets;
};

void prune_number(uint32_t *flags, size_t count)
{
    uint32_t next = 0;
    for (size_t i = 0; i < count; i++)
        flags[i] = flags[i] ? next++ : PROFILE_NONE;
}

static void mark_used(const struct profile *profile, const struct numbers *used)
{
    used->stacks[0] = used->label_sets[0] = true;
    vec_each(sample, &profile->samples)
        used->stacks[sample->stack] = used->label_sets[sample->labels] = true;
    vec_each(span, &profile->spans)
        used->stacks[span->stack] = used->label_sets[span->labels] = true;
    vec_each(interval, &profile->gvl_intervals)
        used->stacks[interval->stack] = true;
    vec_each(cycle, &profile->gc_cycles)
        used->stacks[cycle->stack] = used->label_sets[cycle->labels] = true;

    for (size_t stack = profile->stacks.count; stack-- > 1;) {
        struct trie_node node = profile->stacks.items[stack];
        if (!used->stacks[stack])
            continue;
        uint32_t function = profile->frames.items[node.value].function;
        used->stacks[node.parent] = used->frames[node.value] = used->functions[function] = true;
        if (profile->functions.items[function].module != PROFILE_NONE)
            used->modules[profile->functions.items[function].module] = true;
    }
}

static void renumber(struct profile *profile, const struct numbers *numbers)
{
    vec_each(sample, &profile->samples) {
        prune_follow(numbers->stacks, &sample->stack);
        prune_follow(numbers->label_sets, &sample->labels);
    }
    vec_each(span, &profile->spans) {
        prune_follow(numbers->stacks, &span->stack);
        prune_follow(numbers->label_sets, &span->labels);
    }
    vec_each(interval, &profile->gvl_intervals)
        prune_follow(numbers->stacks, &interval->stack);
    vec_each(cycle, &profile->gc_cycles) {
        prune_follow(numbers->stacks, &cycle->stack);
        prune_follow(numbers->label_sets, &cycle->labels);
    }
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        prune_follow(numbers->stacks, &profile->stacks.items[stack].parent);
        prune_follow(numbers->frames, &profile->stacks.items[stack].value);
    }
    vec_each(frame, &profile->frames)
        prune_follow(numbers->functions, &frame->function);
    vec_each(function, &profile->functions)
        prune_follow(numbers->modules, &function->module);
}

static void drop_unused(struct profile *profile, const struct numbers *numbers)
{
#define STAYS(name) (numbers->name[row - profile->name.items] != PROFILE_NONE)
    vec_each(row, &profile->label_sets) {
        if (!STAYS(label_sets))
            vec_release(row);
    }
    vec_keep(&profile->label_sets, STAYS(label_sets));
    vec_keep(&profile->stacks, STAYS(stacks));
    vec_keep(&profile->frames, STAYS(frames));
    vec_keep(&profile->functions, STAYS(functions));
    vec_keep(&profile->modules, STAYS(modules));
#undef STAYS
}

int prune_stacks(struct profile *profile)
{
    struct numbers numbers;
    const struct {
        uint32_t **numbers;
        size_t count;
    } arrays[] = {
        {&numbers.stacks, profile->stacks.count},         {&numbers.frames, profile->frames.count},
        {&numbers.functions, profile->functions.count},   {&numbers.modules, profile->modules.count},
        {&numbers.label_sets, profile->label_sets.count},
    };
    bool has_room = true;
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
        *arrays[i].numbers = calloc(arrays[i].count + 1, sizeof(uint32_t));
        has_room &= *arrays[i].numbers != NULL;
    }
    if (has_room) {
        mark_used(profile, &numbers);
        for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
            prune_number(*arrays[i].numbers, arrays[i].count);
        renumber(profile, &numbers);
        drop_unused(profile, &numbers);
    }
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        free(*arrays[i].numbers);
    return has_room ? 0 : -ENOMEM;
}
