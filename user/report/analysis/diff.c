#include "report/analysis/diff.h"

#include <ctype.h>
#include <math.h>

#include "report/analysis/tree.h"
#include "report/load/names.h"
#include "report/requests/endpoints.h"

#define NOISE_ERRORS 1.5 /* three standard errors */

struct merger {
    struct diff *diff;
    struct intern keys;
    struct strbuf label, root;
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

/* The folder of the program's script, or the one above its `bin`: where an application is if not where it runs. */
static void find_root(struct strbuf *root, const struct profile *profile)
{
    strbuf_truncate(root, 0);
    vec_each(function, &profile->functions) {
        if (!root->length && *function->path == '/' && strcmp(function->name, "<main>") == 0)
            strbuf_add_bytes(root, function->path,
                             path_base(function->path) - function->path -
                                 (path_is_command(function->path) ? strlen("bin/") : 0));
    }
}

/* Appends the short path in a top level's name, without a gem's version or the folder of one deploy. */
static void add_stable_path(struct strbuf *label, const char *path, const struct strbuf *root, bool is_gem)
{
    const char *slash = strchrnul(path, '/'), *version = memrchr(path, '-', slash - path);
    for (const char *dash = version; dash; dash = memrchr(path, '-', dash - path))
        version = isdigit((unsigned char)dash[1]) ? dash : version;
    if (is_gem && version && *slash) {
        strbuf_add_bytes(label, path, version - path);
        path = slash;
    } else if (root->length > 1 && strncmp(path, strbuf_text(root), root->length) == 0) {
        path += root->length;
    }
    strbuf_add(label, path);
}

/* Sets the merger's label to what is left of a frame's without all that differs from run to run. */
static void stable_label(struct merger *merger, const struct view *view, const struct view_frame *frame)
{
    struct strbuf *label = &merger->label;
    const char *path = frame->function == PROFILE_NONE ? NULL : name_top_level_path(frame->name);
    bool has_ids = frame->function == PROFILE_NONE && (view->options.by == BY_PROCESS || view->options.by == BY_THREAD);
    const char *ids = has_ids ? strrchr(frame->name, '(') : NULL;
    strbuf_truncate(label, 0);
    const char *end = path ?: ids && ids > frame->name ? ids - 1 : strchr(frame->name, '\0');
    strbuf_add_bytes(label, frame->name, end - frame->name);
    if (path)
        add_stable_path(label, path, &merger->root, frame->category == CATEGORY_GEM);
    if (strcmp(frame->label, frame->name) != 0)
        strbuf_printf(label, frame->line ? " (%s:%d)" : " (%s)", path_base(frame->path), frame->line);
}

static int match_frame(struct merger *merger, const struct view *view, struct view_frame frame)
{
    /* Whether a method was compiled is no part of what it is. */
    if (frame.category == CATEGORY_JIT)
        frame.category = view->profile->functions.items[frame.function].category;
    stable_label(merger, view, &frame);
    bool has_line = strcmp(frame.label, frame.name) != 0;
    frame.label = strbuf_text(&merger->label);
    frame.name = !has_line && name_top_level_path(frame.name) ? frame.label : frame.name;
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
    double scale = diff->scales[side];
    merger->frames.count = merger->stacks.count = 0;
    find_root(&merger->root, tree->view.profile);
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
        merger->nodes.items[stack].weights.self_variance[side] += tree->nodes[node].variance * scale * scale;
        remainder -= (double)(int64_t)remainder;
    }
    return 0;
}

