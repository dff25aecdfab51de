#include "store/archive/catalog.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text/search.h"
#include "store/event/history.h"

#define MINUTE (60 * NS_PER_S)
#define LAST_YEAR 2100

const struct catalog_level catalog_levels[CATALOG_LEVELS] = {
    {0},
    {"10m", 10 * MINUTE, MINUTE, 10 * NS_PER_S, MINUTE},
    {"2h", 120 * MINUTE, 10 * MINUTE, MINUTE, 2 * MINUTE},
    {"1d", 1440 * MINUTE, GRAIN_WHOLE, MINUTE, 10 * MINUTE},
};

struct stamp {
    char text[sizeof("20260131T235950.000Z")];
};

static struct stamp stamp_of(int64_t time)
{
    struct stamp stamp;
    struct tm parts;
    size_t length =
        strftime(stamp.text, sizeof(stamp.text), "%Y%m%dT%H%M%S", gmtime_r(&(time_t){time / NS_PER_S}, &parts));
    snprintf(stamp.text + length, sizeof(stamp.text) - length, ".%03uZ", (unsigned)(time / NS_PER_MS % 1000));
    return stamp;
}

struct catalog_name catalog_name_of(const struct catalog_entry *entry)
{
    struct catalog_name name;
    if (entry->level)
        snprintf(name.text, sizeof(name.text), CATALOG_ROLLUPS "/pf2-%s-%s.%.3s.pf2.gz", stamp_of(entry->first).text,
                 stamp_of(entry->last).text, catalog_levels[entry->level].name);
    else
        snprintf(name.text, sizeof(name.text), "pf2-%s.pf2", stamp_of(entry->first).text);
    return name;
}

/* Gives what follows its Z, or NULL. */
static const char *read_stamp(const char *text, int64_t *time)
{
    struct tm parts = {0};
    text = strptime(text, "%Y%m%dT%H%M%S.", &parts);
    if (!text || strspn(text, "0123456789") != 3 || text[3] != 'Z' || parts.tm_year < 70 ||
        parts.tm_year > LAST_YEAR - 1900)
        return NULL;
    *time = timegm(&parts) * NS_PER_S + strtol(text, NULL, 10) * NS_PER_MS;
    return text + 4;
}

bool catalog_parse(const char *name, struct catalog_entry *entry)
{
    *entry = (struct catalog_entry){0};
    const char *rest = after(name, "pf2-");
    if (!rest || !(rest = read_stamp(rest, &entry->first)))
        return false;
    entry->last = entry->first;
    if (*rest == '-' && (!read_stamp(rest + 1, &entry->last) || entry->last < entry->first))
        return false;
    for (; entry->level < CATALOG_LEVELS; entry->level++) {
        if (strcmp(catalog_name_of(entry).text, name) == 0)
            return true;
    }
    return false;
}

static int read_folder(struct catalog *catalog, int directory, const char *folder, bool wants_sizes)
{
    int fd = openat(directory, *folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    int error = listing ? 0 : -errno;

    for (const struct dirent *file; error == 0 && listing && (file = readdir(listing));) {
        char name[sizeof(file->d_name) + sizeof(CATALOG_ROLLUPS)];
        struct catalog_entry entry;
        struct stat status = {.st_mode = S_IFREG};

        snprintf(name, sizeof(name), "%s%s%s", folder, *folder ? "/" : "", file->d_name);
        if (!catalog_parse(name, &entry) ||
            (wants_sizes && fstatat(fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) || !S_ISREG(status.st_mode))
            continue;
        entry.bytes = status.st_size;
        entry.modified = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
        error = vec_push(catalog, entry);
    }
    if (listing)
        closedir(listing);
    else if (fd >= 0)
        close(fd);
    return error;
}

static int compare_entries(const void *left, const void *right)
{
    const struct catalog_entry *a = left, *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(b->level, a->level);
}

void catalog_sort(struct catalog *catalog)
{
    vec_sort(catalog, compare_entries);
}

/* Windows go only once a rollup covers them, so they are listed first. */
int catalog_read(struct catalog *catalog, int directory, bool wants_sizes)
{
    catalog->count = 0;
    TRY(read_folder(catalog, directory, "", wants_sizes));
    int error = read_folder(catalog, directory, CATALOG_ROLLUPS, wants_sizes);
    catalog_sort(catalog);
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP ? 0 : error;
}

size_t catalog_skip(const struct catalog *catalog, size_t index)
{
    const struct catalog_entry *entry = &catalog->items[index];
    while (++index < catalog->count && catalog->items[index].level < entry->level &&
           catalog->items[index].first <= entry->last)
        continue;
    return index;
}

bool catalog_can_refine(const struct catalog *catalog, size_t index)
{
    return index + 1 < catalog->count && catalog->items[index + 1].first == catalog->items[index].first &&
           catalog->items[index + 1].level < catalog->items[index].level;
}
