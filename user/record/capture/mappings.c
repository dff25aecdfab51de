#include "record/capture/mappings.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "record/capture/perf.h"
#include "record/checks/features.h"

#define DATA_SIZE ((size_t)128 << 10) /* for each CPU: about a thousand records */

/*
 * In the order in which they are opened. The kernel writes to the newest event first, so a record is there by the time
 * that its bell rings. The other way round, the reader could wake, find nothing, and sleep until the next.
 */
enum {
    BELL,
    RECORDS,
    EVENTS
};

struct cpu_watch {
    struct fd_vec fd; /* empty while the CPU is offline */
    struct perf_event_mmap_page *buffers[EVENTS];
    uint64_t time_enabled;
};

struct mapping_watch {
    int epoll;
    struct ring_buffer *execs;
    bool is_muted;
    int cpu_count;
    struct cpu_watch cpus[];
};

/* Each ends in its time, which is the one field that we ask to have added. */
union side_band {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid, parent_tid;
    } fork;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[PATH_MAX + 16];
    } mapping;
};

static size_t mapped_size(int event)
{
    return getpagesize() + (event == BELL ? (size_t)getpagesize() : DATA_SIZE);
}

static void close_cpu(struct cpu_watch *cpu)
{
    for (int event = 0; event < EVENTS; event++) {
        if (cpu->buffers[event])
            munmap(cpu->buffers[event], mapped_size(event));
    }
    perf_close(&cpu->fd);
    *cpu = (struct cpu_watch){0};
}

static int open_event(const struct mapping_watch *watch, int number, struct cpu_watch *cpu, int event)
{
    /* Side-band records wake a reader only by the watermark, not by wakeup_events. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .sample_id_all = event == RECORDS,
        .mmap = 1,
        .mmap2 = event == RECORDS,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = event == BELL ? 1 : DATA_SIZE / 4,
    };
    TRY(perf_open(&attributes, -1, number, &cpu->fd));

    /* The kernel writes over a buffer that is mapped read-only, so the bell's is never full. */
    int protection = event == BELL ? PROT_READ : PROT_READ | PROT_WRITE;
    void *buffer = mmap(NULL, mapped_size(event), protection, MAP_SHARED, cpu->fd.items[event], 0);
    if (buffer == MAP_FAILED)
        return errno == EPERM ? -ENOBUFS : -errno;
    cpu->buffers[event] = buffer;
    struct epoll_event readable = {.events = EPOLLIN};
    return epoll_ctl(watch->epoll, EPOLL_CTL_ADD, cpu->fd.items[event], &readable) == 0 ? 0 : -errno;
}

static void set_bell(const struct cpu_watch *cpu, bool is_muted)
{
    if (cpu->buffers[BELL])
        ioctl(cpu->fd.items[BELL], PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)is_muted);
}

/* -ENODEV if the CPU is offline, -ENOBUFS if we may lock no more memory. Close it after any failure. */
static int open_cpu(const struct mapping_watch *watch, int number, struct cpu_watch *cpu)
{
    TRY(open_event(watch, number, cpu, BELL) ?: open_event(watch, number, cpu, RECORDS));
    set_bell(cpu, watch->is_muted);
    return 0;
}

static int open_cpus(struct mapping_watch *watch)
{
    for (int number = 0; number < watch->cpu_count; number++) {
        int result = open_cpu(watch, number, &watch->cpus[number]);
        if (result == -ENOBUFS) {
            log_error("cannot map the buffers of perf events: this user may lock no more memory\n"
                      "  Raise ulimit -l or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK.");
            return result;
        }
        if (result < 0 && result != -ENODEV)
            return features_explain_perf(result);
    }
    return 0;
}

static int pass_over(void *context, void *record, size_t size)
{
    (void)context, (void)record, (void)size;
    return 0;
}

int mapping_watch_open(int execs_fd, struct mapping_watch **out)
{
    int cpu_count = MAX(libbpf_num_possible_cpus(), 1);
    struct mapping_watch *watch = calloc(1, sizeof(*watch) + cpu_count * sizeof(*watch->cpus));
    if (!watch)
        return features_explain_perf(-ENOMEM);
    watch->cpu_count = cpu_count;
    watch->epoll = epoll_create1(EPOLL_CLOEXEC);
    watch->execs = ring_buffer__new(execs_fd, pass_over, NULL, NULL);

    struct epoll_event readable = {.events = EPOLLIN};
    bool has_execs = watch->execs && epoll_ctl(watch->epoll, EPOLL_CTL_ADD, execs_fd, &readable) == 0;
    int result = has_execs ? open_cpus(watch) : features_explain_perf(-errno);
    if (result < 0)
        mapping_watch_close(watch);
    else
        *out = watch;
    return result;
}

void mapping_watch_close(struct mapping_watch *watch)
{
    if (!watch)
        return;
    for (int number = 0; number < watch->cpu_count; number++)
        close_cpu(&watch->cpus[number]);
    ring_buffer__free(watch->execs);
    if (watch->epoll >= 0)
        close(watch->epoll);
    free(watch);
}

