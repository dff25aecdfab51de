#include "inspect/proc/service/cluster.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system/stall.h"
#include "base/text/search.h"

#define LONGEST_NAME 253
#define DNS_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define SUFFIX_LETTERS "bcdfghjklmnpqrstvwxz2456789" /* of which Kubernetes makes random endings */

struct files {
    pid_t pid;
    char host[LONGEST_NAME + 2], resolver[4096];
};

char *cluster_namespace_in(const char *resolver)
{
    const char *name = starts_with(resolver, "search ") ? resolver + strlen("search ") : after(resolver, "\nsearch ");
    size_t length = name ? strspn(name, DNS_LETTERS) : 0;
    return length && starts_with(name + length, ".svc.") ? strndup(name, length) : NULL;
}

/* Takes one ending off, if it has between so many of those letters. */
static bool cut_ending(char *name, const char *letters, size_t least, size_t most)
{
    char *dash = strrchr(name, '-');
    size_t length = dash && dash > name ? strspn(dash + 1, letters) : 0;
    bool fits = length >= least && length <= most && !dash[1 + length];
    if (fits)
        *dash = '\0';
    return fits;
}

char *cluster_workload_of(const char *pod)
{
    char *name = strdup(pod);
    if (name && (!cut_ending(name, SUFFIX_LETTERS, 5, 5) || !cut_ending(name, SUFFIX_LETTERS, 6, 10)))
        cut_ending(name, "0123456789", 1, 10);
    return name;
}

/* The target chooses what the path leads to, so it stays within its root, and only a regular file is opened. */
static void read_within(int root, const char *path, char *text, size_t size)
{
    struct open_how how = {O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS};
    int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    struct stat status;
    char own[64];

    snprintf(own, sizeof(own), "/proc/self/fd/%d", handle);
    int file = handle >= 0 && fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IROTH
                   ? open(own, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    ssize_t length = file >= 0 ? read(file, text, size - 1) : 0;
    text[MAX(length, 0)] = '\0';
    if (file >= 0)
        close(file);
    if (handle >= 0)
        close(handle);
}

static int read_files(void *context)
{
    struct files *files = context;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/root", files->pid);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -errno;
    read_within(root, "etc/hostname", files->host, sizeof(files->host));
    read_within(root, "etc/resolv.conf", files->resolver, sizeof(files->resolver));
    close(root);
    return 0;
}

struct cluster_names cluster_names_read(pid_t pid, struct environ_place environment, bool is_in_pod)
{
    struct cluster_names names = {.service = environment_read(pid, environment, "OTEL_SERVICE_NAME=")};
    struct files files = {.pid = pid};
    if (is_in_pod &&
        stall_guard(&(struct stall_call){STALL_FILES, pid, .work = read_files}, &files, sizeof(files)) == 0) {
        size_t length = strspn(files.host, DNS_LETTERS ".");
        names.pod = length ? strndup(files.host, length) : NULL;
        names.namespace = cluster_namespace_in(files.resolver);
    }
    if (!names.service && names.pod)
        names.service = cluster_workload_of(names.pod);
    return names;
}
