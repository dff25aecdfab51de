#include "report/text/diff.h"

#include <math.h>

#include "base/text/units.h"
#include "report/format/titles.h"
#include "report/load/names.h"
#include "report/ranking/changes.h"
#include "report/text/page.h"

#define ROWS 10

struct printer {
    struct page page;
    const struct diff *diff;
    bool has_noise;
};

static struct figure_text weight_text(const struct diff *diff, int64_t weight, int64_t error)
{
    return chance_weight(weight, error, metrics[diff->metric].unit);
}

static void add_change(struct printer *printer, const struct change *change)
{
    const struct diff *diff = printer->diff;
    const struct view_frame *frame = change->frame;
    bool is_noise = change->is_noise;
    char signed_amount[40];
    struct strbuf place = {0};

    snprintf(signed_amount, sizeof(signed_amount), "%c%s", change->amount > 0 ? '+' : '-',
             weight_text(diff, llabs(change->amount), change->error).text);
    page_printf(&printer->page, "  %9s%c %9s %9s", signed_amount, is_noise ? '~' : ' ',
                weight_text(diff, change->weights[DIFF_BEFORE], change->error).text,
                weight_text(diff, change->weights[DIFF_AFTER], change->error).text);
    if (*frame->path && strcmp(frame->label, frame->name) == 0)
        path_place(&place, frame->path, frame->line, NULL);
    page_row(&printer->page,
             is_noise             ? STYLE_PLAIN
             : change->amount > 0 ? STYLE_RED
                                  : STYLE_BLUE,
             frame->label, strbuf_text(&place));
    printer->has_noise |= is_noise;
    strbuf_release(&place);
}

static void print_changes(struct printer *printer, const char *title, bool is_total, int sign)
{
    const struct diff *diff = printer->diff;
    struct change_vec changes = {0};
    page_check(&printer->page, changes_rank(&changes, diff, is_total, sign));
    changes.count = MIN(changes.count, ROWS);

    int64_t error = 0;
    vec_each(change, &changes)
        error = MAX(error, change->error);

    page_line(&printer->page, STYLE_PLAIN);
    page_printf(&printer->page, "%s%s", title, !changes.count ? ": nothing" : error ? "" : " (exact)");
    if (error)
        page_printf(&printer->page, " (%s by chance)", chance_margin(error, metrics[diff->metric].unit).text);
    page_line(&printer->page, STYLE_BOLD);
    if (changes.count) {
        page_printf(&printer->page, "  %9s  %9s %9s", "change", "before", "after");
        page_row(&printer->page, STYLE_DIM, "", "");
    }
    vec_each(change, &changes)
        add_change(printer, change);
    page_table(&printer->page);
    vec_release(&changes);
}

static struct figure_text each_text(const struct diff *diff, const struct endpoint_change *change, int side)
{
    return change->count[side] > 0
               ? weight_text(diff, llround(change->each[side]), llround(endpoint_change_error(change)))
               : (struct figure_text){"-"};
}

static struct figure_text growth_text(struct printer *printer, const struct endpoint_change *change)
{
    struct figure_text text = {"- "};
    if (endpoint_change_is_known(change) && change->each[DIFF_BEFORE] > 0) {
        snprintf(text.text, sizeof(text.text), "%+.0f%%%c",
                 fmin(100 * (change->each[DIFF_AFTER] / change->each[DIFF_BEFORE] - 1), 1e9),
                 endpoint_change_is_noise(change) ? '~' : ' ');
        printer->has_noise |= endpoint_change_is_noise(change);
    }
    return text;
}

/* Where the traffic has changed, the totals say nothing of the code. */
static void print_each_request(struct printer *printer)
{
    const struct diff *diff = printer->diff;
    struct endpoint_change whole;
    if (diff->per || !diff_each_request(diff, &whole))
        return;
    struct figure_text growth = growth_text(printer, &whole);
    page_printf(&printer->page, "%s for each request: %s before, %s after (%.*s)", metrics[diff->metric].title,
                each_text(diff, &whole, DIFF_BEFORE).text, each_text(diff, &whole, DIFF_AFTER).text,
                (int)strcspn(growth.text, " "), growth.text);
    page_paragraph(&printer->page, STYLE_BOLD, "");
}

