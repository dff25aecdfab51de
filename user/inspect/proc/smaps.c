#include "inspect/proc/smaps.h"

#include <stdio.h>
#include <string.h>

#include "base/common.h"
#include "base/text/search.h"
#include "inspect/proc/maps.h"
#include "inspect/proc/process.h"

#define MOST_TEXT ((size_t)512 << 20)

/* A file's variables follow its code. Those that start as 0 go on in the anonymous mapping after them. */
static bool is_data(const struct region *region, const struct region *last, const char *last_code)
{
    if (!region->is_writable || region->is_executable)
        return false;
    return region->is_file ? strcmp(region->name, last_code) == 0
                           : !*region->name && last && last->is_data && last->is_file && last->end == region->start;
}

static int add_region(struct region_vec *regions, const char *line, size_t length, char *last_code)
{
    struct mapping_vec maps = {0};
    int result = maps_parse(line, length, &maps);
    vec_each(mapping, &maps) {
        struct region region = {mapping->start,    mapping->end,      .is_file = mapping->inode,
                                mapping->readable, mapping->writable, mapping->executable};
        snprintf(region.name, sizeof(region.name), "%s", mapping_is_anonymous(mapping) ? "" : basename(mapping->path));
        while (regions->count && vec_last(regions)->end > region.start) /* it changed while the file was read */
            regions->count--;
        region.is_data = is_data(&region, regions->count ? vec_last(regions) : NULL, last_code);
        if (region.is_file && region.is_executable)
            memcpy(last_code, region.name, sizeof(region.name));
        result = result ?: vec_push(regions, region);
    }
    maps_release(&maps);
    return result;
}

static void add_size(struct region *region, const char *line)
{
    int64_t *size = starts_with(line, "Rss:")                                                    ? &region->rss
                    : starts_with(line, "Pss:")                                                  ? &region->pss
                    : starts_with(line, "Swap:")                                                 ? &region->swap
                    : starts_with(line, "Private_Clean:") || starts_with(line, "Private_Dirty:") ? &region->private
                                                                                                 : NULL;
    if (size)
        *size += (int64_t)MIN(strtoull(strchr(line, ':') + 1, NULL, 10), UINT32_MAX) * 1024;
}

int smaps_parse(const char *text, struct region_vec *regions)
{
    char last_code[sizeof(regions->items->name)] = "";
    for (size_t length; *text; text += length + !!text[length]) {
        length = strcspn(text, "\n");
        if (*text < 'A' || *text > 'Z')
            TRY(add_region(regions, text, length, last_code));
        else if (regions->count)
            add_size(vec_last(regions), text);
    }
    return 0;
}

int smaps_read(pid_t pid, struct region_vec *regions)
{
    struct strbuf text = {0};
    int result = process_read_locked_file(pid, "smaps", MOST_TEXT, &text);
    if (result == 0)
        result = text.length == MOST_TEXT ? -E2BIG : text.length ? smaps_parse(text.data, regions) : -ESRCH;
    strbuf_release(&text);
    return result;
}
