/* A damaged recording, through the reader and the model into every format. */
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "report/analysis/diff.h"
#include "report/history/selection.h"
#include "report/text/annotate.h"
#include "report/text/diff.h"
#include "report/text/dump.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static uint32_t roll(uint64_t *random, uint32_t sides)
{
    return hash_mix(++*random) % sides;
}

/* Gives the SQL that changes one value in a random column, or removes a row. The caller frees it. */
static char *choose_edit(sqlite3 *db, uint64_t *random)
{
    static const char *const values[] = {
        "NULL",
        "0",
        "1",
        "2",
        "3",
        "4",
        "5",
        "16",
        "-1",
        "255",
        "2147483647",
        "4294967295",
        "72057594037927936",
        "9223372036854775807",
        "''",
        "'[1,1]'",
        "'a=b&%'",
        "x'ff00c3'",
        "'/gems/a-1/'",
        "'[unknown]'",
        "1.5",
    };
    sqlite3_stmt *select = NULL;
    char *sql = NULL;
    sqlite3_prepare_v2(db,
                       "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c "
                       "WHERE t.type = 'table' LIMIT 1 OFFSET ?",
                       -1, &select, NULL);
    sqlite3_bind_int(select, 1, (int)roll(random, 119));
    if (sqlite3_step(select) == SQLITE_ROW) {
        const unsigned char *table = sqlite3_column_text(select, 0), *column = sqlite3_column_text(select, 1);
        uint32_t every = 1 + roll(random, 8), which = roll(random, every);
        if (roll(random, 16) == 0)
            sql = sqlite3_mprintf("DELETE FROM %w WHERE rowid %% %u = %u", table, every, which);
        else
            sql = sqlite3_mprintf("UPDATE %w SET %w = %s WHERE rowid %% %u = %u", table, column,
                                  values[roll(random, ARRAY_SIZE(values))], every, which);
    }
    sqlite3_finalize(select);
    return sql;
}

/* Returns the new size, or 0 if SQLite could not make the change. */
static size_t edit_rows(uint8_t *data, size_t size, size_t max_size, uint64_t *random)
{
    sqlite3 *db;
    sqlite3_int64 new_size = 0;
    require(sqlite3_open(":memory:", &db) == SQLITE_OK);
    sqlite3_deserialize(db, "main", data, (sqlite3_int64)size, (sqlite3_int64)max_size, 0);
    char *sql = choose_edit(db, random);
    if (sql && sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK)
        sqlite3_serialize(db, "main", &new_size, SQLITE_SERIALIZE_NOCOPY);
    sqlite3_free(sql);
    sqlite3_close(db);
    return MAX(new_size, 0);
}

/* Moving bytes breaks every later page, so most changes are to rows, or stay within a small window. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t random = (uint64_t)seed << 32;
    uint32_t way = roll(&random, 16);
    size_t window = 32, new_size = way < 10 ? edit_rows(data, size, max_size, &random) : 0;
    if (new_size)
        return new_size;
    if (way == 15 || size <= window)
        return LLVMFuzzerMutate(data, size, max_size);
    LLVMFuzzerMutate(data + roll(&random, size - window), window, window);
    return size;
}

static void write_everything(const struct profile *profile, uint64_t random, FILE *out)
{
    struct write_options options = {
        .view = {roll(&random, METRIC_COUNT), roll(&random, FRAMES_ALL + 1), roll(&random, 2), roll(&random, 2),
                 roll(&random, BY_LABEL + 1), "endpoint"},
        .columns = (int)roll(&random, 3) * 40,
    };
    for (const struct format *format = formats; format->name; format++)
        require(format->write(profile, &options, out) == 0);
    require(write_dump_text(profile, &options, out) == 0 && write_dump_json(profile, &options, out) == 0);

    /* Keeps annotate from reading the files that an input names. */
    const char *const nowhere[] = {"/=/dev/null"};
    require(write_annotation(profile, NULL, &(struct source_map){nowhere, .count = 1}, &options, out) == 0);

    struct diff diff;
    if (diff_build_scaled(&diff, profile, profile, &options.view, 0.5) == 0)
        require(write_diff_text(&diff, &options, out) == 0);
    diff_release(&diff);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[] = "/tmp/pf2-fuzz-XXXXXX";
    int fd = mkstemp(path);
    require(fd >= 0 && write(fd, data, size) == (ssize_t)size && close(fd) == 0);

    uint64_t random = hash_bytes(data, size);
    struct profile_filter filter = {.from = 1000000, .to = 900000000, .ignore = "each"};
    struct profile *profile = NULL;
    const char *paths[] = {path, path};
    struct selection selection = {paths, .path_count = 1 + roll(&random, 2)};
    if (!roll(&random, 4))
        selection =
            (struct selection){paths,
                               selection.path_count,
                               {{filter.from > 0, .time = filter.from}, .to = {filter.to > 0, .time = filter.to}},
                               .filter = filter};
    int error = selection_load(&selection, &profile);
    unlink(path);
    if (error < 0)
        return 0;

    FILE *out = fopen("/dev/null", "we");
    require(out != NULL);
    write_everything(profile, random, out);
    fclose(out);
    profile_free(profile);
    return 0;
}