static void print_totals(struct printer *printer)
{
    const struct diff *diff = printer->diff;
    const int64_t *whole = diff->nodes[0].weights.total;
    struct page *page = &printer->page;

    page_printf(page, "%s%s: %s before, %s after", metrics[diff->metric].title, diff_per(diff),
                weight_text(diff, whole[DIFF_BEFORE], 0).text, weight_text(diff, whole[DIFF_AFTER], 0).text);
    if (whole[DIFF_BEFORE])
        page_printf(page, " (%+.1f%%)", 100 * share_of(whole[DIFF_AFTER] - whole[DIFF_BEFORE], whole[DIFF_BEFORE]));
    page_paragraph(page, STYLE_BOLD, "");
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
        describe_side(&page->line, diff, side);
        page_paragraph(page, STYLE_DIM, "");
    }

    page_printf(page, "The recordings last %s and %s.", units_time(diff->sources[DIFF_BEFORE].duration).text,
                units_time(diff->sources[DIFF_AFTER].duration).text);
    if (!diff->per && diff->scales[DIFF_BEFORE] != 1)
        page_printf(page,
                    " All figures from before are multiplied by %.3g to match; give --absolute to compare two runs of "
                    "the same job.",
                    diff->scales[DIFF_BEFORE]);
    if (!diff->per && diff_each_request(diff, &(struct endpoint_change){0}))
        page_printf(page, " If the traffic has changed, compare the methods with --per request.");
    page_paragraph(page, STYLE_PLAIN, "");
}

static void add_pair(struct page *page, const int64_t figures[2], struct figure_text (*text)(int64_t))
{
    for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++)
        page_printf(page, " %8s", figures[side] == FIGURE_UNKNOWN ? "-" : text(figures[side]).text);
}

static void print_endpoints(struct printer *printer)
{
    const struct diff *diff = printer->diff;
    struct page *page = &printer->page;
    if (!diff->endpoints.count)
        return;

    page_line(page, STYLE_PLAIN);
    page_printf(page, "%s for each request, by endpoint or job", metrics[diff->metric].title);
    page_line(page, STYLE_BOLD);
    page_printf(page, "  %7s %8s %8s %17s %17s", "change ", "before", "after", "p50", "count");
    page_title_row(page, STYLE_DIM, "", "");
    for (size_t i = 0; i < MIN(diff->endpoints.count, ROWS); i++) {
        const struct endpoint_change *change = &diff->endpoints.items[i];
        page_printf(page, "  %7s %8s %8s", growth_text(printer, change).text, each_text(diff, change, DIFF_BEFORE).text,
                    each_text(diff, change, DIFF_AFTER).text);
        add_pair(page, change->p50, units_time);
        add_pair(page, change->count, units_exact);
        page_title_row(page,
                       endpoint_change_is_noise(change)                       ? STYLE_PLAIN
                       : change->each[DIFF_AFTER] > change->each[DIFF_BEFORE] ? STYLE_RED
                                                                              : STYLE_BLUE,
                       change->name, "");
    }
    page_table(page);
}

int write_diff_text(const struct diff *diff, const struct write_options *options, FILE *out)
{
    struct printer printer = {.page = page_open(options, out), .diff = diff};
    print_each_request(&printer);
    print_totals(&printer);
    print_endpoints(&printer);
    print_changes(&printer, "Grew, by self", false, 1);
    print_changes(&printer, "Shrank, by self", false, -1);
    print_changes(&printer, "Grew, by total", true, 1);
    print_changes(&printer, "Shrank, by total", true, -1);
    if (printer.has_noise) {
        page_line(&printer.page, STYLE_PLAIN);
        page_printf(&printer.page, "~ Sampling alone could make a change of this size.");
        page_paragraph(&printer.page, STYLE_PLAIN, "");
    }
    page_caveats(&printer.page, &diff->caveats);
    return page_close(&printer.page);
}
