#include "store/sqlite/connection.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/log.h"
#include "base/text/parse.h"
#include "store/sqlite/database.h"
#include "store/sqlite/vfs.h"

#define MAX_ROW_SIZE (1 << 20)
#define MOST_INFLATION 100
#define MOST_INFLATED (INT64_C(1) << 30)

int reader_damaged(const struct store_reader *reader, const char *detail)
{
    log_error("%s is damaged or cut short: %s\n  If it is a copy, copy it again, with its -wal file if it has one.",
              reader->info.name, detail);
    return -EBADMSG;
}

static int not_a_recording(const struct store_reader *reader)
{
    log_error("%s is not a pf2-bpf recording\n  Make one with: sudo pf2-bpf record -o FILE.pf2", reader->info.name);
    return -EINVAL;
}

/* A file may bring its own views, triggers and virtual tables, which would run its code. */
static void distrust(sqlite3 *db)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_ROW_SIZE);
    sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, MAX_ROW_SIZE);
    sqlite3_busy_timeout(db, 3000);
}

int reader_query(const struct store_reader *reader, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(reader->db, sql, -1, &statement, NULL);
    *number = code == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    return code == SQLITE_OK ? sqlite3_finalize(statement) : code;
}

/* Computed columns and defaults would make a small file slow or large to read. */
static int refuse_computed_column(void *context, int count, char **values, char **names)
{
    (void)context;
    for (int i = 0; i < count; i++) {
        if (values[i] && (!strcmp(names[i], "dflt_value") || (!strcmp(names[i], "hidden") && *values[i] != '0')))
            return 1;
    }
    return 0;
}

static int check_schema(struct store_reader *reader)
{
    int64_t id, version;
    int code = reader_query(reader, "PRAGMA application_id", &id);
    if (code == SQLITE_NOTADB || (code == SQLITE_OK && id != STORE_APPLICATION_ID))
        return not_a_recording(reader);
    if (code != SQLITE_OK || reader_query(reader, "PRAGMA user_version", &version) != SQLITE_OK)
        return reader_damaged(reader, sqlite3_errmsg(reader->db));
    if (version > STORE_VERSION) {
        log_error("%s is from a newer release: its format is version %lld, and this release reads up to %d\n"
                  "  Upgrade pf2-bpf.",
                  reader->info.name, (long long)version, STORE_VERSION);
        return -ENOTSUP;
    }
    if (version < 1)
        return reader_damaged(reader, "its format has no version");
    reader->info.version = (int)version;
    for (int table = 0; table < TABLE_COUNT; table++) {
        char sql[64];
        if (!table_name(table, reader->info.version))
            continue;
        snprintf(sql, sizeof(sql), "PRAGMA table_xinfo(%s)", table_name(table, reader->info.version));
        code = sqlite3_exec(reader->db, sql, refuse_computed_column, NULL, NULL);
        if (code != SQLITE_OK)
            return reader_damaged(reader, code == SQLITE_ABORT ? "its tables were altered" : sqlite3_errstr(code));
    }
    return 0;
}

static int take_info(struct store_info *info, enum table_id table, const union any_row *row)
{
    if (table == TABLE_METRIC) {
        recording_add_metric(&info->recording, row->metric.name ?: "");
        return 0;
    }
    info->recording = row->recording.event;
    info->recording.host = strdup(row->recording.host ?: "");
    info->recording.boot_id = strdup(row->recording.boot_id ?: "");
    info->end = row->recording.duration;
    info->is_complete = row->recording.is_complete;
    return info->recording.host && info->recording.boot_id ? 0 : -ENOMEM;
}

static int read_info(struct store_reader *reader, enum table_id table, const char *tail)
{
    sqlite3_stmt *select = NULL;
    struct row_text text = {0};
    union any_row row = {0};
    int error = 0, code = table_prepare_select(reader->db, table, reader->info.version, NULL, tail, &select);

    while (select && error == 0 && (code = sqlite3_step(select)) == SQLITE_ROW)
        error = table_read(select, table, &row, &text) ?: take_info(&reader->info, table, &row);
    sqlite3_finalize(select);
    row_text_release(&text);
    if (error == -EBADMSG || (error == 0 && (code != SQLITE_DONE || !reader->info.recording.host)))
        return reader_damaged(reader, "it does not say how it was made");
    return error;
}

