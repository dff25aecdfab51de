#include "report/history/rollup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/system/outfile.h"
#include "base/text/gzip.h"
#include "report/history/save.h"
#include "report/history/shelf.h"
#include "store/archive/catalog.h"

#define MOST_ROWS 2500000 /* which take some 150 MB */
#define LONGEST_WINDOW (3600 * NS_PER_S)

static int write_compressed(const struct profile *profile, FILE *out)
{
    struct strbuf image = {0}, packed = {0};
    int error = format_write_memory(&recording_format, profile, &(struct write_options){0}, &image)
                    ?: gzip_bytes(image.data, image.length, &packed);
    if (error == 0)
        fwrite(packed.data, 1, packed.length, out);
    strbuf_release(&image);
    strbuf_release(&packed);
    return error;
}

static int write_file(const struct roller *roller, int directory, const struct catalog_entry *entry,
                      const struct profile *profile)
{
    char path[PATH_MAX + CATALOG_NAME_SIZE];
    struct outfile file;

    if (mkdirat(directory, CATALOG_ROLLUPS, 0700) == 0 &&
        fchownat(directory, CATALOG_ROLLUPS, roller->owner, roller->group, AT_SYMLINK_NOFOLLOW) != 0)
        log_warn("cannot give %s/" CATALOG_ROLLUPS " to user %d: %m", roller->directory, (int)roller->owner);
    outfile_sync_directory(directory);
    snprintf(path, sizeof(path), "%s/%s", roller->directory, catalog_name_of(entry).text);
    TRY(outfile_open(&file, path, 0600, roller->owner, roller->group));
    return outfile_finish_durably(&file, write_compressed(profile, file.stream));
}

/* Loads the entries from `first` up to `end`. Gives no profile if none can be read. */
static int load(struct shelf *shelf, const char *folder, const struct catalog *catalog, size_t first, size_t end,
                const struct catalog_level *level, struct profile **out)
{
    struct load_plan plan = {INT64_MAX, level->grain,         0, level->slot, level->level_step,
                             MOST_ROWS, .merges_places = true};
    int64_t last = 0;

    shelf_truncate(shelf, 0);
    for (size_t i = first; i < end;) {
        int is_added = shelf_add(shelf, folder, catalog_name_of(&catalog->items[i]).text);
        TRY(is_added);
        i = is_added ? catalog_skip(catalog, i) : i + 1;
    }
    vec_each(volume, &shelf->volumes) {
        plan.unix_start = MIN(plan.unix_start, volume->start);
        last = MAX(last, volume->end);
    }
    plan.end = last - plan.unix_start;
    return !shelf->volumes.count                           ? 0
           : plan.end > level->period + 2 * LONGEST_WINDOW ? -E2BIG
                                                           : shelf_load(shelf, NULL, &plan, out);
}

static int roll(struct roller *roller, int directory, const struct catalog *catalog, size_t first, size_t end,
                int level)
{
    struct catalog_entry entry = {catalog->items[first].first, .level = level};
    uint64_t key = (uint64_t)(entry.first / catalog_levels[level].period) * CATALOG_LEVELS + level;
    if (map_find(&roller->refused, key))
        return 0;
    for (size_t i = first; i < end; i++) {
        if (catalog->items[i].level >= level)
            return 0;
        entry.last = MAX(entry.last, catalog->items[i].last);
    }

    struct shelf shelf = {.stop = &roller->stop};
    struct profile *profile = NULL;
    int result;
    while ((result = load(&shelf, roller->directory, catalog, first, end, &catalog_levels[level], &profile)) == -EAGAIN)
        continue;
    shelf_release(&shelf);
    if (result == -E2BIG)
        log_info("%s would take too much memory, so its parts stay as they are", catalog_name_of(&entry).text);
    if (result == -E2BIG || (result == 0 && !profile))
        return map_insert(&roller->refused, key) ? 0 : -ENOMEM;
    result = result ?: write_file(roller, directory, &entry, profile);
    profile_free(profile);
    return result;
}

static int roll_level(struct roller *roller, int directory, const struct catalog *catalog, int level, int64_t oldest,
                      int64_t until)
{
    int64_t period = catalog_levels[level].period;
    for (size_t first = 0, end; first < catalog->count; first = end) {
        int64_t start = catalog->items[first].first, period_end = start - start % period + period;
        for (end = catalog_skip(catalog, first); end < catalog->count && catalog->items[end].first < period_end;)
            end = catalog_skip(catalog, end);
        if (start > oldest && period_end <= until)
            TRY(roll(roller, directory, catalog, first, end, level));
    }
    return 0;
}

int roller_run(struct roller *roller, int64_t oldest, int64_t until)
{
    struct catalog catalog = {0};
    int directory = outfile_open_directory(roller->directory), error = MIN(directory, 0);

    for (int level = 1; error == 0 && level < CATALOG_LEVELS; level++)
        error =
            catalog_read(&catalog, directory, false) ?: roll_level(roller, directory, &catalog, level, oldest, until);
    vec_release(&catalog);
    if (directory >= 0)
        close(directory);
    return error;
}

void roller_release(struct roller *roller)
{
    map_release(&roller->refused);
}
