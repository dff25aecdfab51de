/* Checks that each row refers only to what came before it, and hands it to the visitor. */
#include "store/sqlite/connection.h"

#include <stdio.h>

#include "base/containers/intern.h"
#include "base/system/progress.h"
#include "base/system/relay.h"

/* No row takes less room in a file. Damaged pages can point at each other, and so give more rows than it could hold. */
#define MIN_ROW_SIZE 6

/* From this size on, SQLite decodes the long tables on a thread of its own. */
#define LARGE_RECORDING (4 << 20)

/* What decodes the rows of one table. It may have another thread than the rest of the scan. */
struct decoder {
    enum table_id table;
    struct relay *relay; /* NULL if it takes each row itself */
    union any_row row;
    struct row_text text;
    struct id_vec run;
    uint64_t rows;
    int error, code;
};

/* A row of runs, with its frames parsed. */
struct parsed_run {
    struct run_row row;
    size_t count;
};

struct scan {
    const struct store_reader *reader;
    const struct store_visitor *visitor;
    void *context;
    int version;
    enum table_id table;
    struct known_ids known;
    struct intern text;
    VEC(const char *) strings;
    VEC(struct module_info) modules;
    VEC(struct resource) resources;
    VEC(uint16_t) depths;     /* of stacks 1, 2, 3... */
    struct progress progress; /* counts the rows */
    _Alignas(64) struct decoder decoder;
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

static int take_run(struct scan *scan, const struct run_row *row, const uint32_t *frames, size_t count)
{
    REQUIRE(row->id == scan->depths.count + 1);
    size_t depth = row->parent ? scan->depths.items[row->parent - 1] : 0;
    REQUIRE(depth + count <= STORE_MAX_DEPTH);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(frames[i] <= scan->known.last[TABLE_FRAME]);
        TRY(vec_push(&scan->depths, ++depth));
    }
    scan->known.last[TABLE_RUN] = scan->depths.count;
    return VISIT(scan, run, row->parent, frames, count);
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

static int take(struct scan *scan, enum table_id table, union any_row *row, const struct id_vec *run)
{
    progress_step(&scan->progress);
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
        return take_run(scan, &row->run, run->items, run->count);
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

static int pass_on(struct scan *scan)
{
    struct decoder *decoder = &scan->decoder;
    bool is_run = decoder->table == TABLE_RUN;
    TRY(is_run ? run_parse(decoder->row.run.frames, &decoder->run) : 0);
    if (!decoder->relay)
        return take(scan, decoder->table, &decoder->row, &decoder->run);
    if (is_run)
        return relay_put(decoder->relay, &(struct parsed_run){decoder->row.run, decoder->run.count},
                         sizeof(struct parsed_run), decoder->run.items, decoder->run.count * sizeof(uint32_t));
    return relay_put(decoder->relay, &decoder->row, MAX(sizeof(decoder->row.sample), sizeof(decoder->row.span)), NULL,
                     0);
}

static int take_relayed(void *context, void *record)
{
    struct scan *scan = context;
    struct parsed_run *parsed = record;
    struct id_vec run = {(uint32_t *)(parsed + 1), .count = scan->table == TABLE_RUN ? parsed->count : 0};
    return take(scan, scan->table, record, &run);
}

/* An aggregate function of SQL gets a whole row in one call, for half of what a step and a call for each column cost.
 */
static void decode_row(sqlite3_context *call, int count, sqlite3_value **values)
{
    struct scan *scan = sqlite3_user_data(call);
    struct decoder *decoder = &scan->decoder;
    (void)count;
    decoder->error = table_read_values(values, decoder->table, &decoder->row, &decoder->text);
    if (++decoder->rows * MIN_ROW_SIZE + decoder->text.bytes_read > scan->reader->info.size)
        decoder->error = -EBADMSG;
    if (decoder->error >= 0)
        decoder->error = pass_on(scan);
    if (decoder->error < 0)
        sqlite3_result_error_code(call, SQLITE_ABORT);
}

static void end_rows(sqlite3_context *call)
{
    sqlite3_result_null(call);
}

static int decode_table(void *context, struct relay *relay)
{
    struct scan *scan = context;
    struct decoder *decoder = &scan->decoder;
    sqlite3_stmt *select = NULL;
    decoder->relay = relay;
    decoder->table = scan->table;
    decoder->row = (union any_row){0};
    decoder->code =
        table_prepare_select(scan->reader->db, scan->table, scan->version, "decode_row", "NOT INDEXED", &select);
    while (select && (decoder->code = sqlite3_step(select)) == SQLITE_ROW)
        continue;
    sqlite3_finalize(select);
    return decoder->error;
}

static int scan_table(const struct store_reader *reader, struct scan *scan, enum table_id table)
{
    bool is_long =
        reader->info.size >= LARGE_RECORDING && (table == TABLE_RUN || table == TABLE_SAMPLE || table == TABLE_SPAN);
    scan->table = table;
    int error = is_long ? relay_run(decode_table, take_relayed, scan) : decode_table(scan, NULL);
    int code = scan->decoder.code;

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
    struct scan scan = {reader, .visitor = visitor, .context = context, .version = reader->info.version,
                        .progress.what = "reading"};
    pthread_mutex_lock(reader->lock);
    int error = sqlite3_create_function(reader->db, "decode_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &scan, NULL,
                                        decode_row, end_rows) == SQLITE_OK
                    ? 0
                    : -ENOMEM;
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
    vec_release(&scan.decoder.run);
    row_text_release(&scan.decoder.text);
    return error;
}