static int finish_opening(struct store_reader *reader, int error, struct store_reader **out)
{
    error = error ?: check_schema(reader) ?: read_info(reader, TABLE_RECORDING, "NOT INDEXED LIMIT 1");
    if (error == 0 && table_name(TABLE_METRIC, reader->info.version))
        error = read_info(reader, TABLE_METRIC, "NOT INDEXED LIMIT 1000"); /* damaged pages can go round for ever */
    if (error == 0)
        *out = reader;
    else
        store_reader_free(reader);
    return error;
}

static struct store_reader *new_reader(const char *name)
{
    struct store_reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return NULL;
    reader->info.name = strdup(name);
    reader->lock = malloc(sizeof(pthread_mutex_t));
    if (reader->info.name && reader->lock && pthread_mutex_init(reader->lock, NULL) == 0)
        return reader;
    store_reader_free(reader);
    return NULL;
}

static int open_connection(struct store_reader *reader, const char *path, bool locks, const char *parameters,
                           const char *pragmas)
{
    struct strbuf uri = {0};
    strbuf_add(&uri, "file:");
    for (const char *at = path; *at; at++)
        strbuf_printf(&uri, strchr("%?#", *at) ? "%%%02X" : "%c", *at);
    strbuf_printf(&uri, "?%s", parameters);

    sqlite3_close(reader->db);
    reader->db = NULL;
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int code = uri.failed ? SQLITE_NOMEM : sqlite3_open_v2(uri.data, &reader->db, flags, vfs_literal(locks));
    strbuf_release(&uri);
    if (code != SQLITE_OK)
        return code;
    distrust(reader->db);
    /* Else a connection without locks takes itself for the last one, and on closing removes a log that is empty. */
    sqlite3_db_config(reader->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    code = sqlite3_exec(reader->db, pragmas, NULL, NULL, NULL);
    return code ? code : sqlite3_exec(reader->db, "BEGIN; PRAGMA schema_version; PRAGMA cell_size_check=ON", 0, 0, 0);
}

/* The size of the regular file `path` + `suffix`; -ENOENT if there is none, and -EINVAL if it is of another kind. */
static int64_t size_of(const char *path, const char *suffix)
{
    char name[PATH_MAX + 16];
    struct stat status;
    snprintf(name, sizeof(name), "%s%s", path, suffix);
    if (stat(name, &status) != 0)
        return -ENOENT;
    return S_ISREG(status.st_mode) ? status.st_size : -EINVAL;
}

/* The buffer is far larger than most need, but only what is written takes memory. */
static int open_compressed(struct store_reader *reader, const char *path, int64_t size)
{
    unsigned room = MIN(size * MOST_INFLATION, MOST_INFLATED);
    unsigned char *image = sqlite3_malloc64(room);
    gzFile file = image ? gzopen(path, "rbe") : NULL;
    int length = file ? gzread(file, image, room) : -1;

    if (!file || gzclose(file) != Z_OK || length < 0 || (unsigned)length == room) {
        sqlite3_free(image);
        return image ? reader_damaged(reader, "it cannot be unpacked") : -ENOMEM;
    }
    if (sqlite3_open_v2(":memory:", &reader->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        sqlite3_free(image);
        return -ENOMEM;
    }
    if (sqlite3_deserialize(reader->db, "main", image, length, length,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY) != SQLITE_OK)
        return -ENOMEM;
    distrust(reader->db);
    sqlite3_exec(reader->db, "PRAGMA cell_size_check=ON", NULL, NULL, NULL);
    reader->info.size = length;
    return 0;
}

static int open_file(struct store_reader *reader, const char *path)
{
    int64_t size = size_of(path, ""), log_size = size_of(path, "-wal"), index_size = size_of(path, "-shm");
    if (size <= 0)
        return not_a_recording(reader);
    if (parse_has_ending(path, ".gz"))
        return open_compressed(reader, path, size);

    int code = SQLITE_CANTOPEN;
    if (log_size >= 0 && size_of(path, "-journal") == -ENOENT) {
        /* A profiler may be writing, so share its index of the log. Failing that, build our own in memory. */
        if (index_size >= 0)
            code = open_connection(reader, path, true, "mode=ro", "");
        if (code != SQLITE_OK)
            code = open_connection(reader, path, false, "mode=ro", "PRAGMA locking_mode=EXCLUSIVE");
    }
    if (code != SQLITE_OK && size_of(path, "-wal") > 0)
        log_warn("cannot read %s-wal, which may hold the last of the recording", reader->info.name);
    if (code != SQLITE_OK)
        code = open_connection(reader, path, false, "immutable=1", "");
    if (code == SQLITE_NOTADB)
        return not_a_recording(reader);
    if (code != SQLITE_OK)
        return reader_damaged(reader, sqlite3_errstr(code));
    reader->info.size = MAX(size_of(path, ""), size) + MAX(MAX(size_of(path, "-wal"), log_size), 0);
    return 0;
}

/* A link to the file is followed, since its log lies beside it. Other links stay: /proc/PID/root reads as "/". */
static const char *locate(const char *path, char buffer[PATH_MAX])
{
    struct stat status;
    if (eaccess(path, R_OK) != 0 || lstat(path, &status) != 0)
        return NULL;
    if (S_ISLNK(status.st_mode))
        return realpath(path, buffer);
    /* In a URI, SQLite would take //a/b for a host, and :memory: for no file. */
    snprintf(buffer, PATH_MAX, "%s/%s", *path == '/' ? "" : ".", path + strspn(path, "/"));
    return buffer;
}

int store_open(const char *path, struct store_reader **out)
{
    char buffer[PATH_MAX];
    const char *real_path = locate(path, buffer);
    if (!real_path) {
        int error = -errno;
        log_error("cannot read %s: %s%s", path, strerror(-error),
                  error == -EACCES ? "\n  A recording is private to the user who made it: read it as that user." : "");
        return error;
    }
    struct store_reader *reader = new_reader(path);
    return reader ? finish_opening(reader, open_file(reader, real_path), out) : -ENOMEM;
}

int store_open_writer(struct store_writer *writer, struct store_reader **out)
{
    struct store_reader *reader = new_reader("the recording");
    int error = store_close_into(writer, reader ? &reader->db : NULL);
    if (!reader)
        return -ENOMEM;
    if (error == 0 && !reader->db)
        log_error("nothing was recorded");
    error = reader->db ? 0 : error ? error : -ENODATA;

    int64_t pages = 0, page_size = 0;
    if (error == 0 && (reader_query(reader, "PRAGMA page_count", &pages) != SQLITE_OK ||
                       reader_query(reader, "PRAGMA page_size", &page_size) != SQLITE_OK))
        error = -ENOMEM;
    reader->info.size = pages * page_size;
    return finish_opening(reader, error, out);
}

int store_save(const struct store_reader *reader, struct strbuf *out)
{
    sqlite3_int64 size;
    pthread_mutex_lock(reader->lock);
    unsigned char *image = sqlite3_serialize(reader->db, "main", &size, 0);
    pthread_mutex_unlock(reader->lock);
    if (image)
        strbuf_add_bytes(out, image, size);
    sqlite3_free(image);
    return !image || out->failed ? -ENOMEM : 0;
}

const struct store_info *store_reader_info(const struct store_reader *reader)
{
    return &reader->info;
}

void store_reader_free(struct store_reader *reader)
{
    if (!reader)
        return;
    sqlite3_close(reader->db);
    free(reader->lock);
    free((void *)reader->info.name);
    free((void *)reader->info.recording.host);
    free((void *)reader->info.recording.boot_id);
    free(reader);
}
