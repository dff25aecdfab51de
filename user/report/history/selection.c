#include "report/history/selection.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "report/history/shelf.h"
#include "store/archive/catalog.h"

#define MINUTE (60 * NS_PER_S)
#define SHORT_RANGE (30 * MINUTE) /* keeps its timeline */
#define MANY_FILES 100            /* so do fewer than these */
#define NAME_SLACK (5 * NS_PER_S) /* a window is named before the last one ends */
#define NEGLIGIBLE_PART 50        /* a range that takes under one in so many of a grain leaves it out */
#define MOST_SLOTS 12000
#define FINE_SLOTS 2200
#define LEVEL_STEPS 300

struct folder {
    const char *path;
    struct catalog catalog;
};

/* Times are nanoseconds since 1970. */
struct search {
    const struct selection *selection;
    struct shelf shelf;
    VEC(struct folder) folders;
    int64_t start, end; /* of all recordings */
    int64_t from, to;
};

static int is_recording(const struct dirent *file)
{
    struct catalog_entry entry;
    return file->d_name[0] != '.' && parse_has_ending(file->d_name, ".pf2") && !catalog_parse(file->d_name, &entry);
}

/* Those that the agent did not name must be opened to learn their times. */
static int add_folder(struct search *search, const char *path)
{
    struct dirent **others = NULL;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        count = directory < 0 ? -1 : scandir(path, &others, is_recording, alphasort);
    int error = count < 0 ? -errno : vec_push(&search->folders, (struct folder){.path = path}) ?: catalog_read(&vec_last(&search->folders)->catalog, directory, false);

    for (int i = 0; i < count; i++) {
        error = MIN(error ?: shelf_add(&search->shelf, path, others[i]->d_name), 0);
        free(others[i]);
    }
    free((void *)others);
    if (directory >= 0)
        close(directory);
    if (error < 0)
        log_error("cannot read %s: %s%s", path, strerror(-error),
                  error == -EACCES ? "\n  Recordings are private to the user who made them: read them as that user."
                                   : "");
    return error;
}

static int add_entry(struct search *search, const struct folder *folder, size_t index)
{
    return shelf_add(&search->shelf, folder->path, catalog_name_of(&folder->catalog.items[index]).text);
}

static int find_extent(struct search *search)
{
    size_t count = search->shelf.volumes.count;
    vec_each(folder, &search->folders) {
        int has_first = 0, has_last = 0;
        for (size_t i = 0; !has_first && i < folder->catalog.count; i++)
            TRY(has_first = add_entry(search, folder, i));
        for (size_t i = folder->catalog.count; !has_last && i > 0; i--)
            TRY(has_last = add_entry(search, folder, i - 1));
    }
    search->start = INT64_MAX;
    search->end = 0;
    vec_each(volume, &search->shelf.volumes) {
        search->start = MIN(search->start, volume->start);
        search->end = MAX(search->end, volume->end);
    }
    shelf_truncate(&search->shelf, count);
    if (search->start != INT64_MAX)
        return 0;
    if (search->shelf.first_error)
        return shelf_complain(&search->shelf);
    log_error("%s has no recording\n  Give the --dir of an agent that has seen a Ruby, or a .pf2 file.",
              search->selection->paths[0]);
    return -ENODATA;
}

/* A time of day is the last such one that the recordings reach, or else the first after they begin. */
static int64_t place(const struct search *search, const struct moment *moment, int64_t otherwise)
{
    if (moment->kind != MOMENT_DAILY)
        return moment->kind == MOMENT_NONE ? otherwise
                                           : moment->time + (moment->kind == MOMENT_OFFSET ? search->start : 0);
    int64_t before = calendar_on_day(moment, search->end, 0), after = calendar_on_day(moment, search->end, 1);
    return before >= search->start || search->start - before <= after - search->end ? before : after;
}

static int find_range(struct search *search)
{
    const struct time_range *range = &search->selection->range;
    search->from = place(search, &range->from, search->start);
    search->to = range->to.kind == MOMENT_DAILY && range->from.kind ? calendar_on_day(&range->to, search->from, 1)
                                                                    : place(search, &range->to, INT64_MAX);
    if (range->last)
        search->from = MIN(search->to, search->end) - range->last;
    if (search->to > search->from || (!range->from.kind && range->to.kind != MOMENT_OFFSET))
        return 0;
    log_error("--to must be later than --from");
    return -EDOM;
}

static int choose_from(struct search *search, const struct folder *folder)
{
    const struct catalog *catalog = &folder->catalog;
    int64_t length = MIN(search->to, search->end) - MAX(search->from, search->start);

    for (size_t i = 0, next; i < catalog->count && catalog->items[i].first < search->to; i = next) {
        next = catalog_skip(catalog, i);
        int64_t end = next < catalog->count ? catalog->items[next].first : search->end;
        if (end + NAME_SLACK <= search->from)
            continue;
        bool is_within =
            (search->from <= search->start || catalog->items[i].first >= search->from) && end <= search->to;
        bool is_too_coarse =
            length <= SHORT_RANGE || length < catalog_levels[catalog->items[i].level].period || !is_within;
        int is_added = catalog_can_refine(catalog, i) && is_too_coarse ? 0 : add_entry(search, folder, i);
        TRY(is_added);
        next = is_added ? next : i + 1;
    }
    return 0;
}

