/*
 * The root is on top, so that a deep graph opens on something. Each frame is an <svg> of its own, placed in percent:
 * it clips its label, and the picture fits any width without its script.
 */
#include "report/picture/svg.h"

#include <math.h>

#include "base/text/units.h"
#include "report/analysis/tree.h"
#include "report/format/emit.h"
#include "report/format/format.h"
#include "report/format/titles.h"
#include "report/html/viewer_assets.h"
#include "report/picture/palette.h"

enum {
    ROW_HEIGHT = 17,
    HEADER_HEIGHT = 74,
    LINE_HEIGHT = 15,
    MAX_BOXES = 30000, /* browsers crawl past that */
};

#define NARROWEST_SHARE 0.0001
#define LABELLED_SHARE 0.012

/* A node of a call tree or of a diff. */
struct svg_node {
    const struct view_frame *frame; /* NULL at the root */
    int64_t total, before;          /* in a diff, `total` is of both sides */
    uint32_t first_child, next_sibling;
};

struct box {
    uint32_t node, depth;
    int64_t offset;
};

struct svg {
    FILE *out;
    const struct call_tree *tree; /* one of the two */
    const struct diff *diff;
    const struct metric_info *metric;
    struct strbuf title, subtitle, notes; /* each note ends in a newline */
    VEC(struct box) boxes;                /* by depth */
    int64_t least;                        /* lighter frames are not drawn */
    bool is_pruned;
};

static struct svg_node node_at(const struct svg *svg, uint32_t index)
{
    if (svg->tree) {
        const struct tree_node *node = &svg->tree->nodes[index];
        return (struct svg_node){index ? tree_frame(svg->tree, index) : NULL, node->total, 0, node->first_child,
                                 node->next_sibling};
    }
    const struct diff_node *node = &svg->diff->nodes[index];
    const int64_t *total = node->weights.total;
    return (struct svg_node){index ? &svg->diff->frames.items[svg->diff->stacks.items[index].value] : NULL,
                             total[DIFF_BEFORE] + total[DIFF_AFTER], total[DIFF_BEFORE], node->first_child,
                             node->next_sibling};
}

/* Gives up once there are too many boxes. */
static int place_boxes(struct svg *svg)
{
    svg->boxes.count = 0;
    TRY(vec_push(&svg->boxes, (struct box){0}));
    for (size_t i = 0; i < svg->boxes.count && svg->boxes.count <= MAX_BOXES; i++) {
        struct box box = svg->boxes.items[i];
        box.depth++;
        for (box.node = node_at(svg, box.node).first_child; box.node;) {
            struct svg_node child = node_at(svg, box.node);
            if (child.total >= svg->least)
                TRY(vec_push(&svg->boxes, box));
            else
                svg->is_pruned = true;
            box.offset += child.total;
            box.node = child.next_sibling;
        }
    }
    return 0;
}

static int lay_out(struct svg *svg)
{
    int64_t total = node_at(svg, 0).total;
    svg->least = MAX(1, (int64_t)((double)total * NARROWEST_SHARE));
    TRY(place_boxes(svg));
    while (svg->boxes.count > MAX_BOXES) {
        svg->least += svg->least / 2 + 1;
        TRY(place_boxes(svg));
    }
    if (svg->is_pruned)
        strbuf_printf(&svg->notes, "Frames under %.2f%% count in their callers, but are not drawn or searched.\n",
                      100.0 * (double)svg->least / (double)total);
    return 0;
}

static uint32_t color_of(const struct svg *svg, uint32_t index, const struct svg_node *node)
{
    if (!svg->diff)
        return category_color(node->frame ? node->frame->category : CATEGORY_OTHER);
    if (diff_is_noise(svg->diff, &svg->diff->nodes[index].weights, true))
        return COLOR_SAME;
    int64_t after = node->total - node->before;
    double change = (double)(after - node->before) / (double)MAX(MAX(after, node->before), 1);
    uint32_t full = change > 0 ? COLOR_GREW : COLOR_SHRANK, color = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = COLOR_SAME >> shift & 0xff, to = full >> shift & 0xff;
        color |= (uint32_t)lround(from + (to - from) * fabs(change)) << shift;
    }
    return color;
}

static void write_change(const struct svg *svg, uint32_t index)
{
    const struct diff_weights *weights = &svg->diff->nodes[index].weights;
    int64_t before = weights->total[DIFF_BEFORE], after = weights->total[DIFF_AFTER];
    int64_t error = diff_error(svg->diff, weights, true);
    const struct unit *unit = svg->metric->unit;
    const char *sign = after > before ? "+" : after < before ? "−" : "";
    fprintf(svg->out, " (%s → %s, %s%s", chance_weight(before, error, unit).text,
            chance_weight(after, error, unit).text, sign, chance_weight(llabs(after - before), error, unit).text);
    if (error > 0)
        fprintf(svg->out, " %s", chance_margin(error, unit).text);
    emit(svg->out, diff_is_noise(svg->diff, weights, true) ? ", which may be chance)" : ")");
}

static void write_figures(const struct svg *svg, uint32_t index, int64_t whole)
{
    int64_t total = svg->tree->nodes[index].total;
    int64_t error = index ? chance_error(&svg->tree->chance, svg->tree->nodes[index].total_variance) : 0;
    fprintf(svg->out, " (%s, ", chance_weight(total, error, svg->metric->unit).text);
    emit_xml_text(svg->out, chance_share_and_points(total, whole, error).text);
    emit(svg->out, ")");
}

