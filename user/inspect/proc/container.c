#include "inspect/proc/container.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/common.h"
#include "base/log.h"
#include "base/text/search.h"

#define HEX_DIGITS "0123456789abcdef"

/* ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID, libpod-ID.scope, or SLICE:cri-containerd:ID. */
const char *container_id_in(const char *name)
{
    size_t length = strlen(name);

    if (length > strlen(".scope") && strcmp(name + length - strlen(".scope"), ".scope") == 0)
        length -= strlen(".scope");
    /* conmon, which watches over a container of CRI-O or Podman, has a cgroup with the same id. */
    if (length < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return NULL;

    const char *id = name + length - CONTAINER_ID_LENGTH;
    bool stands_alone = id == name || id[-1] == '-' || id[-1] == ':';
    return stands_alone && strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH ? id : NULL;
}

static int search(FTS *tree, const char *prefix, char **directory)
{
    char found[CONTAINER_ID_LENGTH];

    for (FTSENT *entry; (entry = fts_read(tree));) {
        const char *id = entry->fts_info == FTS_D ? container_id_in(entry->fts_name) : NULL;
        if (!id || !starts_with(id, prefix))
            continue;
        if (*directory && memcmp(found, id, sizeof(found)) != 0) {
            log_error("more than one container's id begins with %s: %.64s and %.64s\n  Give more of it.", prefix, found,
                      id);
            return -EINVAL;
        }
        memcpy(found, id, sizeof(found));
        if (!*directory && !(*directory = strdup(entry->fts_path)))
            return -ENOMEM;
    }
    return 0;
}

int container_find(const char *root, const char *id, char **directory)
{
    const char *prefix = strstr(id, "://") ? strstr(id, "://") + 3 : id;

    *directory = NULL;
    if (!*prefix || prefix[strspn(prefix, HEX_DIGITS)]) {
        log_error("'%s' is not a container's id\n  To get one from a name: docker inspect -f '{{.Id}}' NAME", id);
        return -EINVAL;
    }

    FTS *tree = fts_open((char *const[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return -ENOMEM;
    int result = search(tree, prefix, directory);
    fts_close(tree);

    if (result == 0 && !*directory && access("/sys/fs/cgroup/memory/tasks", F_OK) == 0) {
        log_error("no container under %s has an id that begins with %s, and this host keeps containers in cgroup v1\n"
                  "  If it is running, give -p its first pid, or boot with systemd.unified_cgroup_hierarchy=1.",
                  root, prefix);
        result = -ENOENT;
    } else if (result == 0 && !*directory) {
        log_error("no container under %s has an id that begins with %s\n"
                  "  Check that it is running. From inside a container, mount the host's /sys/fs/cgroup.",
                  root, prefix);
        result = -ENOENT;
    }
    if (result < 0) {
        free(*directory);
        *directory = NULL;
    }
    return result;
}
