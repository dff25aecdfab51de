#include "support/fake_ruby_heap.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspect/heap/survey.h"
#include "inspect/ruby/layouts.h"

#define PRESENT (UINT64_C(1) << 63)
#define SWAPPED (UINT64_C(1) << 62)

static uint64_t allocate_aligned(struct fake_ruby *ruby, size_t size)
{
    fake_allocate(ruby, -ruby->memory.used % size);
    return fake_allocate(ruby, size);
}

static void list_page(struct fake_heap *heap, unsigned release)
{
    struct fake_ruby *ruby = heap->ruby;
    uint64_t list = fake_allocate(ruby, 24), field = ruby->vm.objspace + 128;

    fake_write(ruby, list, (uint64_t[]){1, 1, heap->header}, 24);
    fake_write(ruby, field, release < 340 ? (uint64_t[]){list + 16, 1} : (uint64_t[]){list, 0}, 16);
}

struct fake_heap fake_heap_new(unsigned release)
{
    struct fake_heap heap = {fake_ruby_new(release, 64), .version = {release / 100, release / 10 % 10, 0}};
    struct fake_ruby *ruby = heap.ruby;

    ruby->vm.heap = ruby_heap_layout_of(heap.version);
    ruby->vm.shapes = ruby->vm.shapes ?: fake_allocate(ruby, 1024);
    heap.header = fake_allocate(ruby, 1024);
    uint64_t body = allocate_aligned(ruby, ruby->vm.heap.page_size);
    heap.slots = body + RUBY_SMALLEST_SLOT;
    heap.roots = allocate_aligned(ruby, (size_t)getpagesize());
    fake_set(ruby, body, heap.header);
    fake_set(ruby, heap.header, FAKE_SLOT_WORDS * 8 | FAKE_SLOTS << 16);
    fake_set(ruby, heap.header + 32, body);
    fake_set(ruby, heap.header + ruby->vm.heap.page_start, heap.slots);
    list_page(&heap, release);
    fake_set_gc(ruby, 7, 1, 0);
    return heap;
}

/* A file that has these bytes at that offset, and a hole before them. */
static int file_with(uint64_t offset, const void *bytes, size_t size)
{
    int fd = memfd_create("fake", 0);
    ssize_t written = pwrite(fd, bytes, size, (off_t)offset);
    assert(written == (ssize_t)size);
    return fd;
}

static void ignore_progress(uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
}

int fake_heap_read(const struct fake_heap *heap, int64_t limit, struct snapshot *snapshot)
{
    const struct fake_ruby *ruby = heap->ruby;
    uint64_t page = (uint64_t)getpagesize(), pages = ruby->memory.used / page + 2, states[FAKE_SIZE / 4096];
    uint64_t end = FAKE_BASE + pages * page, after_roots = heap->roots + page;
    struct region list[] = {
        {FAKE_BASE, heap->roots, (int64_t)(heap->roots - FAKE_BASE), .swap = heap->swapped ? (int64_t)page : 0},
        {heap->roots, after_roots, (int64_t)page, .is_data = true, .name = "ruby"},
        {after_roots, end, .rss = (int64_t)(end - after_roots)},
    };
    for (size_t i = 0; i < pages; i++)
        states[i] = heap->swapped / page == FAKE_BASE / page + i ? SWAPPED : PRESENT;

    struct survey survey = {file_with(FAKE_BASE, ruby->memory.bytes, pages * page),
                            file_with(FAKE_BASE / page * 8, states, pages * 8),
                            &(struct region_vec){.items = list, .count = ARRAY_SIZE(list)},
                            &ruby->vm,
                            objects_layout_of(heap->version),
                            heap->roots,
                            heap->roots + FAKE_ROOTS * sizeof(uint64_t),
                            limit,
                            ignore_progress};
    struct strbuf reply = {0};
    *snapshot = (struct snapshot){0};
    int result = survey_run(&survey, &reply);
    int unpacked = result ? 0 : snapshot_unpack(snapshot, reply.data, reply.length, limit);
    assert(unpacked == 0);
    strbuf_release(&reply);
    close(survey.memory);
    close(survey.pagemap);
    return result;
}
