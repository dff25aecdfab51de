#include "inspect/heap/survey.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/census.h"
#include "inspect/heap/graph/holders.h"
#include "inspect/heap/parts.h"

struct work {
    const struct survey *survey;
    struct space space;
    struct heap heap;
    struct statics statics;
    struct decoder decoder;
    struct graph graph;
    struct census census;
    struct paths paths;
    struct survey_reply reply;
    struct heap_row_vec rows;
};

static int split_rss(struct work *work)
{
    int result = work->heap.layout ? heap_find_pages(&work->heap) : 0;
    work->reply.census_gap = !work->heap.layout ? GAP_RUBY
                             : result == -E2BIG ? GAP_TOO_LARGE
                             : result < 0       ? GAP_PAGES
                                                : GAP_NONE;
    if (result == -ENOMEM)
        return result;
    if (result < 0)
        heap_release(&work->heap);

    struct arenas arenas;
    result = arenas_read(&arenas, &work->space, work->survey->vm->address) ?: vec_reserve(&work->rows, HEAP_PARTS);
    if (result == 0) {
        parts_split(work->rows.items, &work->heap, &arenas);
        work->rows.count = HEAP_PARTS;
    }
    work->reply.arenas = arenas.count;
    work->heap.has_chunks = arenas.count;
    arenas_release(&arenas);
    return result;
}

static int find_holders(struct work *work)
{
    work->paths = (struct paths){&work->graph, .decoder = &work->decoder};
    int result = holders_find(&work->graph, &work->census.classes, &work->paths, &work->rows);
    graph_release(&work->graph);
    if (result == 0)
        return census_check(&work->census);
    work->rows.count = HEAP_PARTS;
    work->reply.holders_gap = GAP_TOO_LARGE;
    return 0;
}

static int add_classes(struct work *work)
{
    const struct classes *classes = &work->census.classes;
    bool has_holders = !work->reply.holders_gap;
    vec_each(sum, &classes->sums) {
        const char *name = intern_value(&classes->names, sum - classes->sums.items);
        if (sum->objects)
            TRY(vec_push(&work->rows, (struct heap_row){.kind = HEAP_CLASS,
                                                        .name = name,
                                                        .objects = sum->objects,
                                                        sum->bytes,
                                                        sum->old_objects,
                                                        has_holders ? sum->reached_objects : sum->old_objects,
                                                        has_holders ? sum->reached_bytes : sum->old_bytes,
                                                        .is_estimate = sum->is_estimate}));
    }
    return 0;
}

static int read_objects(struct work *work)
{
    struct survey_reply *reply = &work->reply;
    struct census *census = &work->census;
    int64_t limit = work->survey->graph_limit;
    reply->slots = work->heap.slot_count;
    reply->holders_gap = !limit ? GAP_UNWANTED : reply->slots * GRAPH_BYTES_A_SLOT > limit ? GAP_TOO_LARGE : GAP_NONE;
    TRY(statics_find(&work->statics, &work->heap));
    if (!work->statics.shapes && work->heap.layout->shape_size) {
        reply->census_gap = GAP_PAGES;
        return 0;
    }

    work->decoder = (struct decoder){&work->heap, .statics = &work->statics};
    *census = (struct census){&work->decoder, .progress = work->survey->progress};
    if (!reply->holders_gap && graph_init(&work->graph, work->heap.slot_count) == 0)
        census->graph = &work->graph;
    int result = census_take(census);
    reply->slot_bytes = census->slot_bytes;
    reply->used_slot_bytes = census->used_slot_bytes;
    reply->collections = (int64_t)(census->last.count - census->first.count);
    reply->holders_gap = reply->holders_gap ?: census->graph ? GAP_NONE : GAP_TOO_LARGE;
    result = result ?: (census->graph ? find_holders(work) : 0) ?: add_classes(work);
    if (result != -E2BIG)
        return result;
    work->rows.count = HEAP_PARTS;
    reply->census_gap = GAP_TANGLED;
    return 0;
}

static const char *pack_text(struct strbuf *texts, const char *text)
{
    uintptr_t place = text ? texts->length + 1 : 0;
    if (text)
        strbuf_add_bytes(texts, text, strlen(text) + 1);
    return (const char *)place; // NOLINT(performance-no-int-to-ptr)
}

static void pack(struct work *work, struct strbuf *out)
{
    struct strbuf texts = {0};
    work->reply.row_count = work->rows.count;
    strbuf_add_bytes(out, &work->reply, sizeof(work->reply));
    vec_each(row, &work->rows) {
        row->name = pack_text(&texts, row->name);
        row->type = pack_text(&texts, row->type);
        strbuf_add_bytes(out, row, sizeof(*row));
    }
    strbuf_add_bytes(out, texts.data, texts.length);
    out->failed |= texts.failed;
    strbuf_release(&texts);
}

int survey_run(const struct survey *survey, struct strbuf *reply)
{
    struct work work = {survey, .space = {survey->memory, survey->pagemap, .regions = survey->regions}};
    work.heap =
        (struct heap){&work.space, survey->vm, survey->layout, survey->data_start, .data_end = survey->data_end};
    int result = space_survey(&work.space) ?: split_rss(&work) ?: work.reply.census_gap ? 0 : read_objects(&work);
    if (result == 0)
        pack(&work, reply);

    vec_release(&work.rows);
    paths_release(&work.paths);
    classes_release(&work.census.classes);
    graph_release(&work.graph);
    decoder_release(&work.decoder);
    statics_release(&work.statics);
    heap_release(&work.heap);
    space_release(&work.space);
    return result;
}