static void write_box(const struct svg *svg, const struct box *box, int64_t whole)
{
    FILE *out = svg->out;
    struct svg_node node = node_at(svg, box->node);
    const char *label = node.frame ? node.frame->label : "all";
    double share = whole ? (double)node.total / (double)whole : 1;

    fprintf(out, "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-offset=\"%lld\" data-weight=\"%lld\">",
            100.0 * (double)box->offset / (double)MAX(whole, 1), box->depth * ROW_HEIGHT, 100 * share, ROW_HEIGHT,
            (long long)box->offset, (long long)node.total);
    emit(out, "<title>");
    emit_xml_text(out, label);
    if (svg->diff)
        write_change(svg, box->node);
    else
        write_figures(svg, box->node, whole);
    fprintf(out, "</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>", color_of(svg, box->node, &node));
    if (share >= LABELLED_SHARE) {
        emit(out, "<text x=\"4\" y=\"13\">");
        emit_xml_text(out, label);
        emit(out, "</text>");
    }
    emit(out, "</svg>\n");
}

static void write_line(FILE *out, int y, const char *attributes, const char *text)
{
    fprintf(out, "<text x=\"1%%\" y=\"%d\" %s>", y, attributes);
    emit_xml_text(out, text);
    emit(out, "</text>\n");
}

static void write_legend(const struct svg *svg)
{
    static const char *const changes[] = {"grew", "same, or within chance", "shrank"};
    static const uint32_t change_colors[] = {COLOR_GREW, COLOR_SAME, COLOR_SHRANK};

    emit(svg->out, "<text x=\"1%\" y=\"62\">");
    for (size_t i = 0; i < (svg->diff ? ARRAY_SIZE(changes) : CATEGORY_COUNT); i++)
        fprintf(svg->out, "<tspan dx=\"%d\" fill=\"#%06x\">■</tspan> %s", i ? 12 : 0,
                svg->diff ? change_colors[i] : category_color(i), svg->diff ? changes[i] : category_names[i]);
    emit(svg->out, "</text>\n");
}

static void write_picture(struct svg *svg)
{
    FILE *out = svg->out;
    int y = HEADER_HEIGHT + ((int)vec_last(&svg->boxes)->depth + 1) * ROW_HEIGHT, height = y + LINE_HEIGHT;
    for (const char *at = strbuf_text(&svg->notes); *at; at++)
        height += *at == '\n' ? LINE_HEIGHT : 0;

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1400\" height=\"%d\" font-family=\"sans-serif\" "
            "font-size=\"12\" fill=\"#14171c\">\n"
            "<style>#frames rect { stroke: #fff; stroke-width: 0.6 } #frames, #search { cursor: pointer }</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            height);
    write_line(out, 24, "font-size=\"17\" font-weight=\"bold\"", strbuf_text(&svg->title));
    write_line(out, 43, "fill=\"#596270\"", strbuf_text(&svg->subtitle));
    write_legend(svg);
    emit(out, "<text id=\"search\" x=\"99%\" y=\"62\" text-anchor=\"end\" fill=\"#1f62c4\"/>\n");

    /* The search does not know the error of what it finds, so it rounds as the least certain share would be. */
    const struct call_tree *tree = svg->tree;
    bool has_decimal = tree && chance_error(&tree->chance, tree->chance.variance / 2) < tree->nodes[0].total / 100;
    fprintf(out, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" data-decimals=\"%d\"%s>\n", HEADER_HEIGHT,
            has_decimal, svg->is_pruned ? " data-pruned=\"\"" : "");
    vec_each(box, &svg->boxes)
        write_box(svg, box, node_at(svg, 0).total);
    emit(out, "</svg>\n");
    for (char *rest = svg->notes.data; rest && *rest;)
        write_line(out, y += LINE_HEIGHT, "fill=\"#8a5200\"", strsep(&rest, "\n"));
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", viewer_svg_script);
}

/* Also releases what `svg` holds, and passes on an earlier error. */
static int finish(struct svg *svg, int error)
{
    if (!error)
        error = lay_out(svg);
    if (!error && (svg->title.failed || svg->subtitle.failed || svg->notes.failed))
        error = -ENOMEM;
    if (!error)
        write_picture(svg);
    strbuf_release(&svg->title);
    strbuf_release(&svg->subtitle);
    strbuf_release(&svg->notes);
    vec_release(&svg->boxes);
    return error;
}

int write_svg(const struct profile *profile, const struct write_options *options, FILE *out)
{
    struct call_tree tree;
    TRY(tree_build(&tree, profile, &options->view));
    struct svg svg = {.out = out, .tree = &tree, .metric = &metrics[options->view.metric]};
    strbuf_printf(&svg.title, "%s%s: ", svg.metric->title, options->view.inverted ? ", inverted" : "");
    name_profile(&svg.title, profile);
    describe_profile(&svg.subtitle, profile);
    strbuf_add(&svg.subtitle, ". " ERROR_MEANING);
    if (!tree.nodes[0].total)
        strbuf_printf(&svg.notes, "Nothing to show: no %s was seen.%s\n", svg.metric->title,
                      options->view.metric == METRIC_CPU && profile_total(profile, METRIC_WALL)
                          ? " To see where its threads waited, give --metric wall."
                          : "");
    int error = finish(&svg, describe_caveats(&svg.notes, profile));
    tree_release(&tree);
    return error;
}

int write_diff_svg(const struct diff *diff, FILE *out)
{
    struct svg svg = {.out = out, .diff = diff, .metric = &metrics[diff->metric]};
    strbuf_printf(&svg.title, "%s%s: what grew and what shrank", svg.metric->title, diff_per(diff));
    describe_diff(&svg.subtitle, diff);
    strbuf_add(&svg.notes, "A frame is as wide as before and after together. " ERROR_MEANING "\n");
    vec_each(caveat, &diff->caveats) {
        strbuf_add_printable(&svg.notes, *caveat);
        strbuf_add_char(&svg.notes, '\n');
    }
    return finish(&svg, 0);
}
