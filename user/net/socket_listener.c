#include "net/socket_listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/common.h"
#include "base/log.h"

#define BACKLOG 64

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    int probe = new_socket();
    if (probe < 0)
        return false;
    bool refused = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
    close(probe);
    return refused;
}

static int clear_way(struct sockaddr_un address)
{
    const char *path = address.sun_path;
    struct stat status;

    /* If either call fails, so does bind, which says why. */
    if (lstat(path, &status) < 0) {
        mkdir(dirname(address.sun_path), 0755);
    } else if (!S_ISSOCK(status.st_mode)) {
        log_error("cannot listen on %s: it exists and is not a socket\n  Remove it, or name another path.", path);
        return -EEXIST;
    } else if (!is_abandoned(&address)) {
        log_error("cannot listen on %s: it is in use\n  Stop the other agent, or name another path.", path);
        return -EADDRINUSE;
    } else {
        unlink(path);
    }
    return 0;
}

/* By descriptor, since chmod would follow a link that had been put in the socket's place. */
static int open_to_all(struct socket_listener *listener)
{
    struct stat status;
    char path[32];
    int error = -EEXIST;

    int file = open(listener->address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return -errno;
    if (fstat(file, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_nlink == 1) {
        listener->device = status.st_dev;
        listener->inode = status.st_ino;
        snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
        error = chmod(path, 0666) < 0 ? -errno : 0;
    }
    close(file);
    return error;
}

static int bind_and_listen(struct socket_listener *listener)
{
    listener->fd = new_socket();
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&listener->address, sizeof(listener->address)) < 0)
        return -errno;
    TRY(open_to_all(listener));
    return listen(listener->fd, BACKLOG) < 0 ? -errno : 0;
}

int socket_listener_open(struct socket_listener *listener, const char *path)
{
    *listener = (struct socket_listener){.fd = -1, .address.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof(listener->address.sun_path)) {
        log_error("cannot listen on '%s': a socket's path has 1 to %zu bytes", path,
                  sizeof(listener->address.sun_path) - 1);
        return -ENAMETOOLONG;
    }
    memcpy(listener->address.sun_path, path, strlen(path));
    TRY(clear_way(listener->address));

    int error = bind_and_listen(listener);
    if (error < 0) {
        log_error("cannot listen on %s: %s\n  Name a path in a directory that the agent may write to.", path,
                  strerrordesc_np(-error));
        socket_listener_close(listener);
    }
    return error;
}

void socket_listener_close(struct socket_listener *listener)
{
    struct stat status;

    if (listener->fd < 0)
        return;
    if (lstat(listener->address.sun_path, &status) == 0 && status.st_dev == listener->device &&
        status.st_ino == listener->inode)
        unlink(listener->address.sun_path);
    close(listener->fd);
    listener->fd = -1;
}
