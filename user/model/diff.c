#include "model/diff.h"

#include "model/names.h"
#include "model/tree.h"

struct merger {
    struct diff *diff;
    struct intern keys;
    struct strbuf label;
    struct id_vec frames, stacks; /* from those of one side's tree, to the diff's */
    VEC(struct diff_node) nodes;
};

static int keep(struct diff *diff, const char **text)
{
    uint32_t id;
    TRY(intern_string(&diff->strings, *text, &id));
    *text = intern_value(&diff->strings, id);
    return 0;
}

/* What is left of a label without all that differs from run to run. */
static void stable_label(struct strbuf *label, const struct view *view, const struct view_frame *frame)
{
    bool has_ids = frame->function == PROFILE_NONE && (view->options.by == BY_PROCESS || view->options.by == BY_THREAD);
    const char *ids = has_ids ? strrchr(frame->name, '(') : NULL;
    strbuf_truncate(label, 0);
    strbuf_add_bytes(label, frame->name,
                     ids && ids > frame->name ? (size_t)(ids - 1 - frame->name) : strlen(frame->name));
    if (strcmp(frame->label, frame->name) != 0)
        strbuf_printf(label, " (%s:%d)", path_base(frame->path), frame->line);
}

static int match_frame(struct merger *merger, const struct view *view, struct view_frame frame)
{
    /* Whether a method was compiled is no part of what it is. */
    if (frame.category == CATEGORY_JIT)
        frame.category = view->profile->functions.items[frame.function].category;
    stable_label(&merger->label, view, &frame);
    frame.label = strbuf_text(&merger->label);
    frame.function = PROFILE_NONE;
    TRY(merger->label.failed ? -ENOMEM : keep(merger->diff, &frame.label));
    TRY(keep(merger->diff, &frame.name));
    TRY(keep(merger->diff, &frame.path));

    uint32_t id;
    uint64_t key[] = {(uintptr_t)frame.label, frame.category == CATEGORY_KERNEL};
    int is_new = intern_bytes(&merger->keys, key, sizeof(key), &id);
    TRY(is_new > 0 ? vec_push(&merger->diff->frames, frame) : is_new);
    merger->diff->frames.items[id] = frame; /* the later profile says where it is now */
    return vec_push(&merger->frames, id);
}

static int merge_tree(struct merger *merger, const struct call_tree *tree, enum diff_side side)
{
    struct diff *diff = merger->diff;
    double scale = side == DIFF_BEFORE ? diff->scale : 1;
    merger->frames.count = merger->stacks.count = 0;
    vec_each(frame, &tree->view.frames)
        TRY(match_frame(merger, &tree->view, *frame));
    if ((double)tree->nodes[0].total * scale > (double)(INT64_MAX / 2))
        return -ERANGE;

    double remainder = 0.5;
    TRY(vec_push(&merger->stacks, 0));
    for (size_t node = 1; node < tree->view.stacks.count; node++) {
        uint32_t stack = merger->stacks.items[tree->view.stacks.items[node].parent];
        TRY(trie_step(&diff->stacks, &stack, merger->frames.items[tree->view.stacks.items[node].value]));
        TRY(vec_push(&merger->stacks, stack));
        if (stack == merger->nodes.count)
            TRY(vec_push(&merger->nodes, (struct diff_node){0}));
        remainder += (double)tree->nodes[node].self * scale;
        merger->nodes.items[stack].weights.self[side] += (int64_t)remainder;
        remainder -= (double)(int64_t)remainder;
    }
    return 0;
}

static int add_caveats(struct diff *diff, const struct profile *profile, enum diff_side side)
{
    struct summary summary;
    struct caveat_list own = {0};
    int error = summary_build(&summary, profile);
    if (error == 0)
        error = caveats_build(&own, profile, &summary);
    for (size_t i = 0; i < own.count && error == 0; i++) {
        struct strbuf text = {0};
        strbuf_printf(&text, "%s: %s", side == DIFF_BEFORE ? "Before" : "After", own.items[i]);
        error = vec_push(&diff->caveats, NULL);
        if (error == 0 && !(*vec_last(&diff->caveats) = strbuf_detach(&text)))
            error = -ENOMEM;
        strbuf_release(&text);
    }
    caveats_release(&own);
    summary_release(&summary);
    return error;
}

