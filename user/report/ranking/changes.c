#include "report/ranking/changes.h"

#include <math.h>

#define MIN_CHANGE 0.001  /* of the larger total */
#define LEAST_JUDGED 0.05 /* of the total */
#define ALIKE 0.1         /* changes within this share of each other */

/* Of frames that changed alike, the one in which the change itself lies comes first. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(a->is_noise, b->is_noise) ?: COMPARE(llabs(b->amount), llabs(a->amount)) ?: COMPARE(llabs(b->self_change), llabs(a->self_change)) ?: COMPARE(b->frame, a->frame);
}

static int64_t growth(const struct diff_weights *weights)
{
    return weights->total[DIFF_AFTER] - weights->total[DIFF_BEFORE];
}

static bool is_alike(int64_t change, int64_t other)
{
    return fabs((double)other - (double)change) <= ALIKE * fabs((double)change);
}

/*
 * Marks the frames that only pass a change on to one callee, whose row says the same. A chain of middleware would
 * otherwise fill the table. Where the application calls other code, its row stays.
 */
static int find_wrappers(const struct diff *diff, bool *is_wrapper)
{
    const struct trie_node *stacks = diff->stacks.items;
    struct map calls = {0};
    int error = 0;
    for (size_t node = 1; node < diff->stacks.count && error == 0; node++) {
        if (!stacks[node].parent)
            continue;
        struct map_entry *call =
            map_insert(&calls, (uint64_t)stacks[stacks[node].parent].value << 32 | stacks[node].value);
        if (call)
            call->number += growth(&diff->nodes[node].weights);
        error = call ? 0 : -ENOMEM;
    }
    map_each(call, &calls) {
        uint32_t caller = call->key >> 32, callee = (uint32_t)call->key;
        int64_t change = growth(&diff->by_frame[caller]);
        bool leaves_application = diff->frames.items[caller].category == CATEGORY_APPLICATION &&
                                  diff->frames.items[callee].category != CATEGORY_APPLICATION;
        const int64_t *self = diff->by_frame[caller].self;
        bool is_changed_itself = !is_alike(change, change - (self[DIFF_AFTER] - self[DIFF_BEFORE]));
        if (caller != callee && !leaves_application && !is_changed_itself)
            is_wrapper[caller] |=
                is_alike(change, (int64_t)call->number) && is_alike(change, growth(&diff->by_frame[callee]));
    }
    map_release(&calls);
    return error;
}

struct change change_of(const struct diff *diff, const struct view_frame *frame, bool is_total)
{
    const struct diff_weights *weights = frame ? &diff->by_frame[frame - diff->frames.items] : &diff->nodes[0].weights;
    int64_t self_change = weights->self[DIFF_AFTER] - weights->self[DIFF_BEFORE];
    return (struct change){
        frame,       is_total ? weights->total : weights->self, is_total ? growth(weights) : self_change,
        self_change, diff_error(diff, weights, is_total),       diff_is_noise(diff, weights, is_total)};
}

int changes_list(struct change_vec *changes, const struct diff *diff)
{
    vec_each(frame, &diff->frames)
        TRY(vec_push(changes, change_of(diff, frame, true)));
    vec_sort(changes, compare_changes);
    return 0;
}

bool change_exceeds(const struct change *change, const struct diff *diff, double percent)
{
    return !change->is_noise && (double)change->amount > (double)change->weights[DIFF_BEFORE] * percent / 100 &&
           share_of(change->weights[DIFF_AFTER], diff->nodes[0].weights.total[DIFF_AFTER]) >= LEAST_JUDGED;
}

int changes_rank(struct change_vec *changes, const struct diff *diff, bool is_total, int sign)
{
    const int64_t *whole = diff->nodes[0].weights.total;
    bool *is_wrapper = calloc(diff->frames.count + 1, sizeof(bool));
    int error = !is_wrapper ? -ENOMEM : is_total ? find_wrappers(diff, is_wrapper) : 0;
    for (size_t frame = 0; frame < diff->frames.count && error == 0; frame++) {
        struct change change = change_of(diff, &diff->frames.items[frame], is_total);
        if (!is_wrapper[frame] &&
            share_of(sign * change.amount, MAX(whole[DIFF_BEFORE], whole[DIFF_AFTER])) >= MIN_CHANGE)
            error = vec_push(changes, change);
    }
    vec_sort(changes, compare_changes);
    free(is_wrapper);
    return error;
}
