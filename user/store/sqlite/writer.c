#include "store/sqlite/writer.h"

#include "store/sqlite/stacks.h"

/* A thread whose last span has not grown for this many commits is taken to be gone. */
#define MAX_QUIET_COMMITS 8

/* A thread's last span, which may yet grow. Each commit writes it again under the same id. */
struct open_span {
    struct span_row row;
    uint32_t quiet_commits; /* 0 if it has changed since it was written */
};

struct store_writer {
    struct database database;
    struct stack_table stacks;
    struct recording_row recording;
    char *host, *boot_id;
    uint64_t losses[LOSS_KINDS];
    bool has_new_losses, has_process;
    struct map open_spans; /* by thread */
    int64_t last_span_id;
    uint32_t snapshots;
};

void store_set_up(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);          /* its count of memory takes a lock at each allocation */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0); /* else a cache starts as one block, which cannot shrink */
}

int store_create(const char *path, uid_t owner, gid_t group, struct store_writer **out)
{
    struct store_writer *writer = calloc(1, sizeof(*writer));
    if (!writer)
        return -ENOMEM;
    writer->recording = (struct recording_row){.id = 1, .profiler = "pf2-bpf " PF2_VERSION};
    if (database_create(&writer->database, path, owner, group) < 0 ||
        database_fail(&writer->database, stack_table_init(&writer->stacks, &writer->database)) < 0)
        return store_close(writer);
    *out = writer;
    return 0;
}

int store_limit(struct store_writer *writer, size_t size)
{
    return database_limit(&writer->database, size);
}

int store_put_recording(struct store_writer *writer, const struct recording_event *recording)
{
    free(writer->host);
    writer->host = strdup(recording->host ? recording->host : "");
    free(writer->boot_id);
    writer->boot_id = recording->boot_id ? strdup(recording->boot_id) : NULL;
    writer->recording.event = *recording;
    writer->recording.event.boot_id = writer->boot_id;
    writer->recording.event.host = writer->host;
    writer->database.epoch = recording->start;
    return database_fail(&writer->database, writer->host && (writer->boot_id || !recording->boot_id) ? 0 : -ENOMEM);
}

int store_put_process(struct store_writer *writer, const struct process_event *process)
{
    writer->has_process = true;
    return database_insert(&writer->database, TABLE_PROCESS, process);
}

int store_put_thread(struct store_writer *writer, const struct thread_event *thread)
{
    return database_insert(&writer->database, TABLE_THREAD, thread);
}

int store_intern_stack(struct store_writer *writer, struct frame *const *frames, size_t count, uint32_t *stack)
{
    *stack = 0;
    TRY(writer->database.error);
    return database_fail(&writer->database, stack_table_intern(&writer->stacks, frames, count, stack));
}

int store_extend_stack(struct store_writer *writer, uint32_t parent, struct frame *const *frames, size_t count,
                       uint32_t *first)
{
    *first = 0;
    TRY(writer->database.error);
    return database_fail(&writer->database, stack_table_extend(&writer->stacks, parent, frames, count, first));
}

int store_copy_stack(struct store_writer *writer, const struct store_writer *from, uint32_t from_stack, uint32_t *stack)
{
    *stack = 0;
    TRY(writer->database.error);
    TRY(from->database.error);
    return database_fail(&writer->database, stack_table_copy(&writer->stacks, &from->stacks, from_stack, stack));
}

int store_intern_resource(struct store_writer *writer, const struct resource *resource, uint32_t *id)
{
    *id = 0;
    TRY(writer->database.error);
    return database_fail(&writer->database, stack_table_resource(&writer->stacks, resource, id));
}

int store_copy_resource(struct store_writer *writer, const struct store_writer *from, uint32_t *id)
{
    TRY(writer->database.error);
    TRY(from->database.error);
    return *id ? database_fail(&writer->database, stack_table_copy_resource(&writer->stacks, &from->stacks, id)) : 0;
}

int store_add_sample(struct store_writer *writer, const struct sample_event *sample)
{
    return database_insert(&writer->database, TABLE_SAMPLE, sample);
}

static bool continues(const struct span_event *last, const struct span_event *span)
{
    return span->start == last->start + last->duration && span->stack == last->stack && span->state == last->state &&
           span->flags == last->flags && span->lock == last->lock && span->resource == last->resource &&
           span->holder == last->holder && span->request == last->request &&
           (span->gvl_held > 0) == (last->gvl_held > 0) && (span->ticks > 0) == (last->ticks > 0) &&
           span->ticks <= UINT32_MAX - last->ticks;
}

static int write_open_span(struct store_writer *writer, struct open_span *open)
{
    open->row.id = open->row.id ?: ++writer->last_span_id;
    return open->quiet_commits ? 0 : database_insert(&writer->database, TABLE_SPAN, &open->row);
}

