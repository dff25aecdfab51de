#include "store/archive/archive.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers/vec.h"
#include "base/log.h"
#include "base/system/outfile.h"
#include "base/system/same_file.h"
#include "base/text/search.h"
#include "store/archive/catalog.h"

#define REMOVED (-1) /* as an entry's bytes */
#define LEAST_ROOM (INT64_C(1) << 20)
/* Others may add and remove files, but a look at each of ten thousand costs more than a window's sampling. */
#define SCAN_PERIOD (3600 * NS_PER_S)

struct archive {
    const char *path;
    int directory; /* -1 while it cannot be had */
    int error;     /* why not, as the user was last told */
    uid_t owner;
    gid_t group;
    struct retention keep;
    struct catalog entries;
    int64_t bytes[CATALOG_LEVELS], last_bytes; /* of each level; of the last window */
    int64_t next_scan, last_named_ms;
};

static void count_bytes(struct archive *archive)
{
    memset(archive->bytes, 0, sizeof(archive->bytes));
    vec_each(entry, &archive->entries) {
        archive->bytes[entry->level] += entry->bytes;
        archive->last_bytes = entry->level ? archive->last_bytes : entry->bytes;
    }
}

static int64_t all_bytes(const struct archive *archive)
{
    int64_t sum = 0;
    for (int level = 0; level < CATALOG_LEVELS; level++)
        sum += archive->bytes[level];
    return sum;
}

static void scan(struct archive *archive)
{
    if (catalog_read(&archive->entries, archive->directory, true) == 0)
        archive->next_scan = clock_now() + SCAN_PERIOD;
    else
        archive->entries.count = 0; /* by half a list, the wrong files would go */
    count_bytes(archive);
}

