/* The text of /proc/PID/maps, smaps, stat, cgroup and mountinfo, in which a target chooses names. */
#include <stdio.h>

#include "input.h"
#include "inspect/proc/cgroup.h"
#include "inspect/proc/container.h"
#include "inspect/proc/maps.h"
#include "inspect/proc/process.h"
#include "inspect/proc/smaps.h"

static void as_maps(const char *text, size_t size)
{
    struct mapping_vec maps = {0};
    uint64_t end = 0;

    maps_parse(text, size, &maps);
    vec_each(mapping, &maps) {
        REQUIRE(end <= mapping->start && mapping->start < mapping->end && !strchr(mapping->path, '\n'));
        REQUIRE(maps_find(&maps, mapping->start) == mapping && maps_find(&maps, mapping->end) != mapping);
        end = mapping->end;
    }
    maps_release(&maps);
}

static void as_smaps(const char *text)
{
    struct region_vec regions = {0};
    uint64_t end = 0;

    smaps_parse(text, &regions);
    vec_each(region, &regions) {
        REQUIRE(end <= region->start && region->start < region->end && strlen(region->name) < sizeof(region->name));
        end = region->end;
    }
    vec_release(&regions);
}

static void as_cgroup(const char *text)
{
    struct cgroup_info info;
    if (cgroup_parse(text, &info) < 0)
        return;
    REQUIRE(strstr(text, info.path));
    REQUIRE(!info.container_id ||
            (strlen(info.container_id) == CONTAINER_ID_LENGTH && strstr(text, info.container_id)));
    REQUIRE(!info.systemd_unit || strstr(info.path, info.systemd_unit));
    cgroup_info_release(&info);
}

static void as_mountinfo(char *text, size_t size, const char *controller, const char *path)
{
    FILE *file = fmemopen(text, size + 1, "r");
    REQUIRE(file);
    free(cgroup_directory_in(file, controller, path));
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    REQUIRE(text);
    memcpy(text, data, size);

    as_maps((const char *)data, size);
    pid_t parent = process_parse_parent(text);
    REQUIRE(parent >= 0 || parent == -EINVAL);
    as_smaps(text);
    as_cgroup(text);
    as_mountinfo(text, size, "", "/app.slice/web");
    as_mountinfo(text, size, "cpu", NULL);
    free(text);
    return 0;
}
