/* Checks that each row refers only to what came before it, and hands it to the visitor. */
#include "store/sqlite/connection.h"

#include <stdio.h>

#include "base/containers/intern.h"
#include "base/system/progress.h"

/* No row takes less room in a file. Damaged pages can point at each other, and so give more rows than it could hold. */
#define MIN_ROW_SIZE 6

struct scan {
    const struct store_visitor *visitor;
    void *context;
    int version;
    struct known_ids known;
    struct intern text;
    VEC(const char *) strings;
    VEC(struct module_info) modules;
    VEC(struct resource) resources;
    VEC(uint16_t) depths; /* of stacks 1, 2, 3... */
    struct id_vec run;
    struct row_text row_text;
    struct progress progress; /* counts the rows */
};

#define REQUIRE(condition) TRY((condition) ? 0 : -EBADMSG)
#define VISIT(scan, callback, ...)                                                                                     \
    ((scan)->visitor->callback ? (scan)->visitor->callback((scan)->context, __VA_ARGS__) : 0)

static int keep_text(struct scan *scan, const char **text)
{
    uint32_t id;
    TRY(intern_string(&scan->text, *text ? *text : "", &id));
    *text = intern_value(&scan->text, id);
    return 0;
}

static int take_frame(struct scan *scan, const struct frame_row *row)
{
    struct frame frame = {
        .name = scan->strings.items[row->name - 1],
        .path = row->path ? scan->strings.items[row->path - 1] : NULL,
        .line = row->line,
        .first_line = row->first_line,
        .kind = row->kind,
        .flags = row->flags,
        .module = row->module ? &scan->modules.items[row->module - 1] : NULL,
        .address = row->address,
    };
    return VISIT(scan, frame, &frame);
}

static int take_run(struct scan *scan, const struct run_row *row)
{
    REQUIRE(row->id == scan->depths.count + 1);
    TRY(run_parse(row->frames, &scan->run));
    size_t depth = row->parent ? scan->depths.items[row->parent - 1] : 0;
    REQUIRE(depth + scan->run.count <= STORE_MAX_DEPTH);
    vec_each(frame, &scan->run) {
        REQUIRE(*frame <= scan->known.last[TABLE_FRAME]);
        TRY(vec_push(&scan->depths, ++depth));
    }
    scan->known.last[TABLE_RUN] = scan->depths.count;
    return VISIT(scan, run, row->parent, scan->run.items, scan->run.count);
}

static int take_interval(struct scan *scan, struct interval_event *interval, uint32_t resource)
{
    if (scan->version == 1) /* which has the number of the GVL here */
        interval->resource = (struct resource){RESOURCE_GVL, .number = resource};
    else
        interval->resource = resource ? scan->resources.items[resource - 1] : (struct resource){0};
    return VISIT(scan, interval, interval);
}

static int take_note(struct scan *scan, struct note_event *note)
{
    REQUIRE(note->text);
    /* A process that was refused has a note, and may have no row. */
    if (!map_find(&scan->known.all[TABLE_PROCESS], note->process))
        note->process = 0;
    return VISIT(scan, note, note);
}

