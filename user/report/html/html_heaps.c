#include "report/html/html_heaps.h"

#include "report/export/json_values.h"
#include "report/memory/heap_findings.h"

#define MOST_CLASSES 500

static json_t *figure(struct figure_text (*text)(int64_t), int64_t value, bool is_change)
{
    return json_string((is_change ? heap_signed(text, value) : text(value)).text);
}

/* The rows below one. A row that stands in both snapshots under other holders can add to the depth, but not for ever.
 */
static json_t *list_holders(const struct heap_table *table, uint32_t above, bool is_change) // NOLINT(misc-no-recursion)
{
    json_t *list = json_array();
    heap_each_below(index, table, above)
    {
        const struct heap_row *row = &table->rows.items[*index];
        struct strbuf name = {0}, contents = {0};
        if ((row->kind != HEAP_HOLDER && row->kind != HEAP_REST) || !row->bytes)
            continue;
        heap_describe_holder(&name, row);
        heap_describe_contents(&contents, table, *index, is_change);
        list = json_with(list, JSON_OBJECT_OF({"name", html_take_text(&name)}, {"contents", html_take_text(&contents)},
                                              {"bytes", json_integer(row->bytes)},
                                              {"size", figure(units_bytes, row->bytes, is_change)},
                                              {"below", list_holders(table, *index, is_change)}));
    }
    return list;
}

static json_t *list_classes(const struct heap_table *table, bool is_change)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(table->classes.count, MOST_CLASSES); i++) {
        const struct heap_row *row = &table->rows.items[table->classes.items[i]];
        list = json_with(list, json_pack("[ooooos]", html_text(row->name), figure(units_bytes, row->bytes, is_change),
                                         figure(units_exact, row->objects, is_change),
                                         figure(units_exact, row->old_objects, is_change),
                                         figure(units_exact, row->objects - row->old_objects,
                                                is_change || row->objects < row->old_objects),
                                         row->is_estimate ? "bytes estimated" : ""));
    }
    return list;
}

static json_t *pack_table(const struct heap_table *table, bool is_change)
{
    return JSON_OBJECT_OF({"holders", list_holders(table, table->rows.count, is_change)},
                          {"classes", list_classes(table, is_change)});
}

static json_t *list_parts(const struct heap_view *view)
{
    json_t *list = json_array();
    for (int part = 0; part < HEAP_PARTS; part++) {
        struct heap_row row = heap_table_part(&view->state, part);
        struct strbuf title = {0};
        if (row.bytes <= 0)
            continue;
        heap_describe_part(&title, view, part);
        list = json_with(
            list,
            json_pack("[ossss]", html_take_text(&title), units_bytes(row.bytes).text,
                      units_rough_share(row.bytes, view->now->rss).text, units_bytes(row.private_bytes).text,
                      view->before ? heap_signed(units_bytes, heap_table_part(&view->growth, part).bytes).text : ""));
    }
    return list;
}

static json_t *pack_view(const struct heap_view *view)
{
    struct strbuf title = {0}, headline = {0};
    struct advice_list advice = {0};
    struct caveat_list caveats = {0};
    json_t *findings = heap_advise(&advice, view) == 0 ? json_array() : NULL,
           *notes = heap_caveats(&caveats, view) == 0 ? json_array() : NULL;
    vec_each(item, &advice)
        findings = json_with(findings, json_pack("[oo]", html_text(item->finding), html_text(item->remedy)));
    vec_each(caveat, &caveats)
        notes = json_with(notes, html_text(*caveat));
    advice_release(&advice);
    caveats_release(&caveats);
    strbuf_printf(&title, "Memory of %s (pid %d)", view->process->command, view->process->pid);
    heap_describe(&headline, view);
    return JSON_OBJECT_OF({"title", html_take_text(&title)}, {"headline", html_take_text(&headline)},
                          {"findings", findings}, {"notes", notes}, {"parts", list_parts(view)},
                          {"state", pack_table(&view->state, false)},
                          {"growth", view->before ? pack_table(&view->growth, true) : json_null()});
}

json_t *html_heaps(const struct profile *before, const struct profile *profile)
{
    struct heap_views views;
    json_t *list = heap_views_build(&views, before, profile) == 0 ? json_array() : NULL;
    vec_each(view, &views)
        list = list ? json_with(list, pack_view(view)) : NULL;
    heap_views_release(&views);
    return list;
}
