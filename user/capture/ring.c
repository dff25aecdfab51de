#include "capture/ring.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <unistd.h>

struct ring {
    struct ring_buffer *buffer;
    int wakeups;
    void (*take)(void *context, const struct record_header *record, size_t size);
    void *context;
};

static int pass_on(void *context, void *record, size_t size)
{
    const struct ring *ring = context;
    if (size >= sizeof(struct record_header))
        ring->take(ring->context, record, size);
    return 0;
}

int ring_open(const struct programs *programs,
              void (*take)(void *context, const struct record_header *record, size_t size), void *context,
              struct ring **out)
{
    struct ring *ring = calloc(1, sizeof(*ring));
    if (!ring)
        return -ENOMEM;
    *ring = (struct ring){.take = take, .context = context, .wakeups = epoll_create1(EPOLL_CLOEXEC)};
    ring->buffer = ring_buffer__new(programs_ring_fd(programs), pass_on, ring, NULL);

    /* By edge, for the ring itself polls readable whenever it holds anything. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    if (!ring->buffer || epoll_ctl(ring->wakeups, EPOLL_CTL_ADD, programs_ring_fd(programs), &event) != 0) {
        int error = -errno;
        ring_close(ring);
        return error;
    }
    *out = ring;
    return 0;
}

int ring_fd(const struct ring *ring)
{
    return ring->wakeups;
}

void ring_drain(struct ring *ring)
{
    struct epoll_event event;
    epoll_wait(ring->wakeups, &event, 1, 0);
    ring_buffer__consume(ring->buffer);
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    ring_buffer__free(ring->buffer);
    if (ring->wakeups >= 0)
        close(ring->wakeups);
    free(ring);
}