/* The kernel stops an event for good when its CPU goes offline, and the only sign is that its time stands still. */
static bool is_alive(struct cpu_watch *cpu)
{
    struct {
        uint64_t count, time_enabled;
    } reading;
    if (!cpu->buffers[RECORDS] || read(cpu->fd.items[RECORDS], &reading, sizeof(reading)) != sizeof(reading) ||
        reading.time_enabled == cpu->time_enabled)
        return false;
    cpu->time_enabled = reading.time_enabled;
    return true;
}

bool mapping_watch_renew(struct mapping_watch *watch)
{
    bool has_renewed = false;
    for (int number = 0; number < watch->cpu_count; number++) {
        struct cpu_watch *cpu = &watch->cpus[number], fresh = {0};
        if (is_alive(cpu))
            continue;
        if (open_cpu(watch, number, &fresh) < 0) {
            close_cpu(&fresh);
            continue;
        }
        close_cpu(cpu);
        *cpu = fresh;
        has_renewed = true;
    }
    return has_renewed;
}

int mapping_watch_fd(const struct mapping_watch *watch)
{
    return watch->epoll;
}

static void copy_out(const struct perf_event_mmap_page *buffer, uint64_t position, void *to, size_t size)
{
    const char *data = (const char *)buffer + buffer->data_offset;
    size_t at = position % DATA_SIZE, before_wrap = MIN(size, DATA_SIZE - at);
    memcpy(to, data + at, before_wrap);
    memcpy((char *)to + before_wrap, data, size - before_wrap);
}

/* Processes outside our pid namespace come with pid 0. */
static bool decode(const union side_band *record, struct mapping_event *event)
{
    memcpy(&event->time, (const char *)record + record->header.size - sizeof(event->time), sizeof(event->time));
    if (record->header.type == PERF_RECORD_FORK) {
        event->pid = (pid_t)record->fork.pid;
        event->parent = (pid_t)record->fork.parent;
        return event->parent && event->pid != event->parent;
    }
    if (record->header.type != PERF_RECORD_MMAP2)
        return false;

    event->pid = (pid_t)record->mapping.pid;
    event->start = record->mapping.start;
    event->end = record->mapping.start + record->mapping.size;
    event->inode = record->mapping.inode;
    const char *name = basename(record->mapping.path);
    size_t length = strlen(name), kept = MIN(length, sizeof(event->name) - 1);
    memcpy(event->name, name + length - kept, kept);
    return event->pid != 0;
}

/*
 * The kernel drops a record that does not fit, and says so only with the next that does, which may never come. So a
 * buffer that has been nearly full counts as a loss, from the last record that still found plenty of room.
 */
static int64_t read_buffer(struct perf_event_mmap_page *buffer, struct mapping_event_vec *events)
{
    const uint64_t tail = buffer->data_tail, nearly_full = tail + DATA_SIZE - 2 * sizeof(union side_band);
    int64_t whole_until = clock_now(), lost_since = NONE_LOST;
    uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
    union side_band record;

    for (uint64_t at = tail; at < head; at += record.header.size) {
        copy_out(buffer, at, &record.header, sizeof(record.header));
        if (record.header.size < sizeof(record.header) + sizeof(int64_t) || record.header.size > sizeof(record)) {
            lost_since = MIN(lost_since, whole_until);
            break;
        }
        copy_out(buffer, at, &record, record.header.size);
        struct mapping_event event = {0};
        if (decode(&record, &event) && vec_push(events, event) < 0)
            lost_since = MIN(lost_since, event.time);
        if (at < nearly_full)
            whole_until = event.time;
    }

    /* It can fill until the kernel sees the new tail. */
    __atomic_store_n(&buffer->data_tail, head, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&buffer->data_head, __ATOMIC_SEQ_CST) < nearly_full ? lost_since
                                                                               : MIN(lost_since, whole_until);
}

static int by_time(const void *left, const void *right)
{
    return COMPARE(((const struct mapping_event *)left)->time, ((const struct mapping_event *)right)->time);
}

bool mapping_watch_quieten(struct mapping_watch *watch)
{
    struct epoll_event ready[64];
    epoll_wait(watch->epoll, ready, ARRAY_SIZE(ready), 0);
    return ring_buffer__consume(watch->execs) > 0;
}

bool mapping_watch_mute(struct mapping_watch *watch, bool is_muted)
{
    if (is_muted == watch->is_muted)
        return false;
    for (int number = 0; number < watch->cpu_count; number++)
        set_bell(&watch->cpus[number], is_muted);
    watch->is_muted = is_muted;
    return !is_muted;
}

int64_t mapping_watch_read(struct mapping_watch *watch, struct mapping_event_vec *events)
{
    int64_t lost_since = NONE_LOST;
    events->count = 0;
    for (int number = 0; number < watch->cpu_count; number++) {
        struct perf_event_mmap_page *buffer = watch->cpus[number].buffers[RECORDS];
        int64_t since = buffer ? read_buffer(buffer, events) : NONE_LOST;
        lost_since = MIN(lost_since, since);
    }
    vec_sort(events, by_time);
    return lost_since;
}
