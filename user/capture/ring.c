#include "capture/ring.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

struct ring {
    struct ring_buffer *buffer;
    int wakeups, interrupts;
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
    ring->interrupts = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ring->buffer = ring_buffer__new(programs_ring_fd(programs), pass_on, ring, NULL);

    /* By edge, for the ring itself polls readable whenever it holds anything. */
    struct epoll_event asked = {EPOLLIN | EPOLLET, {.u32 = true}}, interrupted = {EPOLLIN | EPOLLET, {.u32 = false}};
    if (!ring->buffer || epoll_ctl(ring->wakeups, EPOLL_CTL_ADD, programs_ring_fd(programs), &asked) != 0 ||
        epoll_ctl(ring->wakeups, EPOLL_CTL_ADD, ring->interrupts, &interrupted) != 0) {
        int error = -errno;
        ring_close(ring);
        return error;
    }
    *out = ring;
    return 0;
}

bool ring_wait(const struct ring *ring, int64_t nanoseconds)
{
    struct epoll_event events[2] = {0};
    struct timespec timeout = clock_timespec(MAX(nanoseconds, 0));
    epoll_pwait2(ring->wakeups, events, ARRAY_SIZE(events), &timeout, NULL);
    return events[0].data.u32 || events[1].data.u32;
}

void ring_interrupt(const struct ring *ring)
{
    if (ring)
        eventfd_write(ring->interrupts, 1);
}

void ring_drain(struct ring *ring)
{
    ring_buffer__consume(ring->buffer);
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    ring_buffer__free(ring->buffer);
    if (ring->wakeups >= 0)
        close(ring->wakeups);
    if (ring->interrupts >= 0)
        close(ring->interrupts);
    free(ring);
}
