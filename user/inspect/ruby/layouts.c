#include "inspect/ruby/layouts.h"

#define MOST_ADDED 6

static const struct layout_row rows[] = {
#include "inspect/ruby/layouts.inc"
};

#define PROFILE .info = -100, .minor = -56, .major = -48, .compactions = -40

/*
 * The collector's structures are in no header, so these are not generated, but read off rb_objspace in gc.c. Where the
 * code of a build gives `flags` and `count`, that wins. 3.0's `count` is never taken from here.
 */
static const struct {
    unsigned major, minor;
    struct ruby_gc_layout layout;
} gc_rows[] = {
    {2, 7, {16, 424, .info = -92, .minor = -48, .major = -40, .compactions = -32, .allocated = 24, .pools = 1}},
    {3, 0, {16, 0, PROFILE, .allocated = 24, .pools = 1}},
    {3, 1, {16, 440, PROFILE, .mark_time = 32, .allocated = 24, .pools = 1}},
    {3, 2, {16, 1280, PROFILE, .mark_time = 16, .allocated = 24, .pools = 5}},
    {3, 3, {16, 1392, PROFILE, .mark_time = 8, .sweep_time = 32, .allocated = 80, .pool_stride = 224, .pools = 5}},
    {3, 4, {20, 1008, PROFILE, .mark_time = 8, .sweep_time = 32, .allocated = 72, .pool_stride = 144, .pools = 5}},
    {4, 0, {28, 1048, PROFILE, .mark_time = 8, .sweep_time = 32, .allocated = 80, .pool_stride = 152, .pools = 5}},
};

/* By 100 * major + minor, from which each holds. */
static const struct {
    unsigned since;
    struct ruby_heap_layout layout;
} heap_rows[] = {
    {0, {0}},
    {301, {16384, 32, 40, 120, 56, 0x4000, 0x20000, .malloc_count = 8, .sweep_word = 648}},
    {302, {65536, 32, 40, 272, 208, 0x4000, 0x1000000, .malloc_count = 8}},
    {304, {65536, 40, 48, 280, 208, 0x1000, 0x1000000, .malloc_count = 8}},
    {400, {65536, 40, 48, 280, 208, 0x1000, 0x1000000, .malloc_count = 0}},
};

static struct layout_row added[MOST_ADDED];
static size_t added_count;

bool ruby_layout_add(const struct layout_row *row)
{
    if (added_count == MOST_ADDED)
        return false;
    added[added_count++] = *row;
    return true;
}

bool ruby_layout_was_added(const struct ruby_layout *layout)
{
    for (size_t i = 0; i < added_count; i++) {
        if (layout == &added[i].layout)
            return true;
    }
    return false;
}

/* Lower is likelier: the right platform, then the nearest release at or before this one. */
static unsigned distance(const struct layout_row *row, struct ruby_version version, enum ruby_platform platform)
{
    unsigned patches = row->version.patch <= version.patch ? version.patch - row->version.patch
                                                           : 1000 + row->version.patch - version.patch;
    return patches + (row->platform == platform ? 0 : 100000);
}

size_t ruby_layout_candidates(struct ruby_version version, enum ruby_platform platform,
                              const struct ruby_layout *candidates[RUBY_MAX_CANDIDATES])
{
    unsigned distances[RUBY_MAX_CANDIDATES];
    size_t count = 0;

    for (size_t i = 0; i < added_count + ARRAY_SIZE(rows) && count < RUBY_MAX_CANDIDATES; i++) {
        const struct layout_row *row = i < added_count ? &added[i] : &rows[i - added_count];
        if (row->version.major != version.major || row->version.minor != version.minor)
            continue;
        size_t at = count++;
        for (; at > 0 && distances[at - 1] > distance(row, version, platform); at--) {
            distances[at] = distances[at - 1];
            candidates[at] = candidates[at - 1];
        }
        distances[at] = distance(row, version, platform);
        candidates[at] = &row->layout;
    }
    return count;
}

const struct ruby_gc_layout *ruby_gc_layout_of(struct ruby_version version)
{
    for (size_t i = 0; i < ARRAY_SIZE(gc_rows); i++) {
        if (gc_rows[i].major == version.major && gc_rows[i].minor == version.minor)
            return &gc_rows[i].layout;
    }
    return NULL;
}

struct ruby_heap_layout ruby_heap_layout_of(struct ruby_version version)
{
    size_t row = ARRAY_SIZE(heap_rows) - 1;
    while (heap_rows[row].since > 100 * version.major + version.minor)
        row--;
    return heap_rows[row].layout;
}

void ruby_layout_range(struct ruby_version *oldest, struct ruby_version *newest)
{
    *oldest = rows[0].version;
    *newest = rows[ARRAY_SIZE(rows) - 1].version;
}