/* Sums cannot be cut within a grain, so a bound moves outwards to that grain's edge. */
static void fit_range(struct search *search, const struct volume *volume)
{
    int64_t grain = volume->grain, *bounds[] = {&search->from, &search->to};
    for (int is_end = 0; grain && is_end <= 1; is_end++) {
        int64_t time = *bounds[is_end];
        if (time <= volume->start || time >= volume->end)
            continue;
        int64_t low = grain >= GRAIN_WHOLE ? volume->start : MAX(time - time % grain, volume->start);
        int64_t high = grain >= GRAIN_WHOLE ? volume->end : MIN(time - time % grain + grain, volume->end);
        bool is_negligible = (is_end ? time - low : high - time) < (high - low) / NEGLIGIBLE_PART &&
                             (is_end ? low > search->from : high < search->to);
        *bounds[is_end] = is_end == is_negligible || time == low ? low : high;
    }
}

/* Times within a few files only filter them, and may leave nothing. */
static bool is_by_offsets(const struct search *search)
{
    const struct time_range *range = &search->selection->range;
    return range->from.kind <= MOMENT_OFFSET && range->to.kind <= MOMENT_OFFSET && !range->last &&
           !search->folders.count;
}

static int drop_outsiders(struct search *search)
{
    struct shelf *shelf = &search->shelf;
    vec_each(volume, &shelf->volumes)
        fit_range(search, volume);
    if (is_by_offsets(search))
        return 0;
    vec_keep(&shelf->volumes, (row->start < search->to && (row->end > search->from || row->start >= search->from)) ||
                                  (free(row->path), false));
    if (shelf->volumes.count)
        return 0;

    struct strbuf extent = {0};
    calendar_range(&extent, search->start, search->end);
    log_error("nothing was recorded in that range\n  The recordings reach from %s.", strbuf_text(&extent));
    strbuf_release(&extent);
    return -ENODATA;
}

static int load_shelf(struct search *search, struct profile **out)
{
    const struct selection *selection = search->selection;
    struct profile_filter filter = selection->filter;
    int64_t start = INT64_MAX, end = 0, grain = 0;
    size_t bytes = 0;

    vec_each(volume, &search->shelf.volumes) {
        start = MIN(start, volume->start);
        end = MAX(end, volume->end);
        grain = MAX(grain, volume->grain);
        bytes += volume->bytes;
    }
    struct load_plan plan = {.unix_start = start,
                             .is_trend_only = selection->most_bytes && bytes > selection->most_bytes};
    filter.from = MAX(search->from, plan.unix_start) - plan.unix_start;
    filter.to = search->to < end ? search->to - plan.unix_start : 0;
    plan.end = filter.to ?: end - plan.unix_start;

    int64_t length = plan.end - filter.from;
    plan.slot = grain <= MINUTE && length / FINE_SLOTS <= 10 * NS_PER_S ? 10 * NS_PER_S
                                                                        : (length / MOST_SLOTS / MINUTE + 1) * MINUTE;
    if (grain || plan.is_trend_only || (length > SHORT_RANGE && search->shelf.volumes.count > MANY_FILES)) {
        plan.grain = GRAIN_WHOLE;
        plan.level_step = MAX(plan.slot, length / LEVEL_STEPS);
        plan.merges_places = true;
    }
    return shelf_load(&search->shelf, &filter, &plan, out);
}

static int attempt(struct search *search, struct profile **out)
{
    for (size_t i = 0; i < search->selection->path_count; i++) {
        const char *path = search->selection->paths[i];
        struct stat status;
        TRY(stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? add_folder(search, path)
                                                                : shelf_add(&search->shelf, NULL, path));
    }
    TRY(find_extent(search));
    TRY(find_range(search));
    vec_each(folder, &search->folders)
        TRY(choose_from(search, folder));
    return drop_outsiders(search) ?: load_shelf(search, out);
}

int selection_load(const struct selection *selection, struct profile **out)
{
    struct search search = {.selection = selection};
    int result;
    do {
        result = attempt(&search, out);
        shelf_truncate(&search.shelf, 0);
        vec_each(folder, &search.folders)
            vec_release(&folder->catalog);
        vec_release(&search.folders);
    } while (result == -EAGAIN);
    shelf_release(&search.shelf);
    return result;
}

struct time_range range_before(const struct profile *profile)
{
    return (struct time_range){.to = {MOMENT_CLOCK, .time = profile->unix_start + profile->start},
                               profile->end - profile->start};
}
