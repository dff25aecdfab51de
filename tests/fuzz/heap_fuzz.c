/*
 * The reader of a heap, over a page whose objects the input writes. Whatever they are, each must be counted once by its
 * class, and once among the holders and the rest. An input that begins with 0xff is a reply of the confined child.
 */
#include "input.h"
#include "support/fake_ruby_heap.h"

#define SCRATCH_WORDS 512
#define LIMIT (INT64_C(1) << 30)

/* Mostly what objects hold: other objects, buffers, and small numbers. */
static uint64_t pick_value(const struct fake_heap *heap, uint64_t scratch, struct input *input)
{
    uint64_t how = input_number(input, 1);
    switch (how % 6) {
    case 0:
        return how / 6;
    case 1:
        return fake_slot(heap, how / 6);
    case 2:
        return scratch + input_number(input, 1) * 16;
    case 3:
        return input_number(input, 3) | how / 6 << 32;
    case 4:
        return FAKE_BASE + input_number(input, 2) % (heap->ruby->memory.used / 8) * 8;
    default:
        return input_number(input, 8);
    }
}

static void write_something(struct fake_heap *heap, uint64_t scratch, struct input *input)
{
    uint64_t how = input_number(input, 1), at = input_number(input, 1), count = 1 + how / 8 % FAKE_SLOT_WORDS;
    uint64_t anywhere = FAKE_BASE + (at << 5 | how >> 3) % (heap->ruby->memory.used / 8) * 8;
    uint64_t address = how % 8 < 4 ? fake_slot(heap, at % 43) : scratch + at % 240 * 16;

    if (how % 8 >= 6)
        fake_set(heap->ruby, how % 8 == 6 ? heap->roots + at % FAKE_ROOTS * 8 : anywhere,
                 pick_value(heap, scratch, input));
    for (uint64_t i = 0; how % 8 < 6 && i < count; i++)
        fake_set(heap->ruby, address + i * 8, pick_value(heap, scratch, input));
}

static void check_sums(const struct heap_snapshot *snapshot)
{
    int64_t by_class = 0, by_holder = 0;
    vec_each(row, &snapshot->rows) {
        by_class += row->kind == HEAP_CLASS ? row->objects : 0;
        by_holder += row->kind == HEAP_REST || (row->kind == HEAP_HOLDER && !row->parent) ? row->objects : 0;
    }
    REQUIRE(snapshot->event.no_holders || by_class == by_holder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct snapshot snapshot = {0};
    uint64_t first = input_number(&input, 1);

    if (first == 0xff) {
        snapshot_unpack(&snapshot, (const char *)input.data, input.size, LIMIT);
        snapshot_release(&snapshot);
        return 0;
    }
    struct fake_heap heap = fake_heap_new(fake_releases[2 + first % 5]);
    uint64_t scratch = fake_allocate(heap.ruby, SCRATCH_WORDS * sizeof(uint64_t));
    while (input.size)
        write_something(&heap, scratch, &input);
    if (fake_heap_read(&heap, first & 0x80 ? 0 : LIMIT, &snapshot) == 0)
        check_sums(&snapshot.heap);
    snapshot_release(&snapshot);
    fake_ruby_free(heap.ruby);
    return 0;
}
