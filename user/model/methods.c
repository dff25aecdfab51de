#include "model/methods.h"

struct tally {
    struct method_row row;
    uint32_t last_stack; /* that counted it */
    /* A weighted majority vote among its callees: `lead` is at least twice the winner's weight, less the total. */
    uint32_t callee;
    int64_t lead;
};

struct place {
    uint32_t slot; /* in the tallies; 0 if the frame has no row */
    bool is_shown;
};

struct counter {
    const struct profile *profile;
    struct place *places; /* by frame */
    int64_t *frame_self;
    VEC(struct tally) tallies;
};

#define WRAPPER_LEAD 0.9

static int compare_by_self(const void *left, const void *right)
{
    const struct method_row *a = left, *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct method_row *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : compare_by_self(left, right);
}

int stack_weights(struct map *weights, const struct profile *profile, enum metric metric, const bool *threads)
{
    struct weighted item;
    for (size_t cursor = 0; profile_next(profile, metric, &cursor, &item);) {
        if (threads && !threads[item.thread])
            continue;
        struct map_entry *entry = map_insert(weights, item.stack);
        if (!entry)
            return -ENOMEM;
        entry->number += item.weight;
    }
    return 0;
}

static int place_frames(struct counter *counter, enum frame_set frames, enum method_key key)
{
    const struct profile *profile = counter->profile;
    struct intern keys = {0};
    int result = vec_push(&counter->tallies, (struct tally){.row = {.function = PROFILE_NONE, .frame = PROFILE_NONE}});

    for (uint32_t index = 0; index < profile->frames.count && result >= 0; index++) {
        const struct profile_frame *frame = &profile->frames.items[index];
        const struct profile_function *function = profile_function_of(profile, index);
        struct place *place = &counter->places[index];
        place->is_shown = key == KEY_LINE || key == KEY_SOURCE_FUNCTION ? function->kind == FRAME_RUBY
                                                                        : frame_set_shows(frames, profile, index);
        if (!place->is_shown || (key == KEY_APPLICATION && function->category != CATEGORY_APPLICATION))
            continue;

        bool has_line = key >= KEY_CALL_SITE && function->kind <= FRAME_CFUNC;
        uint64_t identity[] = {key == KEY_LINE ? 0 : frame->function, has_line ? (uintptr_t)frame->path : 0,
                               has_line ? frame->line : 0};
        result = intern_bytes(&keys, identity, sizeof(identity), &place->slot);
        place->slot++;
        if (result > 0)
            result = vec_push(&counter->tallies, (struct tally){.row = {.function = frame->function, .frame = index}});
    }
    intern_release(&keys);
    return MIN(result, 0);
}

static void vote(struct tally *tally, uint32_t callee, int64_t weight)
{
    tally->lead += callee == tally->callee ? weight : -weight;
    if (tally->lead < 0) {
        tally->callee = callee;
        tally->lead = -tally->lead;
    }
}

static void count_stack(struct counter *counter, uint32_t stack, int64_t weight)
{
    const struct trie_node *nodes = counter->profile->stacks.items;
    struct tally *tallies = counter->tallies.items;
    uint32_t node = stack, callee = 0;
    while (node && !counter->places[nodes[node].value].is_shown)
        node = nodes[node].parent;
    if (!node) {
        tallies[0].row.self = tallies[0].row.total += weight;
        return;
    }
    counter->frame_self[nodes[node].value] += weight;

    for (; node; node = nodes[node].parent) {
        uint32_t slot = counter->places[nodes[node].value].slot;
        if (slot && tallies[slot].last_stack != stack) {
            tallies[slot].last_stack = stack;
            tallies[slot].row.total += weight;
            vote(&tallies[slot], callee, weight);
            callee = slot;
        }
    }
}

static int count_all(struct counter *counter, const struct map *weights, struct method_table *table)
{
    map_each(entry, weights) {
        count_stack(counter, entry->key, (int64_t)entry->number);
        table->weight += (int64_t)entry->number;
    }
    for (uint32_t frame = 0; frame < counter->profile->frames.count; frame++) {
        struct method_row *row = &counter->tallies.items[counter->places[frame].slot].row;
        int64_t self = counter->places[frame].slot ? counter->frame_self[frame] : 0;
        row->self += self;
        if (self > row->frame_self) {
            row->frame = frame;
            row->frame_self = self;
        }
    }
    vec_each(tally, &counter->tallies) {
        tally->row.is_wrapper = tally->callee && (double)tally->lead >= (double)tally->row.total * WRAPPER_LEAD;
        if (tally->row.total)
            TRY(vec_push(table, tally->row));
    }
    vec_sort(table, compare_by_self);
    return 0;
}

int methods_tally(struct method_table *table, const struct profile *profile, const struct map *weights,
                  enum frame_set frames, enum method_key key)
{
    *table = (struct method_table){0};
    struct counter counter = {
        .profile = profile,
        .places = calloc(profile->frames.count + 1, sizeof(*counter.places)),
        .frame_self = calloc(profile->frames.count + 1, sizeof(*counter.frame_self)),
    };
    int error = counter.places && counter.frame_self ? place_frames(&counter, frames, key) : -ENOMEM;
    if (error == 0)
        error = count_all(&counter, weights, table);
    free(counter.places);
    free(counter.frame_self);
    vec_release(&counter.tallies);
    return error;
}

int methods_build(struct method_table *table, const struct profile *profile, enum metric metric, enum frame_set frames,
                  const bool *threads)
{
    *table = (struct method_table){0};
    struct map weights = {0};
    int error = stack_weights(&weights, profile, metric, threads);
    if (error == 0)
        error = methods_tally(table, profile, &weights, frames, KEY_FUNCTION);
    map_release(&weights);
    return error;
}

void methods_sort_by_total(struct method_table *table)
{
    vec_sort(table, compare_by_total);
}
