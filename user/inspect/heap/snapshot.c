#include "inspect/heap/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/common.h"
#include "base/log.h"
#include "base/system/confined.h"
#include "base/text/units.h"
#include "inspect/heap/graph/graph.h"
#include "inspect/heap/survey.h"

#define LEAST_DEFAULT_LIMIT (INT64_C(1) << 30)
#define CENSUS_MEMORY (INT64_C(512) << 20)
#define LEAST_CPU (60 * NS_PER_S)
#define CPU_FOR_A_BYTE 100 /* nanoseconds; ten times what it takes */
#define ATTEMPTS 4
#define PAUSE (100 * NS_PER_MS)
#define LARGEST_FIGURE (INT64_C(1) << 48)

int64_t snapshot_default_limit(void)
{
    return MAX(get_phys_pages() * sysconf(_SC_PAGESIZE) / 4, LEAST_DEFAULT_LIMIT);
}

static int keep(struct snapshot *snapshot, const char *text, const char **out)
{
    uint32_t id;
    char *copy = strbuf_copy_utf8(text);
    int result = copy ? intern_string(&snapshot->texts, copy, &id) : -ENOMEM;
    free(copy);
    TRY(result);
    *out = intern_value(&snapshot->texts, id);
    return 0;
}

static int unpack_text(struct snapshot *snapshot, const char *texts, size_t size, const char **text)
{
    size_t place = (uintptr_t)*text;
    if (place > size || (place && !memchr(texts + place - 1, 0, size - place + 1)))
        return -EBADMSG;
    return place ? keep(snapshot, texts + place - 1, text) : 0;
}

static int explain(struct snapshot *snapshot, const struct survey_reply *head, int64_t limit)
{
    static const char *const reasons[SURVEY_GAPS] = {
        [GAP_RUBY] = "objects can be read from Ruby 3.1 on, with its default collector",
        [GAP_PAGES] = "this build's pages or shapes were not found",
        [GAP_UNWANTED] = "it was taken with --no-holders",
        [GAP_TOO_LARGE] = "it has over 500 million slots",
        [GAP_TANGLED] = "its objects point to far more memory than the process has",
    };
    struct snapshot_event *event = &snapshot->heap.event;
    char text[200];
    event->no_malloc = head->arenas > 0 ? NULL : "its malloc is not glibc's, so that memory is under other";
    event->no_census = reasons[head->census_gap];
    event->no_holders = event->no_census ?: reasons[head->holders_gap];
    if (event->no_census || head->holders_gap != GAP_TOO_LARGE)
        return 0;
    snprintf(text, sizeof(text), "the graph of its %s slots needs over %s of memory: raise --max-memory",
             units_exact(head->slots).text, units_bytes(limit).text);
    return keep(snapshot, text, &event->no_holders);
}

static int64_t bounded(int64_t figure)
{
    return MIN(MAX(figure, FIGURE_UNKNOWN), LARGEST_FIGURE);
}

int snapshot_unpack(struct snapshot *snapshot, const char *reply, size_t size, int64_t limit)
{
    struct survey_reply head;
    struct heap_row row;
    if (size < sizeof(head))
        return -EBADMSG;
    memcpy(&head, reply, sizeof(head));
    if (head.row_count > (size - sizeof(head)) / sizeof(row) || MAX(head.census_gap, head.holders_gap) >= SURVEY_GAPS)
        return -EBADMSG;
    size_t texts = sizeof(head) + head.row_count * sizeof(row);
    for (size_t i = 0; i < head.row_count; i++) {
        const char *bytes = reply + sizeof(head) + i * sizeof(row);
        memcpy(&row, bytes, sizeof(row));
        row.is_estimate = bytes[offsetof(struct heap_row, is_estimate)];
        TRY(unpack_text(snapshot, reply + texts, size - texts, &row.name));
        TRY(unpack_text(snapshot, reply + texts, size - texts, &row.type));
        TRY(row.parent <= i && row.name ? vec_push(&snapshot->heap.rows, row) : -EBADMSG);
    }
    struct snapshot_event *event = &snapshot->heap.event;
    event->slot_bytes = head.census_gap ? FIGURE_UNKNOWN : bounded(head.slot_bytes);
    event->used_slot_bytes = head.census_gap ? FIGURE_UNKNOWN : bounded(head.used_slot_bytes);
    event->arenas = bounded(head.arenas) ?: FIGURE_UNKNOWN;
    event->collections = bounded(head.collections);
    return explain(snapshot, &head, limit);
}