int store_add_span(struct store_writer *writer, const struct span_event *span)
{
    TRY(writer->database.error);
    struct open_span *open = map_get(&writer->open_spans, span->thread);
    if (open && span->duration > 0 && continues(&open->row.event, span)) {
        open->row.event.ticks += span->ticks;
        open->row.event.duration += span->duration;
        open->row.event.gvl_held += span->gvl_held;
        open->row.event.gvl_wait += span->gvl_wait;
        open->row.event.gvl_blame += span->gvl_blame;
        open->row.event.lock_wait += span->lock_wait;
        open->row.event.lock_blame += span->lock_blame;
        open->quiet_commits = 0;
        return 0;
    }
    if (span->duration <= 0 || writer->recording.grain || (open && span->start < open->row.event.start))
        return database_insert(&writer->database, TABLE_SPAN,
                               &(struct span_row){.event = *span, .id = ++writer->last_span_id});

    if (open) {
        TRY(write_open_span(writer, open));
    } else {
        open = malloc(sizeof(*open));
        if (!open || map_put(&writer->open_spans, span->thread, open) < 0) {
            free(open);
            return database_fail(&writer->database, -ENOMEM);
        }
    }
    *open = (struct open_span){.row.event = *span};
    return 0;
}

static int write_open_spans(struct store_writer *writer)
{
    struct id_vec gone = {0};
    map_each(entry, &writer->open_spans) {
        struct open_span *open = entry->pointer;
        write_open_span(writer, open);
        if (++open->quiet_commits > MAX_QUIET_COMMITS)
            database_fail(&writer->database, vec_push(&gone, entry->key));
    }
    vec_each(thread, &gone)
        free(map_remove(&writer->open_spans, *thread));
    vec_release(&gone);
    return writer->database.error;
}

int store_add_interval(struct store_writer *writer, const struct interval_event *interval)
{
    struct interval_row row = {.event = *interval};
    TRY(writer->database.error);
    if (interval->resource.kind != RESOURCE_NONE)
        TRY(store_intern_resource(writer, &interval->resource, &row.resource));
    return database_insert(&writer->database, TABLE_INTERVAL, &row);
}

int store_add_gc(struct store_writer *writer, const struct gc_event *cycle)
{
    return database_insert(&writer->database, TABLE_GC, cycle);
}

int store_add_level(struct store_writer *writer, const struct level_event *level)
{
    return database_insert(&writer->database, TABLE_LEVEL, level);
}

int store_add_gap(struct store_writer *writer, const struct gap_event *gap)
{
    return database_insert(&writer->database, TABLE_GAP, gap);
}

int store_add_trend(struct store_writer *writer, const struct trend_event *trend)
{
    return database_insert(&writer->database, TABLE_TREND, trend);
}

int store_add_snapshot(struct store_writer *writer, const struct heap_snapshot *snapshot)
{
    struct snapshot_event event = snapshot->event;
    event.id = ++writer->snapshots;
    TRY(database_insert(&writer->database, TABLE_SNAPSHOT, &event));
    vec_each(given, &snapshot->rows) {
        struct heap_row row = *given;
        row.snapshot = event.id;
        TRY(database_insert(&writer->database, TABLE_HEAP_ROW, &row));
    }
    return 0;
}

int store_add_loss(struct store_writer *writer, enum loss_kind kind, uint64_t count)
{
    writer->losses[kind] += count;
    writer->has_new_losses |= count > 0;
    return writer->database.error;
}

int store_put_note(struct store_writer *writer, const struct note_event *note)
{
    return database_insert(&writer->database, TABLE_NOTE, note);
}

int store_commit(struct store_writer *writer, int64_t end)
{
    TRY(write_open_spans(writer));
    for (uint32_t kind = 0; kind < LOSS_KINDS && writer->has_new_losses; kind++) {
        if (writer->losses[kind])
            TRY(database_insert(&writer->database, TABLE_LOSS, &(struct loss_row){kind, writer->losses[kind]}));
    }
    writer->has_new_losses = false;
    writer->recording.duration = end;
    for (const struct recorded_metric *metric = recorded_metrics; metric->name; metric++) {
        if (!writer->database.has_commit && recording_has_metric(&writer->recording.event, metric->name))
            TRY(database_insert(&writer->database, TABLE_METRIC, metric));
    }
    TRY(database_insert(&writer->database, TABLE_RECORDING, &writer->recording));
    return database_commit(&writer->database);
}

bool store_is_blank(const struct store_writer *writer)
{
    return !writer->has_process && !writer->losses[LOSS_PROCESSES];
}

int store_finish(struct store_writer *writer, bool syncs)
{
    return database_finish(&writer->database, syncs);
}

int store_close_into(struct store_writer *writer, sqlite3 **keep)
{
    int error = database_close(&writer->database, keep);
    stack_table_release(&writer->stacks);
    map_each(entry, &writer->open_spans)
        free(entry->pointer);
    map_release(&writer->open_spans);
    free(writer->host);
    free(writer->boot_id);
    free(writer);
    return error;
}

int store_close(struct store_writer *writer)
{
    return writer ? store_close_into(writer, NULL) : 0;
}
