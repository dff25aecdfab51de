#include "store/sqlite/database.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/same_file.h"
#include "store/sqlite/vfs.h"

#define STRINGIFY_VALUE(value) #value
#define STRINGIFY(macro) STRINGIFY_VALUE(macro)

#define PAGE_BYTES 4096
#define RECORDING_MODE 0600

/* Where a database's header says which journal it uses, for writing and for reading. */
#define HEADER_JOURNAL 18
#define JOURNAL_ROLLBACK 1
#define JOURNAL_WAL 2

static int fail_because(struct database *database, int error, const char *cause)
{
    if (database->error)
        return database->error;
    bool is_full = error == -ENOSPC || error == -EDQUOT || error == -EFBIG;
    log_error("cannot write %s: %s%s%s", database->path ? database->path : "the recording", cause,
              database->file >= 0 && !database->was_removed ? "\n  What was recorded until now can be read." : "",
              is_full ? "\n  Free some space, or write elsewhere with -o." : "");
    return database->error = error;
}

int database_fail(struct database *database, int error)
{
    return error < 0 ? fail_because(database, error, strerror(-error)) : database->error;
}

static int check(struct database *database, int code)
{
    if (code == SQLITE_OK)
        return 0;
    if (code == SQLITE_FULL)
        return database_fail(database, -ENOSPC);
    if (code == SQLITE_NOMEM)
        return database_fail(database, -ENOMEM);
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(database->db) > 0)
        return database_fail(database, -sqlite3_system_errno(database->db));
    return fail_because(database, -EIO, sqlite3_errstr(code));
}

static int execute(struct database *database, const char *sql)
{
    return check(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL));
}

static int run(struct database *database, sqlite3_stmt **statement, const char *sql)
{
    if (!*statement)
        TRY(check(database, sqlite3_prepare_v2(database->db, sql, -1, statement, NULL)));
    sqlite3_step(*statement);
    return check(database, sqlite3_reset(*statement));
}

static void drop_statements(struct database *database)
{
    for (sqlite3_stmt *statement; database->db && (statement = sqlite3_next_stmt(database->db, NULL));)
        sqlite3_finalize(statement);
    memset((void *)database->inserts, 0, sizeof(database->inserts));
    memset((void *)database->lookups, 0, sizeof(database->lookups));
    database->commit = database->begin = NULL;
}