static int work(void *survey, struct strbuf *reply)
{
    return survey_run(survey, reply);
}

static int attempt(struct snapshot *snapshot, pid_t pid, struct survey *survey, struct strbuf *reply)
{
    struct region_vec regions = {0};
    struct snapshot_event *event = &snapshot->heap.event;
    *event = (struct snapshot_event){.time = clock_now()};
    int result = smaps_read(pid, &regions);
    vec_each(region, &regions) {
        event->rss += region->rss;
        event->pss += region->pss;
        event->swapped += region->swap;
    }
    survey->regions = &regions;
    struct confined_budget budget = {survey->graph_limit + CENSUS_MEMORY, LEAST_CPU + event->rss * CPU_FOR_A_BYTE,
                                     .files = {survey->memory, survey->pagemap}, .progress = "reading the heap"};
    result = result ?: confined_run(work, survey, &budget, reply);
    survey->regions = NULL;
    vec_release(&regions);
    return result;
}

static int open_file(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? fd : errno == ENOENT ? -ESRCH : -errno;
}

static void complain(pid_t pid, int error)
{
    if (error == -EACCES || error == -EPERM)
        log_error(
            "cannot read the memory of process %d\n  Run with sudo, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.",
            pid);
    else if (error == -EAGAIN)
        log_error("process %d compacted its heap during each of %d readings, which moves objects\n"
                  "  Try again when it is quieter, or with --no-holders, which is quicker.",
                  pid, ATTEMPTS);
    else if (error == -ECHILD || error == -ETIMEDOUT || error == -EBADMSG)
        log_error("the reading of process %d's heap did not finish: a page may have stalled, or the heap be damaged\n"
                  "  Try again, or with --no-holders.",
                  pid);
    else if (error < 0 && error != -ESRCH)
        log_error("cannot read the heap of process %d: %s", pid, strerror(-error));
}

int snapshot_take(struct snapshot *snapshot, pid_t pid, const struct target *target, int64_t limit)
{
    bool has_objects = target->vm.objspace && target->vm.heap.page_size;
    struct survey survey = {open_file(target->reader, "mem"),
                            open_file(target->reader, "pagemap"),
                            .vm = &target->vm,
                            has_objects ? objects_layout_of(target->build.version) : NULL,
                            target->build.data_start + target->bias,
                            target->build.data_end + target->bias,
                            limit,
                            confined_progress};
    struct strbuf reply = {0};
    *snapshot = (struct snapshot){0};
    int result = MIN(survey.memory, survey.pagemap) < 0 ? MIN(survey.memory, survey.pagemap) : -EAGAIN;
    for (int i = 0; result == -EAGAIN && i < ATTEMPTS; i++) {
        nanosleep(&(struct timespec){0, i * PAUSE}, NULL);
        strbuf_truncate(&reply, 0);
        result = attempt(snapshot, target->reader, &survey, &reply);
    }
    result = MIN(result, 0) ?: snapshot_unpack(snapshot, reply.data, reply.length, limit);
    complain(pid, result);
    strbuf_release(&reply);
    close(survey.memory);
    close(survey.pagemap);
    return result;
}

void snapshot_release(struct snapshot *snapshot)
{
    vec_release(&snapshot->heap.rows);
    intern_release(&snapshot->texts);
}
