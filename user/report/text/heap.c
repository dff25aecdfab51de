#include "report/text/heap.h"

#include "base/text/units.h"
#include "report/memory/heap_findings.h"

#define MOST_ROWS 10

static struct figure_text figure(struct figure_text (*text)(int64_t), int64_t value, bool is_change)
{
    return is_change ? heap_signed(text, value) : text(value);
}

static void print_table(struct page *page, const char *title)
{
    if (page->rows.count > 1) {
        page_line(page, STYLE_PLAIN);
        page_printf(page, "%s", title);
        page_paragraph(page, STYLE_BOLD, "  ");
    }
    page_table(page);
}

static void print_parts(struct page *page, const struct heap_view *view)
{
    page_printf(page, "  %9s %6s %9s%s", "resident", "share", "private", view->before ? "    change" : "");
    page_title_row(page, STYLE_DIM, "", "");
    for (int part = 0; part < HEAP_PARTS; part++) {
        struct heap_row row = heap_table_part(&view->state, part);
        struct strbuf detail = {0};
        if (row.bytes <= 0)
            continue;
        page_printf(page, "  %9s %6s %9s", units_bytes(row.bytes).text,
                    units_rough_share(row.bytes, view->now->rss).text, units_bytes(row.private_bytes).text);
        if (view->before)
            page_printf(page, " %9s", heap_signed(units_bytes, heap_table_part(&view->growth, part).bytes).text);
        heap_describe_part(&detail, view, part);
        page_title_row(page, STYLE_PLAIN, strbuf_text(&detail), "");
        strbuf_release(&detail);
    }
    print_table(page, "Where RSS is");
}

static void print_classes(struct page *page, const struct heap_table *table, const char *title, bool is_change)
{
    if (!table->classes.count || table->rows.items[table->classes.items[0]].bytes <= 0)
        return;
    page_printf(page, "  %9s %11s %11s%s", "bytes", "objects", "old", is_change ? "" : "       young");
    page_title_row(page, STYLE_DIM, "", "");
    for (size_t i = 0; i < MIN(table->classes.count, MOST_ROWS); i++) {
        const struct heap_row *row = &table->rows.items[table->classes.items[i]];
        if (row->bytes <= 0)
            break;
        page_printf(page, "  %9s %11s %11s", figure(units_bytes, row->bytes, is_change).text,
                    figure(units_exact, row->objects, is_change).text,
                    figure(units_exact, row->old_objects, is_change).text);
        if (!is_change)
            page_printf(page, " %11s", units_exact(MAX(row->objects - row->old_objects, 0)).text);
        page_row(page, STYLE_PLAIN, row->name, row->is_estimate ? "bytes estimated" : "");
    }
    print_table(page, title);
}

static void print_holder(struct page *page, const struct heap_table *table, uint32_t index, bool is_change)
{
    const struct heap_row *row = &table->rows.items[index];
    heap_describe_holder(&page->line, row);
    page_printf(page, ": ");
    heap_describe_contents(&page->line, table, index, is_change);
    page_printf(page, ", %s", figure(units_bytes, row->bytes, is_change).text);
    page_paragraph(page, row->kind == HEAP_REST ? STYLE_DIM : STYLE_PLAIN, "    ");
}

static void print_holders(struct page *page, const struct heap_table *table, const char *title, bool is_change)
{
    size_t shown = 0;
    if (!table->rests.count)
        return;
    page_line(page, STYLE_PLAIN);
    page_printf(page, "%s", title);
    page_paragraph(page, STYLE_BOLD, "  ");
    for (; shown < MIN(table->holders.count, MOST_ROWS) && table->rows.items[table->holders.items[shown]].bytes > 0;
         shown++)
        print_holder(page, table, table->holders.items[shown], is_change);
    if (is_change && !shown) {
        page_printf(page, "No holder grew.");
        page_paragraph(page, STYLE_PLAIN, "    ");
    }
    vec_each(index, &table->rests) {
        if (table->rows.items[*index].bytes > 0)
            print_holder(page, table, *index, is_change);
    }
}

static void print_advice(struct page *page, const struct heap_view *view)
{
    struct advice_list list = {0};
    page_check(page, heap_advise(&list, view));
    vec_each(advice, &list) {
        page_line(page, STYLE_PLAIN);
        page_printf(page, "%s %s", advice->finding, advice->remedy);
        page_paragraph(page, STYLE_YELLOW, "  ! ");
    }
    advice_release(&list);
}

static void print_view(struct page *page, const struct heap_view *view)
{
    struct caveat_list caveats = {0};
    page_printf(page, "Process %d, Ruby %s: %s", view->process->pid, view->process->ruby_version ?: "unknown",
                view->process->command);
    page_line(page, STYLE_BOLD);
    heap_describe(&page->line, view);
    page_paragraph(page, STYLE_PLAIN, "  ");
    print_advice(page, view);
    if (view->before) {
        print_holders(page, &view->growth, "What grew, by holder", true);
        print_classes(page, &view->growth, "What grew, by class, garbage aside", true);
    }
    print_parts(page, view);
    print_holders(page, &view->state, "Who holds the objects", false);
    print_classes(page, &view->state, "Objects by class, with the garbage that has yet to be collected", false);
    page_check(page, heap_caveats(&caveats, view));
    page_caveats(page, &caveats);
    caveats_release(&caveats);
}

void text_print_heaps(struct page *page, const struct profile *before, const struct profile *profile)
{
    struct heap_views views;
    if (page_check(page, heap_views_build(&views, before, profile))) {
        vec_each(view, &views) {
            if (view > views.items || !profile_is_of_heaps(profile))
                page_line(page, STYLE_PLAIN);
            print_view(page, view);
        }
    }
    heap_views_release(&views);
}

int write_heap_text(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out)
{
    struct page page = page_open(options, out);
    text_print_heaps(&page, before, profile);
    return page_close(&page);
}