static int merge_side(struct merger *merger, const struct profile *profile, const struct view_options *options,
                      enum diff_side side)
{
    struct call_tree tree;
    int error = tree_build(&tree, profile, options);
    if (error == 0)
        error = merge_tree(merger, &tree, side);
    tree_release(&tree);
    return error ? error : add_caveats(merger->diff, profile, side);
}

static int link_nodes(struct diff *diff)
{
    struct id_vec order = {0};
    for (size_t node = diff->stacks.count - 1; node > 0; node--) {
        struct diff_weights *weights = &diff->nodes[node].weights;
        for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
            weights->total[side] += weights->self[side];
            diff->nodes[diff->stacks.items[node].parent].weights.total[side] += weights->total[side];
        }
    }
    TRY(tree_order_by_label(&diff->stacks, diff->frames.items, diff->frames.count, &order));
    while (order.count) {
        uint32_t node = order.items[--order.count];
        struct diff_node *parent = &diff->nodes[diff->stacks.items[node].parent];
        diff->nodes[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }
    vec_release(&order);
    return 0;
}

/* Depth first, so as to know which frames are already on the stack. */
static int sum_by_frame(struct diff *diff)
{
    const struct trie_node *stacks = diff->stacks.items;
    uint32_t *open = calloc(diff->frames.count + 1, sizeof(*open));
    diff->by_frame = calloc(diff->frames.count + 1, sizeof(*diff->by_frame));
    int error = open && diff->by_frame ? 0 : -ENOMEM;

    for (uint32_t node = error ? 0 : diff->nodes[0].first_child; node;) {
        bool is_outermost = open[stacks[node].value]++ == 0;
        for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
            diff->by_frame[stacks[node].value].self[side] += diff->nodes[node].weights.self[side];
            diff->by_frame[stacks[node].value].total[side] += is_outermost ? diff->nodes[node].weights.total[side] : 0;
        }
        uint32_t next = diff->nodes[node].first_child;
        for (; node && !next; node = stacks[node].parent) {
            open[stacks[node].value]--;
            next = diff->nodes[node].next_sibling;
        }
        node = next;
    }
    free(open);
    return error;
}

int diff_build_scaled(struct diff *diff, const struct profile *before, const struct profile *after,
                      const struct view_options *options, double scale)
{
    *diff = (struct diff){
        .metric = options->metric,
        .scale = scale,
        .duration = {before->duration, after->duration},
        .period = {before->period, after->period},
    };
    struct merger merger = {.diff = diff};
    int error = trie_init(&diff->stacks);
    if (error == 0)
        error = vec_push(&merger.nodes, (struct diff_node){0});
    if (error == 0)
        error = merge_side(&merger, before, options, DIFF_BEFORE);
    if (error == 0)
        error = merge_side(&merger, after, options, DIFF_AFTER);
    diff->nodes = merger.nodes.items;
    intern_release(&merger.keys);
    strbuf_release(&merger.label);
    vec_release(&merger.frames);
    vec_release(&merger.stacks);

    TRY(error);
    TRY(link_nodes(diff));
    return sum_by_frame(diff);
}

int diff_build(struct diff *diff, const struct profile *before, const struct profile *after,
               const struct view_options *options)
{
    bool can_scale = before->duration > 0 && after->duration > 0;
    return diff_build_scaled(diff, before, after, options,
                             can_scale ? (double)after->duration / (double)before->duration : 1);
}

void diff_release(struct diff *diff)
{
    vec_release(&diff->frames);
    trie_release(&diff->stacks);
    intern_release(&diff->strings);
    caveats_release(&diff->caveats);
    free(diff->by_frame);
    free(diff->nodes);
    *diff = (struct diff){0};
}