int database_create(struct database *database, const char *path, uid_t owner, gid_t group)
{
    *database = (struct database){.owner = owner, .group = group, .directory = -1, .file = -1, .output.directory = -1};
    if (path) {
        database->path = strdup(path);
        if (!database->path)
            return database_fail(database, -ENOMEM);
        TRY(database->error = outfile_open(&database->output, path, RECORDING_MODE, owner, group));
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    TRY(check(database, sqlite3_open_v2(":memory:", &database->db, flags, NULL)));
    TRY(execute(database, "PRAGMA page_size=" STRINGIFY(PAGE_BYTES)));
    TRY(execute(database, "BEGIN; PRAGMA application_id=" STRINGIFY(STORE_APPLICATION_ID)));
    TRY(execute(database, "PRAGMA user_version=" STRINGIFY(STORE_VERSION)));
    return check(database, tables_create(database->db));
}

int database_limit(struct database *database, size_t size)
{
    char sql[64];
    snprintf(sql, sizeof(sql), "PRAGMA max_page_count=%zu", MAX(size / PAGE_BYTES, 1));
    TRY(database->error);
    return execute(database, sql);
}

int database_insert(struct database *database, enum table_id table, const void *row)
{
    TRY(database->error);
    if (!database->inserts[table])
        TRY(check(database, table_prepare_insert(database->db, table, &database->inserts[table])));
    return check(database, table_insert(database->inserts[table], table, row, database->epoch));
}

int database_look_up(struct database *database, enum table_id table, uint32_t id, union any_row *row,
                     struct row_text *text)
{
    sqlite3_stmt **select = &database->lookups[table];
    if (!*select && table_prepare_select(database->db, table, STORE_VERSION, NULL, "WHERE id <= ? ORDER BY id DESC",
                                         select) != SQLITE_OK)
        return -EIO;
    sqlite3_reset(*select);
    sqlite3_bind_int64(*select, 1, id);
    return sqlite3_step(*select) == SQLITE_ROW ? table_read(*select, table, row, text) : -EIO;
}

static int write_image(struct database *database, bool use_wal)
{
    sqlite3_int64 size;
    unsigned char *image = sqlite3_serialize(database->db, "main", &size, 0);
    if (!image)
        return database_fail(database, -ENOMEM);
    image[HEADER_JOURNAL] = image[HEADER_JOURNAL + 1] = use_wal ? JOURNAL_WAL : JOURNAL_ROLLBACK;
    fwrite(image, 1, size, database->output.stream);
    database->error = outfile_flush(&database->output);
    sqlite3_free(image);
    return database->error;
}

static int remove_side_file(const struct database *database, const char *suffix, char name[PATH_MAX])
{
    const char *slash = strrchr(database->path, '/');
    snprintf(name, PATH_MAX, "%s%s", slash ? slash + 1 : database->path, suffix);
    return unlinkat(database->directory, name, 0) == 0 || errno == ENOENT ? 0 : -errno;
}

/* Makes one of SQLite's side files afresh: one that an earlier run left, or another user made, must not be adopted. */
static int make_side_file(const struct database *database, const char *suffix)
{
    char name[PATH_MAX];
    struct stat status;
    TRY(remove_side_file(database, suffix, name));
    int fd = openat(database->directory, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, RECORDING_MODE);
    if (fd < 0)
        return -errno;
    if (fstat(fileno(database->output.stream), &status) != 0 || fchown(fd, status.st_uid, status.st_gid) != 0)
        log_debug("cannot give away %s: %s", name, strerror(errno));
    close(fd);
    return 0;
}

/*
 * SQLite opens its files by name, with O_NOFOLLOW. We name them through our descriptor of the directory and keep it
 * from resolving that, so nobody can swap the directory for a link to somewhere else.
 */
static int reopen(struct database *database, const char *pinned_path)
{
    drop_statements(database);
    sqlite3_close(database->db);
    database->db = NULL;

    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    TRY(check(database, sqlite3_open_v2(pinned_path, &database->db, flags, vfs_literal(true))));
    sqlite3_busy_timeout(database->db, 2000);
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return execute(database, "PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=1; PRAGMA cache_size=128;"
                             "PRAGMA journal_size_limit=1048576");
}

static void note_removal(struct database *database)
{
    if (!database->was_removed)
        log_warn("%s was removed while it was being written\n  It is written again at its end, if its directory is "
                 "there by then.",
                 database->path);
    database->was_removed = true;
}

static bool is_removed(const struct database *database)
{
    struct stat status;
    return database->file >= 0 && fstat(database->file, &status) == 0 && status.st_nlink == 0;
}

static int move_to_disk(struct database *database)
{
    char pinned_path[PATH_MAX], name[PATH_MAX];
    database->directory = fcntl(database->output.directory, F_DUPFD_CLOEXEC, 0);
    if (database->directory < 0)
        return database_fail(database, -errno);
    snprintf(pinned_path, sizeof(pinned_path), "/proc/self/fd/%d/%s", database->directory, database->output.name);

    TRY(write_image(database, true));
    remove_side_file(database, "-journal", name);
    int error = make_side_file(database, "-shm") ?: make_side_file(database, "-wal");
    if (error == -ENOENT) { /* the directory has gone, so the recording stays in memory */
        note_removal(database);
        outfile_finish(&database->output, -ECANCELED);
        return 0;
    }
    TRY(database_fail(database, error));
    database->file = fcntl(fileno(database->output.stream), F_DUPFD_CLOEXEC, 0);
    if (database->file < 0)
        return database_fail(database, -errno);
    TRY(database->error = outfile_finish(&database->output, 0));
    return reopen(database, pinned_path);
}

int database_commit(struct database *database)
{
    TRY(database->error);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        sqlite3_reset(database->lookups[i]);
    TRY(run(database, &database->commit, "COMMIT"));
    database->has_commit = true;
    if (database->output.directory >= 0)
        TRY(move_to_disk(database));
    else if (is_removed(database))
        note_removal(database);
    return run(database, &database->begin, "BEGIN");
}

static int write_whole(struct database *database)
{
    if (!database->output.stream)
        TRY(database->error =
                outfile_open(&database->output, database->path, RECORDING_MODE, database->owner, database->group));
    return database->error = outfile_finish_durably(&database->output, write_image(database, false));
}

/* After a failure the side files may stay, and readers use them. */
static int finish_on_disk(struct database *database, bool syncs)
{
    struct stat own, named;
    char name[PATH_MAX];
    bool is_named = lstat(database->path, &named) == 0;
    bool is_in_place = is_named && fstat(database->file, &own) == 0 && same_file(&own, &named);

    /* SQLite removes the side files by name, and the name may be another recording's by now. */
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->db, 0);
    bool is_one_file = !is_removed(database) &&
                       sqlite3_exec(database->db, "PRAGMA journal_mode=MEMORY", NULL, NULL, NULL) == SQLITE_OK;
    TRY(database->error);

    if (is_one_file && !is_in_place)
        log_warn("%s was moved while it was being written, and is whole in its new place", database->path);
    if (is_one_file && syncs)
        return database_fail(database, fsync(database->file) ? -errno : outfile_sync_directory(database->directory));
    if (is_one_file)
        return 0;
    if (is_named && !is_in_place) {
        database->was_removed = true;
        return fail_because(database, -EEXIST, "another file has taken its name\n  Give each recording its own.");
    }
    TRY(write_whole(database));
    remove_side_file(database, "-wal", name);
    remove_side_file(database, "-shm", name);
    return database_fail(database, outfile_sync_directory(database->directory));
}

int database_finish(struct database *database, bool syncs)
{
    if (database->is_finished)
        return database->error;
    database->is_finished = true;
    drop_statements(database);
    if (database->db && !sqlite3_get_autocommit(database->db))
        sqlite3_exec(database->db, "ROLLBACK", NULL, NULL, NULL);
    if (database->has_commit && !database->error)
        execute(database, "UPDATE recording SET is_complete = 1");

    if (database->db && database->file >= 0)
        finish_on_disk(database, syncs);
    else if (database->path && database->has_commit && !database->error)
        write_whole(database);
    outfile_finish(&database->output, -ECANCELED);
    return database->error;
}

int database_close(struct database *database, sqlite3 **keep)
{
    database_finish(database, true);
    /* Within a transaction SQLite looks for no file by its name, which is void once the directory is closed. */
    if (keep && database->has_commit &&
        (database->file < 0 ||
         sqlite3_exec(database->db, "BEGIN; PRAGMA schema_version", NULL, NULL, NULL) == SQLITE_OK))
        *keep = database->db;
    else
        sqlite3_close(database->db);
    if (database->file >= 0)
        close(database->file);
    if (database->directory >= 0)
        close(database->directory);
    free(database->path);
    return database->error;
}
