#include "record/account/process/description.h"

#include <string.h>

#include "inspect/proc/process.h"

#define TEXTS 9

static char **text_at(struct description *description, size_t index)
{
    struct cgroup_info *cgroup = &description->cgroup;
    char **texts[TEXTS] = {&description->command,       &description->directory, &cgroup->path,
                           &cgroup->container_id,       &cgroup->pod_uid,        &cgroup->systemd_unit,
                           &description->names.service, &description->names.pod, &description->names.namespace};
    return texts[index];
}

static bool read_uid(pid_t pid, uid_t *uid)
{
    struct strbuf status = {0};
    process_read_file(pid, "status", 1024, &status);
    const char *field = strstr(strbuf_text(&status), "\nUid:");
    char *effective = NULL;
    if (field) {
        strtoul(field + strlen("\nUid:"), &effective, 10);
        *uid = (uid_t)strtoul(effective, NULL, 10);
    }
    strbuf_release(&status);
    return field != NULL;
}

void description_read(struct description *description, pid_t pid)
{
    struct description raw = {process_command(pid), .directory = process_read_link(pid, "cwd")};
    cgroup_describe(pid, &raw.cgroup);
    raw.has_uid = read_uid(pid, &raw.uid);
    description_copy(description, &raw);
    description_release(&raw);
}

void description_read_names(struct description *description, pid_t pid, struct environ_place environment)
{
    struct description raw = {.names = cluster_names_read(pid, environment, description->cgroup.pod_uid)}, clean;
    description_copy(&clean, &raw);
    description_release(&raw);
    description_update(description, &clean);
}

bool description_update(struct description *description, struct description *now)
{
    bool has_changed = now->has_uid && (!description->has_uid || description->uid != now->uid);
    if (has_changed) {
        description->uid = now->uid;
        description->has_uid = true;
    }
    for (size_t i = 0; i < TEXTS; i++) {
        char **kept = text_at(description, i), **text = text_at(now, i);
        bool is_first_directory = kept != &description->directory || !*kept; /* scripts are found from that one */
        if (*text && is_first_directory && (!*kept || strcmp(*kept, *text) != 0)) {
            free(*kept);
            *kept = *text;
            *text = NULL;
            has_changed = true;
        }
    }
    description_release(now);
    return has_changed;
}

void description_fill(const struct description *description, struct process_event *event)
{
    event->command = description->command ?: "ruby";
    event->directory = description->directory;
    event->cgroup = description->cgroup.path;
    event->container_id = description->cgroup.container_id;
    event->pod_uid = description->cgroup.pod_uid;
    event->systemd_unit = description->cgroup.systemd_unit;
    event->service = description->names.service;
    event->pod = description->names.pod;
    event->namespace = description->names.namespace;
    event->uid = description->has_uid ? (int64_t)description->uid : FIGURE_UNKNOWN;
}

void description_copy(struct description *to, const struct description *from)
{
    *to = *from;
    for (size_t i = 0; i < TEXTS; i++)
        *text_at(to, i) = strbuf_copy_utf8(*text_at(to, i));
}

void description_release(struct description *description)
{
    for (size_t i = 0; i < TEXTS; i++)
        free(*text_at(description, i));
    *description = (struct description){0};
}
