#include "record/account/replay.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "record/account/stream.h"

#define STREAMS "tests/unit/record/account/streams"

struct replay replay;

static gzFile open_stream(const char *name, struct stream_head *head)
{
    static const struct stream_head expected = {.layout = STREAM_LAYOUT};
    char path[200];
    snprintf(path, sizeof(path), STREAMS "/%s.gz", name);
    gzFile stream = gzopen(path, "rb");
    cr_assert_not_null(stream, "cannot open %s: run the tests from the top of the tree", path);
    cr_assert_eq(gzfread(head, sizeof(*head), 1, stream), 1, "%s is empty", path);
    cr_assert_arr_eq(head->layout, expected.layout, sizeof(expected.layout),
                     "the records of bpf/abi or messages.h have changed since %s was captured: run `sudo make streams`",
                     path);
    return stream;
}

/* Takes over `bytes`. */
static void call(struct account *account, struct stream_entry entry, void *bytes)
{
    if (entry.call == STREAM_TAKE) {
        cr_assert_neq(((struct record_header *)bytes)->kind, MESSAGE_EXITS_LOST, "the account would look into /proc");
        cr_assert_eq(account_take(account, bytes, entry.size), 0);
        cr_assert_eq(vec_push(&replay.records, bytes), 0);
        return;
    }
    if (entry.call == STREAM_COMMIT)
        cr_assert_eq(vec_push(&replay.commits, replay.records.count), 0);
    if (entry.call == STREAM_STEAL)
        account_set_steal(account, *(double *)bytes);
    else if (entry.call == STREAM_COMMIT)
        cr_assert_eq(account_commit(account, *(int64_t *)bytes), 0);
    else
        cr_assert_eq(account_finish(account, replay.end = *(int64_t *)bytes, NULL), 0);
    free(bytes);
}

static void feed(const char *name, struct store_writer *writer)
{
    static uint64_t sent_names[NAME_SLOTS];
    static const struct code_change_vec no_changes;
    struct stream_head head;
    gzFile stream = open_stream(name, &head);
    struct recording_event recording = {.start = replay.start = head.start,
                                        .period = head.period,
                                        .has_cpu = true,
                                        .has_wall = true,
                                        .has_gvl = true,
                                        .has_gc = true};
    struct account *account =
        account_new(&recording, &(struct account_links){{sent_names, NAME_SLOTS}, .changes = &no_changes}, writer);
    cr_assert_not_null(account);

    for (struct stream_entry entry; gzfread(&entry, sizeof(entry), 1, stream) == 1;) {
        void *bytes = malloc(entry.size); /* of just that size, so that ASan sees a read past it */
        cr_assert_eq(gzfread(bytes, entry.size, 1, stream), 1);
        call(account, entry, bytes);
    }
    cr_assert(gzclose(stream) == Z_OK && replay.end, "%s is cut short", name);
    replay.totals = account_totals(account);
    account_free(account);
}

void replay_run(const char *name)
{
    char path[] = "/tmp/pf2-replay-XXXXXX";
    struct store_writer *writer;

    replay_release();
    cr_assert_eq(close(mkstemp(path)), 0);
    cr_assert_eq(store_create(path, getuid(), getgid(), &writer), 0);
    feed(name, writer);
    cr_assert_eq(store_finish(writer, false), 0);
    cr_assert_eq(store_close(writer), 0);
    cr_assert_eq(sqlite3_open(path, &replay.database), SQLITE_OK);
    replay_query("CREATE TEMP TABLE leaf AS SELECT stack, name FROM stack_frames WHERE height = 0");
    unlink(path);
}

void replay_release(void)
{
    vec_each(record, &replay.records)
        free(*record);
    vec_release(&replay.records);
    vec_release(&replay.commits);
    sqlite3_close(replay.database);
    replay = (struct replay){0};
}

int64_t replay_query(const char *format, ...)
{
    char query[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(query, sizeof(query), format, arguments);
    va_end(arguments);

    sqlite3_stmt *statement;
    cr_assert_eq(sqlite3_prepare_v2(replay.database, query, -1, &statement, NULL), SQLITE_OK, "%s: %s", query,
                 sqlite3_errmsg(replay.database));
    int step = sqlite3_step(statement);
    cr_assert(step == SQLITE_ROW || step == SQLITE_DONE, "%s: %s", query, sqlite3_errmsg(replay.database));
    int64_t value = step == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}