static int take(struct scan *scan, enum table_id table, union any_row *row)
{
    TRY(table_check_ids(table, scan->version, row, &scan->known));
    switch (table) {
    case TABLE_PROCESS:
        row->process.command = row->process.command ?: "";
        return VISIT(scan, process, &row->process);
    case TABLE_THREAD:
        return VISIT(scan, thread, &row->thread);
    case TABLE_STRING:
        TRY(keep_text(scan, &row->string.text));
        return vec_push(&scan->strings, row->string.text);
    case TABLE_MODULE:
        TRY(keep_text(scan, &row->module.event.path));
        TRY(keep_text(scan, &row->module.event.build_id));
        return vec_push(&scan->modules, row->module.event);
    case TABLE_FRAME:
        return take_frame(scan, &row->frame);
    case TABLE_RUN:
        return take_run(scan, &row->run);
    case TABLE_SAMPLE:
        return VISIT(scan, sample, &row->sample);
    case TABLE_SPAN:
        return VISIT(scan, span, &row->span.event);
    case TABLE_RESOURCE:
        TRY(row->resource.event.name ? keep_text(scan, &row->resource.event.name) : 0);
        return vec_push(&scan->resources, row->resource.event) ?: VISIT(scan, resource, &row->resource.event);
    case TABLE_INTERVAL:
        return take_interval(scan, &row->interval.event, row->interval.resource);
    case TABLE_GC:
        return VISIT(scan, gc, &row->gc_cycle);
    case TABLE_LEVEL:
        return VISIT(scan, level, &row->level);
    case TABLE_SNAPSHOT:
        return VISIT(scan, snapshot, &row->snapshot);
    case TABLE_HEAP_ROW:
        REQUIRE(row->heap_row.name);
        return VISIT(scan, heap_row, &row->heap_row);
    case TABLE_GAP:
        return VISIT(scan, gap, &row->gap);
    case TABLE_TREND:
        return VISIT(scan, trend, &row->trend);
    case TABLE_LOSS:
        return VISIT(scan, loss, row->loss.kind, row->loss.count);
    case TABLE_NOTE:
        return take_note(scan, &row->note);
    case TABLE_RECORDING: /* these two are read on opening */
    case TABLE_METRIC:
    case TABLE_COUNT:
        break;
    }
    return 0;
}

static int scan_table(const struct store_reader *reader, struct scan *scan, enum table_id table)
{
    sqlite3_stmt *select = NULL;
    union any_row row = {0};
    int error = 0, code = table_prepare_select(reader->db, table, scan->version, "NOT INDEXED", &select);

    while (select && error >= 0 && (code = sqlite3_step(select)) == SQLITE_ROW) {
        error = table_read(select, table, &row, &scan->row_text);
        progress_step(&scan->progress);
        if (scan->progress.done * MIN_ROW_SIZE + scan->row_text.bytes_read > reader->info.size)
            error = -EBADMSG;
        if (error >= 0)
            error = take(scan, table, &row);
    }
    sqlite3_finalize(select);

    if (error == -EBADMSG || (error >= 0 && code != SQLITE_DONE && code != SQLITE_NOMEM)) {
        char detail[128];
        snprintf(detail, sizeof(detail), "%s in the table %s", error < 0 ? "an impossible value" : "an unreadable row",
                 table_name(table, scan->version));
        return reader_damaged(reader, detail);
    }
    return code == SQLITE_NOMEM ? -ENOMEM : MIN(error, 0);
}

/* There are about as many runs as samples. */
static uint64_t estimate_rows(const struct store_reader *reader)
{
    int64_t rows;
    reader_query(reader, "SELECT 2 * ifnull(max(rowid), 0) + (SELECT ifnull(max(rowid), 0) FROM span) FROM sample",
                 &rows);
    return rows;
}

int store_scan(const struct store_reader *reader, const struct store_visitor *visitor, void *context)
{
    struct scan scan = {
        .visitor = visitor, .context = context, .version = reader->info.version, .progress.what = "reading"};
    int error = 0;
    pthread_mutex_lock(reader->lock);
    scan.progress.total = estimate_rows(reader);
    for (int table = TABLE_PROCESS; table < TABLE_COUNT && error == 0; table++) {
        bool is_skipped = visitor->skips_stacks && table >= TABLE_STRING && table <= TABLE_GC;
        error = table_name(table, scan.version) && !is_skipped ? scan_table(reader, &scan, table) : 0;
    }
    sqlite3_db_release_memory(reader->db); /* the agent keeps a minute of readers open */
    pthread_mutex_unlock(reader->lock);

    progress_end(&scan.progress);
    for (int table = 0; table < TABLE_COUNT; table++)
        map_release(&scan.known.all[table]);
    intern_release(&scan.text);
    vec_release(&scan.strings);
    vec_release(&scan.modules);
    vec_release(&scan.resources);
    vec_release(&scan.depths);
    vec_release(&scan.run);
    row_text_release(&scan.row_text);
    return error;
}
