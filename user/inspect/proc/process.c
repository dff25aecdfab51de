#include "inspect/proc/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers/map.h"
#include "base/secrets/mask.h"
#include "base/system/stall.h"
#include "base/text/search.h"

#define MAX_COMMAND 1024

struct process_entry {
    pid_t pid, parent;
};

struct process_vec {
    VEC_OF(struct process_entry);
};

int process_read_file(pid_t pid, const char *name, size_t limit, struct strbuf *text)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;

    char block[16384];
    ssize_t got = 0;
    for (; limit && (got = read(fd, block, MIN(sizeof(block), limit))) > 0; limit -= got)
        strbuf_add_bytes(text, block, got);
    int result = got < 0 ? -errno : text->failed ? -ENOMEM : 0;
    close(fd);
    return result;
}

struct reading {
    pid_t pid;
    const char *name; /* a literal */
    size_t limit;
    struct strbuf text;
};

static int read_text(void *data)
{
    struct reading *reading = data;
    return process_read_file(reading->pid, reading->name, reading->limit, &reading->text);
}

static void discard_text(void *data)
{
    strbuf_release(&((struct reading *)data)->text);
}

int process_read_locked_file(pid_t pid, const char *name, size_t limit, struct strbuf *text)
{
    struct reading reading = {pid, name, limit, {0}};
    int result =
        stall_guard(&(struct stall_call){STALL_MEMORY, pid, read_text, discard_text}, &reading, sizeof(reading));
    *text = reading.text;
    return result;
}

char *process_read_link(pid_t pid, const char *name)
{
    char path[64], target[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    ssize_t length = readlink(path, target, sizeof(target));
    return length > 0 ? strndup(target, length) : NULL;
}

static bool has_task(pid_t pid, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d", pid, tid);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

bool process_lacks_task(pid_t pid, pid_t tid)
{
    return !has_task(pid, tid) && has_task(pid, pid);
}

char *process_command(pid_t pid)
{
    struct strbuf raw = {0}, masked = {0}, command = {0};
    process_read_locked_file(pid, "cmdline", MAX_COMMAND, &raw);

    /* A process that has set its title pads the rest of its arguments with NULs or spaces. */
    while (raw.length && (raw.data[raw.length - 1] == ' ' || raw.data[raw.length - 1] == '\0'))
        raw.length--;
    mask_arguments(&masked, strbuf_text(&raw), raw.length, raw.length == MAX_COMMAND);
    if (masked.length)
        strbuf_add_utf8(&command, masked.data, masked.length);
    strbuf_release(&masked);
    strbuf_release(&raw);
    return command.length ? strbuf_detach(&command) : NULL;
}

pid_t process_parse_parent(const char *stat)
{
    /* "PID (COMM) STATE PARENT": the name may hold anything, so look for the last parenthesis. */
    const char *rest = strrchr(stat, ')');
    if (!rest || strlen(rest) < 5)
        return -EINVAL;
    long parent = strtol(rest + 4, NULL, 10);
    return parent >= 0 && parent <= INT_MAX ? (pid_t)parent : -EINVAL;
}

pid_t process_parent(pid_t pid)
{
    struct strbuf stat = {0};
    int result = process_read_file(pid, "stat", 256, &stat);
    if (result == 0)
        result = process_parse_parent(strbuf_text(&stat));
    strbuf_release(&stat);
    return result;
}

pid_t process_leader(pid_t tid)
{
    struct strbuf status = {0};
    int result = process_read_file(tid, "status", 512, &status);
    const char *field = strstr(strbuf_text(&status), "\nTgid:");
    if (result == 0)
        result = field ? (pid_t)strtol(field + strlen("\nTgid:"), NULL, 10) : -EINVAL;
    strbuf_release(&status);
    return result;
}

int process_list(struct pid_vec *pids)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return -errno;

    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            result = vec_push(pids, pid);
    }
    closedir(directory);
    return result;
}

static int list_with_parents(struct process_vec *processes)
{
    struct pid_vec all = {0};
    int result = process_list(&all);
    for (size_t i = 0; result == 0 && i < all.count; i++)
        result = vec_push(processes, (struct process_entry){all.items[i], process_parent(all.items[i])});
    vec_release(&all);
    return result;
}

int process_add_descendants(struct pid_vec *pids)
{
    struct process_vec processes = {0};
    struct map family = {0};
    int result = list_with_parents(&processes);

    /* Each pass takes in those that the pass before it added, and finds their children. */
    for (size_t known = 0; result == 0 && known < pids->count;) {
        for (; result == 0 && known < pids->count; known++)
            result = map_insert(&family, pids->items[known]) ? 0 : -ENOMEM;
        vec_each(process, &processes) {
            if (result == 0 && map_find(&family, process->parent) && !map_find(&family, process->pid))
                result = vec_push(pids, process->pid);
        }
    }
    map_release(&family);
    vec_release(&processes);
    return result;
}

bool process_read_size(pid_t pid, struct process_size *size)
{
    struct strbuf status = {0};
    process_read_file(pid, "status", 1 << 20, &status); /* the list of groups before them can be long */
    const char *rss = after(strbuf_text(&status), "\nVmRSS:"), *peak = after(strbuf_text(&status), "\nVmHWM:");
    if (rss && peak)
        *size = (struct process_size){strtoll(rss, NULL, 10) * 1024, strtoll(peak, NULL, 10) * 1024};
    strbuf_release(&status);
    return rss && peak;
}

uint64_t process_start_time(pid_t pid)
{
    struct strbuf stat = {0};
    process_read_file(pid, "stat", 4096, &stat);
    const char *field = strrchr(strbuf_text(&stat), ')');
    for (int i = 0; field && i < 20; i++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = field ? strtoull(field, NULL, 10) : 0;
    strbuf_release(&stat);
    return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}
