#include "report/memory/heap_findings.h"

#include "base/text/units.h"

#define LEAST_LEAK 500000 /* bytes */
#define LEAST_WASTE 30000000
#define LEAST_NATIVE_GROWTH 10000000
#define LARGE_HOLDER 0.25 /* of the bytes of all objects */
#define MUCH_FREE 0.2     /* of RSS */
#define LITTLE_SHARED 0.25

static const struct heap_row *first_holder(const struct heap_table *table)
{
    return table->holders.count ? &table->rows.items[table->holders.items[0]] : NULL;
}

static const char *find_leak(const struct heap_view *view, struct strbuf *text)
{
    const struct heap_row *holder = first_holder(&view->growth);
    if (!holder || holder->bytes < LEAST_LEAK)
        return NULL;
    heap_describe_holder(text, holder);
    strbuf_printf(text, " grew by %s in %s: ", units_bytes(holder->bytes).text, units_time(llabs(view->passed)).text);
    heap_describe_contents(text, &view->growth, view->growth.holders.items[0], true);
    strbuf_add(text, ".");
    return "Unless it is a cache that has yet to fill, that is a leak: give it a limit, or let go of what is done. "
           "`pf2-bpf --retained` tells which lines make those objects.";
}

static const char *find_native_leak(const struct heap_view *view, struct strbuf *text)
{
    int64_t grown = view->before && !view->now->no_malloc ? heap_table_part(&view->growth, PART_MALLOC_USED).bytes : 0,
            kept = 0;
    vec_each(index, &view->growth.classes)
        kept += view->growth.rows.items[*index].bytes;
    if (grown < LEAST_NATIVE_GROWTH || grown < 2 * kept || grown < 2 * (view->bytes - view->bytes_before))
        return NULL;
    strbuf_printf(text, "What malloc has in use grew by %s, which Ruby's objects do not explain (%s).",
                  units_bytes(grown).text, heap_signed(units_bytes, kept).text);
    return "That is C code's memory. `pf2-bpf --faults` shows the stacks that touch new pages.";
}

static const char *find_large_holder(const struct heap_view *view, struct strbuf *text)
{
    const struct heap_row *holder = first_holder(&view->state);
    if (view->before || !holder || holder->bytes < LEAST_WASTE || share_of(holder->bytes, view->bytes) < LARGE_HOLDER)
        return NULL;
    heap_describe_holder(text, holder);
    strbuf_printf(text, " holds %s of the objects' bytes: ", units_rough_share(holder->bytes, view->bytes).text);
    heap_describe_contents(text, &view->state, view->state.holders.items[0], false);
    strbuf_printf(text, ", %s.", units_bytes(holder->bytes).text);
    return "To see whether it grows, add -d 30s.";
}

static const char *find_fragments(const struct heap_view *view, struct strbuf *text)
{
    int64_t free = heap_table_part(&view->state, PART_MALLOC_FREE).bytes;
    if (free < LEAST_WASTE || share_of(free, view->now->rss) < MUCH_FREE)
        return NULL;
    strbuf_printf(text, "Malloc is fragmented: %s of RSS (%s) has been freed and not given back, in %s %s.",
                  units_rough_share(free, view->now->rss).text, units_bytes(free).text,
                  units_exact(view->now->arenas).text, plural(view->now->arenas, "arena", "arenas"));
    return view->now->arenas > 2
               ? "Set MALLOC_ARENA_MAX=2, or use jemalloc."
               : "Use jemalloc, or build large results in pieces. MALLOC_ARENA_MAX would change nothing.";
}

static const char *find_empty_slots(const struct heap_view *view, struct strbuf *text)
{
    int64_t free =
        MIN(view->now->slot_bytes, heap_table_part(&view->state, PART_RUBY_HEAP).bytes) - view->now->used_slot_bytes;
    if (view->now->no_census || free < LEAST_WASTE || share_of(free, view->now->rss) < 2 * MUCH_FREE)
        return NULL;
    strbuf_printf(text, "Ruby's pages are only %s full: %s of them is free slots.",
                  units_rough_share(view->now->used_slot_bytes, view->now->slot_bytes).text, units_bytes(free).text);
    return "Something once needed that many objects at a time. Do that work in batches; GC.compact can free such "
           "pages.";
}

static const char *find_lost_sharing(const struct heap_view *view, struct strbuf *text)
{
    int64_t all = 0, private = 0;
    for (int part = 0; part < HEAP_PARTS; part++) {
        all += part == PART_FILES ? 0 : MAX(heap_table_part(&view->state, part).bytes, 0);
        private += part == PART_FILES ? 0 : MAX(heap_table_part(&view->state, part).private_bytes, 0);
    }
    if (!view->now->is_fork || private < LEAST_WASTE || share_of(all - private, all) > LITTLE_SHARED)
        return NULL;
    strbuf_printf(text, "This fork shares only %s of its memory with its parent, files aside: %s is its own.",
                  units_rough_share(all - private, all).text, units_bytes(private).text);
    return "Load and warm up the application before the fork, and then call Process.warmup (Ruby 3.3) or GC.compact. "
           "`pf2-bpf --faults` shows what writes to shared pages.";
}

int heap_advise(struct advice_list *list, const struct heap_view *view)
{
    static const struct {
        const char *topic;
        const char *(*find)(const struct heap_view *view, struct strbuf *text);
    } findings[] = {
        {"leak", find_leak},
        {"native_leak", find_native_leak},
        {"holder", find_large_holder},
        {"fragmentation", find_fragments},
        {"free_slots", find_empty_slots},
        {"sharing", find_lost_sharing},
    };
    for (size_t i = 0; i < ARRAY_SIZE(findings); i++) {
        struct strbuf text = {0};
        const char *remedy = findings[i].find(view, &text);
        TRY(advice_take(list, (struct advice){view->process->id, findings[i].topic, .remedy = remedy}, &text));
    }
    return 0;
}

int heap_caveats(struct caveat_list *list, const struct heap_view *view)
{
    const struct snapshot_event *now = view->now;
    int error = 0;
    if (now->no_census)
        error = caveats_add(list, "Its objects were not read: %s.", now->no_census);
    else if (now->no_holders || (view->before && view->before->no_holders))
        error = caveats_add(list, "Holders were not found: %s.", now->no_holders ?: view->before->no_holders);
    else if (now->collections)
        error = caveats_add(list, "%s %s ran during the reading, so young objects may count as unreached.",
                            units_exact(now->collections).text, plural(now->collections, "collection", "collections"));
    if (now->no_malloc)
        error = error ?: caveats_add(list, "Malloc was not read: %s.", now->no_malloc);
    else if (heap_table_part(&view->state, PART_MALLOC_FREE).is_estimate)
        error = error ?: caveats_add(list, "Some of malloc's free blocks could not be listed, and count as in use.");
    if (now->swapped)
        error = error
                    ?: caveats_add(list, "%s is in swap and was not read, so objects and holders may be missing.",
                                   units_bytes(now->swapped).text);
    return error;
}
