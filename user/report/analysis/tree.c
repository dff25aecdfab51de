#include "report/analysis/tree.h"

#include "report/analysis/weights.h"

struct ranked {
    const struct view_frame *frame;
    uint32_t index;
};

static int compare_frames(const void *left, const void *right)
{
    const struct view_frame *a = ((const struct ranked *)left)->frame, *b = ((const struct ranked *)right)->frame;
    int order = strcmp(a->label, b->label);
    return order ? order : COMPARE(a->category, b->category);
}

/* A counting sort, since there are far fewer frames than nodes. */
int tree_order_by_label(const struct trie *stacks, const struct view_frame *frames, size_t frame_count,
                        struct id_vec *order)
{
    struct ranked *ranked = calloc(frame_count + 1, sizeof(*ranked));
    uint32_t *next = calloc(frame_count + 1, sizeof(*next));
    int error = ranked && next ? vec_reserve(order, stacks->count) : -ENOMEM;
    if (error == 0) {
        for (uint32_t frame = 0; frame < frame_count; frame++)
            ranked[frame] = (struct ranked){&frames[frame], frame};
        qsort(ranked, frame_count, sizeof(*ranked), compare_frames);
        for (size_t node = 1; node < stacks->count; node++)
            next[stacks->items[node].value]++;
        for (uint32_t rank = 0, position = 0; rank < frame_count; rank++) {
            uint32_t count = next[ranked[rank].index];
            next[ranked[rank].index] = position;
            position += count;
        }
        for (size_t node = 1; node < stacks->count; node++)
            order->items[next[stacks->items[node].value]++] = node;
        order->count = stacks->count - 1;
    }
    free(ranked);
    free(next);
    return error;
}

static int weigh(struct call_tree *tree)
{
    VEC(struct stack_weight) leaves = {0};
    struct view *view = &tree->view;
    struct weighted item;
    int error = 0;
    for (size_t cursor = 0; error == 0 && profile_next(view->profile, view->options.metric, &cursor, &item);) {
        uint32_t stack;
        chance_add(&tree->chance, item.variance);
        error = view_stack(view, &item, &stack);
        if (error == 0)
            error = vec_push(&leaves, (struct stack_weight){stack, item.weight, item.variance});
    }
    view_finish(view);

    tree->nodes = error ? NULL : array_advise(calloc(view->stacks.count, sizeof(*tree->nodes)));
    for (size_t i = 0; tree->nodes && i < leaves.count; i++) {
        tree->nodes[leaves.items[i].stack].self += leaves.items[i].weight;
        tree->nodes[leaves.items[i].stack].variance += leaves.items[i].variance;
    }
    vec_release(&leaves);
    return tree->nodes ? 0 : -ENOMEM;
}

int tree_build(struct call_tree *tree, const struct profile *profile, const struct view_options *options)
{
    *tree = (struct call_tree){0};
    TRY(view_init(&tree->view, profile, options));
    TRY(weigh(tree));

    const struct trie *stacks = &tree->view.stacks;
    for (size_t node = stacks->count - 1; node > 0; node--) {
        tree->nodes[node].total += tree->nodes[node].self;
        tree->nodes[stacks->items[node].parent].total += tree->nodes[node].total;
        tree->nodes[node].total_variance += tree->nodes[node].variance;
        tree->nodes[stacks->items[node].parent].total_variance += tree->nodes[node].total_variance;
    }

    struct id_vec order = {0};
    TRY(tree_order_by_label(stacks, tree->view.frames.items, tree->view.frames.count, &order));
    while (order.count) {
        uint32_t node = order.items[--order.count];
        struct tree_node *parent = &tree->nodes[stacks->items[node].parent];
        tree->nodes[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }
    vec_release(&order);
    return 0;
}

void tree_release(struct call_tree *tree)
{
    view_release(&tree->view);
    free(tree->nodes);
    tree->nodes = NULL;
}

uint32_t tree_next(const struct call_tree *tree, uint32_t node, uint32_t *depth)
{
    if (tree->nodes[node].first_child) {
        ++*depth;
        return tree->nodes[node].first_child;
    }
    for (; node && !tree->nodes[node].next_sibling; node = tree->view.stacks.items[node].parent)
        --*depth;
    return node ? tree->nodes[node].next_sibling : 0;
}
