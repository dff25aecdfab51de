#include "cli/run/source_rights.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/same_file.h"

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct uid_vec {
    VEC_OF(uid_t);
};

int source_rights_init(struct source_rights *rights, const struct profile *profile, const char *recording)
{
    struct stat status;

    if (stat(recording, &status) != 0) {
        log_error("cannot read %s: %m", recording);
        return -ENOENT;
    }
    bool is_anyones = S_ISDIR(status.st_mode) && status.st_mode & (S_IWGRP | S_IWOTH);
    *rights = (struct source_rights){profile, user_invoking(), is_anyones ? USER_NOBODY : status.st_uid};
    return 0;
}

static int add_user(struct uid_vec *users, int64_t uid)
{
    uid_t added = uid >= 0 && uid < UINT32_MAX ? (uid_t)uid : USER_NOBODY;

    vec_each(known, users)
        if (*known == added)
            return 0;
    return vec_push(users, added);
}

/* A container's root has no right to our files, though it may have root's id. */
static int64_t user_of(const struct process_event *process)
{
    return process->uid == 0 && process->container_id ? FIGURE_UNKNOWN : process->uid;
}

/* A flag for each stack: whether a frame of it names the path. A stack's parent comes before it. */
static bool *find_stacks(const struct profile *profile, const char *path)
{
    size_t count = profile->stacks.count;
    bool *names_it = calloc(count + 1, sizeof(bool));

    for (uint32_t stack = 1; names_it && stack < count; stack++) {
        uint32_t frame = profile->stacks.items[stack].value;
        names_it[stack] = names_it[profile->stacks.items[stack].parent] ||
                          strcmp(profile->frames.items[frame].path, path) == 0 ||
                          strcmp(profile_function_of(profile, frame)->path, path) == 0;
    }
    return names_it;
}

static int find_users(const struct source_rights *rights, const char *path, struct uid_vec *users)
{
    const struct profile *profile = rights->profile;
    bool *names_it = find_stacks(profile, path);
    int result = names_it ? 0 : -ENOMEM;
    struct weighted item;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        for (size_t cursor = 0; result == 0 && profile_next(profile, metric, &cursor, &item);)
            if (names_it[item.stack])
                result =
                    add_user(users, user_of(&profile->processes.items[profile->threads.items[item.thread].process]));
    free(names_it);
    if (result == 0 && users->count == 0)
        result = add_user(users, FIGURE_UNKNOWN);
    return result ?: add_user(users, rights->recording_owner);
}

/* Opening a device can set it to work, and a FIFO's writer would take us for its reader. */
static int open_regular(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EBADFD;
    int fd = open(path, READ_FLAGS);
    return fd < 0 ? -errno : fd;
}

/* /proc/self/cwd and its like would lead past directories that the user may not enter. */
static bool has_magic_link(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == ELOOP;
}

static int open_as(const struct user *user, struct source *source)
{
    struct user_rights own;
    int result = user_assume(user, &own);

    if (result == 0)
        result =
            user->is_other && !source->is_mapped && has_magic_link(source->path) ? -EACCES : open_regular(source->path);
    user_resume(&own);
    if (result == -EACCES && user->is_other)
        snprintf(source->reason, sizeof(source->reason),
                 "root reads it with the rights of user %u, which do not suffice", user->uid);
    return result;
}

int source_rights_open(const void *context, const char *recorded_path, struct source *source)
{
    const struct source_rights *rights = context;
    struct uid_vec users = {0};
    int fd = -1;

    if (geteuid() != 0 || rights->invoker.is_other)
        return open_as(&rights->invoker, source);

    int result = find_users(rights, recorded_path, &users);
    for (size_t i = 0; result >= 0 && i < users.count; i++) {
        struct user user = user_by_id(users.items[i]);
        result = open_as(&user, source);
        if (result >= 0 && fd >= 0 && !same_open_file(fd, result)) { /* a link was swapped in between */
            close(result);
            result = -ESTALE;
        }
        if (fd >= 0)
            close(fd);
        fd = result;
    }
    vec_release(&users);
    return result;
}