static int add_caveats(struct diff *diff, const struct profile *profile, enum diff_side side)
{
    struct caveat_list own = {0};
    int error = caveats_of(&own, profile);
    for (size_t i = 0; i < own.count && error == 0; i++) {
        struct strbuf text = {0};
        strbuf_printf(&text, "%s: %s", side == DIFF_BEFORE ? "Before" : "After", own.items[i]);
        error = vec_push(&diff->caveats, NULL);
        if (error == 0 && !(*vec_last(&diff->caveats) = strbuf_detach(&text)))
            error = -ENOMEM;
        strbuf_release(&text);
    }
    caveats_release(&own);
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
            weights->total_variance[side] += weights->self_variance[side];
            diff->nodes[diff->stacks.items[node].parent].weights.total_variance[side] += weights->total_variance[side];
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
            struct diff_weights *sum = &diff->by_frame[stacks[node].value];
            const struct diff_weights *weights = &diff->nodes[node].weights;
            sum->self[side] += weights->self[side];
            sum->self_variance[side] += weights->self_variance[side];
            sum->total[side] += is_outermost ? weights->total[side] : 0;
            sum->total_variance[side] += is_outermost ? weights->total_variance[side] : 0;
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

static struct diff_source source_of(const struct profile *profile)
{
    bool has_missed = profile->losses[LOSS_SOCKET_EVENTS];
    vec_each(process, &profile->processes)
        has_missed |= process->has_missed_requests;
    return (struct diff_source){NULL, profile->unix_start + profile->start, profile->unix_start + profile->end,
                                profile->duration, has_missed ? FIGURE_UNKNOWN : requests_count(profile)};
}

/* Weights are whole numbers, so objects and faults are given for many requests. */
static int choose_scales(struct diff *diff, double scale)
{
    const struct diff_source *before = &diff->sources[DIFF_BEFORE], *after = &diff->sources[DIFF_AFTER];
    if (scale == DIFF_BY_DURATION)
        scale = before->duration > 0 && after->duration > 0 ? (double)after->duration / (double)before->duration : 1;
    diff->scales[DIFF_BEFORE] = scale;
    diff->scales[DIFF_AFTER] = 1;
    if (scale != DIFF_BY_REQUEST)
        return 0;
    if (before->requests <= 0 || after->requests <= 0)
        return -EDOM;
    diff->per = metrics[diff->metric].unit == &unit_time ? 1 : 1000;
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++)
        diff->scales[side] = diff->per / (double)diff->sources[side].requests;
    return 0;
}

bool diff_each_request(const struct diff *diff, struct endpoint_change *whole)
{
    *whole =
        (struct endpoint_change){.count = {diff->sources[DIFF_BEFORE].requests, diff->sources[DIFF_AFTER].requests}};
    for (int side = DIFF_BEFORE; endpoint_change_is_known(whole) && side <= DIFF_AFTER; side++) {
        double divisor = diff->scales[side] * (double)whole->count[side];
        whole->each[side] = (double)diff->nodes[0].weights.total[side] / divisor;
        whole->variance[side] = diff->nodes[0].weights.total_variance[side] / (divisor * divisor);
    }
    return endpoint_change_is_known(whole);
}

int diff_build_scaled(struct diff *diff, const struct profile *before, const struct profile *after,
                      const struct view_options *options, double scale)
{
    *diff = (struct diff){options->metric, .sources = {source_of(before), source_of(after)}};
    TRY(choose_scales(diff, scale));
    TRY(endpoint_changes_find(&diff->endpoints, (const struct profile *[]){before, after}, diff->metric,
                              &diff->strings));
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
    strbuf_release(&merger.root);
    vec_release(&merger.frames);
    vec_release(&merger.stacks);

    TRY(error);
    TRY(link_nodes(diff));
    return sum_by_frame(diff);
}

double diff_step(const struct diff *diff, enum diff_side side)
{
    const struct diff_weights *whole = &diff->nodes[0].weights;
    bool is_all_samples = !metrics[diff->metric].is_of_spans && !metrics[diff->metric].method;
    return is_all_samples && whole->total[side] ? whole->total_variance[side] / (double)whole->total[side] : 0;
}

/*
 * A side's own variance is 0 if it had no sample there. So a metric that is all samples is judged as if nothing had
 * changed: both counts would then be Poisson's, about the weight that they suggest together.
 */
int64_t diff_error(const struct diff *diff, const struct diff_weights *weights, bool is_total)
{
    const int64_t *weight = is_total ? weights->total : weights->self;
    const double *variance = is_total ? weights->total_variance : weights->self_variance;
    double own = variance[DIFF_BEFORE] + variance[DIFF_AFTER];
    double pooled = (double)weight[DIFF_BEFORE] * diff_step(diff, DIFF_AFTER) +
                    (double)weight[DIFF_AFTER] * diff_step(diff, DIFF_BEFORE);
    return chance_error_alone(own > 0 ? fmax(own, pooled) : 0);
}

bool diff_is_noise(const struct diff *diff, const struct diff_weights *weights, bool is_total)
{
    const int64_t *weight = is_total ? weights->total : weights->self;
    return (double)llabs(weight[DIFF_AFTER] - weight[DIFF_BEFORE]) <
           NOISE_ERRORS * (double)diff_error(diff, weights, is_total);
}

void diff_release(struct diff *diff)
{
    vec_release(&diff->endpoints);
    vec_release(&diff->frames);
    trie_release(&diff->stacks);
    intern_release(&diff->strings);
    caveats_release(&diff->caveats);
    free(diff->by_frame);
    free(diff->nodes);
    *diff = (struct diff){0};
}