/* Gives a descriptor of `path`, having made what was missing of it. */
// NOLINTNEXTLINE(misc-no-recursion): once for each missing directory
static int make_directory(const char *path, uid_t owner, gid_t group)
{
    int directory = outfile_open_directory(path);
    char *above = strdupa(path), *name = strdupa(path);

    above = dirname(above);
    name = basename(name);
    if (directory != -ENOENT || strcmp(above, path) == 0)
        return directory;

    int parent = make_directory(above, owner, group);
    if (parent < 0)
        return parent;
    if (mkdirat(parent, name, 0700) != 0 ||
        (directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        directory = -errno;
    else if (fchownat(directory, "", owner, group, AT_EMPTY_PATH) != 0)
        log_warn("cannot give %s to user %d: %m", path, (int)owner);
    outfile_sync_directory(parent);
    close(parent);
    return directory;
}

static void let_go(struct archive *archive)
{
    if (archive->directory >= 0)
        close(archive->directory);
    archive->directory = -1;
    archive->entries.count = 0;
    count_bytes(archive);
}

static void complain(const char *path, int error)
{
    if (error == -EBUSY)
        log_error("another agent keeps its recordings in %s\n  Stop it, or give this one another --dir.", path);
    else
        log_error("cannot keep recordings in %s: %s\n  Give --dir the real path of a directory that can be written.",
                  path, error == -ELOOP ? "another user's symbolic link leads there" : strerror(-error));
}

static int open_and_lock(struct archive *archive)
{
    int handle = strlen(archive->path) < PATH_MAX ? make_directory(archive->path, archive->owner, archive->group)
                                                  : -ENAMETOOLONG;
    int error = MIN(handle, 0);

    if (handle >= 0) {
        archive->directory = openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (archive->directory < 0 || faccessat(archive->directory, ".", W_OK, AT_EACCESS) != 0)
            error = -errno;
        else if (flock(archive->directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            error = -EBUSY;
        close(handle);
    }
    if (error && error != archive->error)
        complain(archive->path, error);
    if (error)
        let_go(archive);
    return archive->error = error;
}

int archive_open(const char *path, struct retention keep, uid_t owner, gid_t group, struct archive **out)
{
    struct archive *archive = malloc(sizeof(*archive));
    if (!archive)
        return -ENOMEM;
    *archive = (struct archive){.path = path, .directory = -1, .keep = keep, .owner = owner, .group = group};

    int result = open_and_lock(archive);
    if (result < 0) {
        archive_free(archive);
        return result;
    }
    archive_prune(archive);
    *out = archive;
    return 0;
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    let_go(archive);
    vec_release(&archive->entries);
    free(archive);
}

int archive_restore(struct archive *archive)
{
    struct stat held, named;

    if (fstat(archive->directory, &held) == 0 && stat(archive->path, &named) == 0 && same_file(&held, &named))
        return 0;
    let_go(archive);
    TRY(open_and_lock(archive));
    log_warn("%s was removed or replaced; recordings are kept in the new one", archive->path);
    scan(archive);
    return 1;
}

bool archive_has_room(const struct archive *archive)
{
    struct statvfs disk;

    /* Some file systems give no size at all. */
    if (fstatvfs(archive->directory, &disk) != 0 || disk.f_blocks == 0)
        return true;
    return (double)disk.f_bavail * (double)disk.f_frsize >= (double)(LEAST_ROOM + 2 * archive->last_bytes);
}

char *archive_next_path(struct archive *archive)
{
    int64_t milliseconds = clock_read(CLOCK_REALTIME) / NS_PER_MS;
    char *path;

    milliseconds += milliseconds == archive->last_named_ms;
    archive->last_named_ms = milliseconds;
    struct catalog_name name = catalog_name_of(&(struct catalog_entry){.first = milliseconds * NS_PER_MS});
    return asprintf(&path, "%s/%s", archive->path, name.text) < 0 ? NULL : path;
}

void archive_keep(struct archive *archive, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    struct catalog_entry entry;
    struct stat status;

    if (!catalog_parse(name, &entry) || fstatat(archive->directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    entry.bytes = archive->last_bytes = status.st_size;
    entry.modified = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;

    /* A scan may have come upon it while it was being written. */
    if (archive->entries.count > 0 && vec_last(&archive->entries)->first >= entry.first)
        scan(archive);
    else if (vec_push(&archive->entries, entry) == 0)
        archive->bytes[0] += entry.bytes;
}

void archive_refresh(struct archive *archive)
{
    archive->next_scan = 0;
}

/* An agent that was killed leaves SQLite's log beside its last recording. */
static void remove_recording(const struct archive *archive, const char *name)
{
    static const char *const endings[] = {"-wal", "-shm", ""};
    const char *base = after(name, CATALOG_ROLLUPS "/");
    int folder =
        openat(archive->directory, base ? CATALOG_ROLLUPS : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    for (size_t i = 0; folder >= 0 && i < ARRAY_SIZE(endings); i++) {
        char file[CATALOG_NAME_SIZE + 4];
        snprintf(file, sizeof(file), "%s%s", base ?: name, endings[i]);
        if (unlinkat(folder, file, 0) != 0 && errno != ENOENT)
            log_warn("cannot remove %s/%s%s: %m", archive->path, name, endings[i]);
    }
    if (folder >= 0)
        close(folder);
}

void archive_discard(struct archive *archive, const char *path)
{
    if (archive->directory >= 0)
        remove_recording(archive, strrchr(path, '/') + 1);
}

/* It stays in the list until the end of the pruning. */
static void remove_entry(struct archive *archive, struct catalog_entry *entry)
{
    if (entry->bytes == REMOVED)
        return;
    remove_recording(archive, catalog_name_of(entry).text);
    archive->bytes[entry->level] -= entry->bytes;
    entry->bytes = REMOVED;
}

/* A rollup has the age of its first window, so that nothing stays for longer than was asked. */
static void prune_by_age(struct archive *archive)
{
    int64_t oldest = clock_read(CLOCK_REALTIME) - archive->keep.age;
    vec_each(entry, &archive->entries) {
        if (!entry->level && entry->modified >= oldest)
            break;
        if (!entry->level || entry->first < oldest)
            remove_entry(archive, entry);
    }
}

/* Removes the oldest files of a level that are past its share and whose sums a rollup has. */
static void prune_covered(struct archive *archive, int level)
{
    const struct catalog_entry *cover = NULL;
    vec_each(entry, &archive->entries) {
        if (all_bytes(archive) <= archive->keep.bytes || archive->bytes[level] <= archive->keep.bytes / CATALOG_LEVELS)
            return;
        if (entry->bytes == REMOVED || entry->level < level)
            continue;
        if (entry->level > level)
            cover = !cover || entry->last > cover->last ? entry : cover;
        else if (cover && entry->last <= cover->last)
            remove_entry(archive, entry);
    }
}

static void prune_by_size(struct archive *archive)
{
    struct catalog *entries = &archive->entries;
    for (int level = 0; level < CATALOG_LEVELS - 1; level++)
        prune_covered(archive, level);
    for (size_t i = 0, end; i < entries->count && all_bytes(archive) > archive->keep.bytes; i = end) {
        end = catalog_skip(entries, i);
        for (size_t covered = i; covered < MIN(end, entries->count - 1); covered++)
            remove_entry(archive, &entries->items[covered]);
    }
}

void archive_prune(struct archive *archive)
{
    if (clock_now() >= archive->next_scan)
        scan(archive);
    if (archive->keep.age)
        prune_by_age(archive);
    if (archive->keep.bytes)
        prune_by_size(archive);
    vec_keep(&archive->entries, row->bytes != REMOVED);
}

struct archive_stats archive_get_stats(const struct archive *archive)
{
    return (struct archive_stats){archive->entries.count, all_bytes(archive)};
}
