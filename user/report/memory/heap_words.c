#include "report/memory/heap_words.h"

#include <stdio.h>

#define NAMED_CONTENTS 3
#define NOTABLE_CONTENT 0.1 /* of its holder's objects */

struct figure_text heap_signed(struct figure_text (*text)(int64_t), int64_t change)
{
    struct figure_text result;
    snprintf(result.text, sizeof(result.text), "%s%.30s",
             change > 0   ? "+"
             : change < 0 ? "-"
                          : "",
             text(llabs(change)).text);
    return result;
}

void heap_describe_contents(struct strbuf *text, const struct heap_table *table, uint32_t row, bool is_signed)
{
    int named = 0;
    heap_each_below(index, table, row)
    {
        const struct heap_row *content = &table->rows.items[*index];
        if (content->kind != HEAP_CONTENT || !content->objects || named == NAMED_CONTENTS ||
            (double)llabs(content->objects) < NOTABLE_CONTENT * (double)llabs(table->rows.items[row].objects))
            continue;
        strbuf_printf(text, "%s%s %s", named++ ? ", " : "",
                      (is_signed ? heap_signed(units_exact, content->objects) : units_exact(content->objects)).text,
                      content->name);
    }
    int64_t objects = table->rows.items[row].objects;
    if (!named)
        strbuf_printf(text, "%s objects", (is_signed ? heap_signed(units_exact, objects) : units_exact(objects)).text);
}

void heap_describe_holder(struct strbuf *text, const struct heap_row *row)
{
    strbuf_add(text, row->name);
    if (row->kind == HEAP_HOLDER)
        strbuf_printf(text, " (%s)", row->type ?: "shared with others");
}

void heap_describe(struct strbuf *text, const struct heap_view *view)
{
    strbuf_printf(text, "RSS %s", units_bytes(view->now->rss).text);
    if (view->before)
        strbuf_printf(text, " (%s in %s)", heap_signed(units_bytes, view->now->rss - view->before->rss).text,
                      units_time(llabs(view->passed)).text);
    strbuf_printf(text, ", PSS %s.", units_bytes(view->now->pss).text);
    if (!view->now->no_census)
        strbuf_printf(text, " %s objects of %s, %s of them old", units_exact(view->objects).text,
                      units_bytes(view->bytes).text, units_rough_share(view->old_objects, view->objects).text);
    if (!view->now->no_holders)
        strbuf_printf(text, " and %s reached from a root", units_rough_share(view->kept_objects, view->objects).text);
    strbuf_add(text, view->now->no_census ? "" : ".");
}

void heap_describe_part(struct strbuf *text, const struct heap_view *view, enum heap_part part)
{
    static const char *const titles[HEAP_PARTS] = {"Ruby's pages", "malloc, in use", "malloc, free", "JIT code",
                                                   "stacks",       "files",          "other"};
    strbuf_add(text, titles[part]);
    if (part == PART_RUBY_HEAP && !view->now->no_census)
        strbuf_printf(text, ", %s full", units_rough_share(view->now->used_slot_bytes, view->now->slot_bytes).text);
    if (part == PART_MALLOC_FREE && view->now->arenas > 1)
        strbuf_printf(text, ", in %s arenas", units_exact(view->now->arenas).text);
}
