#include "report/export/json_heap.h"

#include "report/memory/heap_findings.h"

static json_t *parts_json(const struct heap_view *view, const struct heap_table *table, bool is_private)
{
    json_t *parts = json_object();
    for (int part = 0; part < HEAP_PARTS; part++) {
        struct heap_row row = heap_table_part(table, part);
        bool is_known = heap_table_part(&view->state, part).bytes != FIGURE_UNKNOWN;
        json_object_set_new(parts, heap_part_names[part],
                            is_known ? json_integer(is_private ? row.private_bytes : row.bytes) : json_null());
    }
    return parts;
}

static json_t *classes_json(const struct heap_table *table)
{
    json_t *list = json_array();
    vec_each(index, &table->classes) {
        const struct heap_row *row = &table->rows.items[*index];
        list = json_with(list, JSON_OBJECT_OF({"name", json_text(row->name)}, {"objects", json_integer(row->objects)},
                                              {"old_objects", json_integer(row->old_objects)},
                                              {"bytes", json_integer(row->bytes)},
                                              {"estimated", json_boolean(row->is_estimate)}));
    }
    return list;
}

static json_t *holders_json(const struct heap_table *table, const struct id_vec *indices)
{
    json_t *list = json_array();
    vec_each(index, indices) {
        const struct heap_row *row = &table->rows.items[*index];
        json_t *classes = json_array();
        heap_each_below(below, table, *index)
        {
            const struct heap_row *content = &table->rows.items[*below];
            if (content->kind == HEAP_CONTENT && (content->objects || content->bytes))
                classes = json_with(classes, JSON_OBJECT_OF({"name", json_text(content->name)},
                                                            {"objects", json_integer(content->objects)},
                                                            {"bytes", json_integer(content->bytes)}));
        }
        list = json_with(list, JSON_OBJECT_OF({"path", json_text(row->name)}, {"class", json_text(row->type)},
                                              {"shared", json_boolean(row->kind == HEAP_HOLDER && !row->type)},
                                              {"objects", json_integer(row->objects)},
                                              {"bytes", json_integer(row->bytes)}, {"classes", classes}));
    }
    return list;
}

static json_t *growth_json(const struct heap_view *view)
{
    if (!view->before)
        return json_null();
    const struct heap_table *table = &view->growth;
    bool has_census = !view->now->no_census && !view->before->no_census,
         has_holders = !view->now->no_holders && !view->before->no_holders;
    return JSON_OBJECT_OF({"duration_s", json_real((double)view->passed / 1e9)},
                          {"rss_bytes", json_integer(view->now->rss - view->before->rss)},
                          {"parts", parts_json(view, table, false)},
                          {"classes", has_census ? classes_json(table) : json_null()},
                          {"holders", has_holders ? holders_json(table, &table->holders) : json_null()},
                          {"unheld", has_holders ? holders_json(table, &table->rests) : json_null()});
}

static json_t *advice_json(const struct heap_view *view)
{
    struct advice_list advice = {0};
    json_t *list = heap_advise(&advice, view) == 0 ? json_array() : NULL;
    vec_each(item, &advice)
        list = json_with(list, json_advice(item));
    advice_release(&advice);
    return list;
}

static json_t *notes_json(const struct heap_view *view)
{
    struct caveat_list caveats = {0};
    json_t *list = heap_caveats(&caveats, view) == 0 ? json_array() : NULL;
    vec_each(caveat, &caveats)
        list = json_with(list, json_text(*caveat));
    caveats_release(&caveats);
    return list;
}

static json_t *view_json(const struct heap_view *view)
{
    const struct snapshot_event *now = view->now;
    const struct heap_table *table = &view->state;
    return JSON_OBJECT_OF({"pid", json_integer(view->process->pid)}, {"command", json_text(view->process->command)},
                          {"ruby", json_text(view->process->ruby_version)}, {"rss_bytes", json_integer(now->rss)},
                          {"pss_bytes", json_integer(now->pss)}, {"swap_bytes", json_integer(now->swapped)},
                          {"parts", parts_json(view, table, false)}, {"private_parts", parts_json(view, table, true)},
                          {"slot_bytes", json_figure(now->slot_bytes)},
                          {"used_slot_bytes", json_figure(now->used_slot_bytes)}, {"arenas", json_figure(now->arenas)},
                          {"collections", json_integer(now->collections)},
                          {"objects", json_figure(now->no_census ? FIGURE_UNKNOWN : view->objects)},
                          {"old_objects", json_figure(now->no_census ? FIGURE_UNKNOWN : view->old_objects)},
                          {"reached_objects", json_figure(now->no_holders ? FIGURE_UNKNOWN : view->kept_objects)},
                          {"classes", now->no_census ? json_null() : classes_json(table)},
                          {"holders", now->no_holders ? json_null() : holders_json(table, &table->holders)},
                          {"unheld", now->no_holders ? json_null() : holders_json(table, &table->rests)},
                          {"growth", growth_json(view)}, {"advice", advice_json(view)}, {"notes", notes_json(view)},
                          {"unavailable", json_pack("{ss* ss* ss*}", "malloc", now->no_malloc, "classes",
                                                    now->no_census, "holders", now->no_holders)});
}

json_t *json_heaps(const struct profile *before, const struct profile *profile)
{
    struct heap_views views;
    json_t *list = heap_views_build(&views, before, profile) == 0 ? json_array() : NULL;
    vec_each(view, &views)
        list = list ? json_with(list, view_json(view)) : NULL;
    heap_views_release(&views);
    return list;
}

int write_heap_json(const struct profile *before, const struct profile *profile, const struct write_options *options,
                    FILE *out)
{
    return json_print(JSON_OBJECT_OF({"host", json_text(profile->host)},
                                     {"start_unix_s", json_seconds(profile->unix_start)},
                                     {"processes", json_heaps(before, profile)}),
                      options, out);
}
