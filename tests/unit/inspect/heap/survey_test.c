#include <criterion/criterion.h>
#include <unistd.h>

#include "inspect/heap/survey.h"
#include "support/fake_ruby_heap.h"

#define LIMIT (INT64_C(1) << 30)

static struct fake_heap heap;
static struct snapshot snapshot;

static void release(void)
{
    snapshot_release(&snapshot);
    if (heap.ruby)
        fake_ruby_free(heap.ruby);
    heap.ruby = NULL;
}

TestSuite(survey, .fini = release);

/* Each slot has an Array whose one element is the next, and the first `reached` are a chain from a root. */
static void make_chain(unsigned release, size_t reached)
{
    heap = fake_heap_new(release);
    for (size_t i = 0; i < FAKE_SLOTS; i++) {
        uint64_t words[] = {RUBY_TYPE_ARRAY | RUBY_ARRAY_EMBEDDED | 1 << 15, 0,
                            i + 1 == reached ? 0 : fake_slot(&heap, i + 1)};
        fake_write(heap.ruby, fake_slot(&heap, i), words, sizeof(words));
    }
    fake_set(heap.ruby, heap.roots, fake_slot(&heap, 0));
}

static const struct heap_row *links(void)
{
    vec_each(row, &snapshot.heap.rows) {
        if (row->kind == HEAP_CLASS && strcmp(row->name, "[internal Array]") == 0)
            return row;
    }
    cr_assert_fail("no such class: %s", snapshot.heap.event.no_census ?: "");
    return NULL;
}

Test(survey, counts_objects_and_tells_the_reached_from_the_rest)
{
    for (const unsigned *version = fake_releases + 2; *version; version++) {
        make_chain(*version, 50);
        cr_assert_eq(fake_heap_read(&heap, LIMIT, &snapshot), 0);
        cr_expect_eq(links()->objects, FAKE_SLOTS, "%u", *version);
        cr_expect_eq(links()->bytes, (int64_t)FAKE_SLOTS * FAKE_SLOT_WORDS * 8);
        cr_expect_eq(links()->kept_objects, 50);
        release();
    }
    snapshot = (struct snapshot){0};
}

Test(survey, leaves_a_page_in_swap_unread)
{
    make_chain(340, FAKE_SLOTS);
    heap.swapped = (fake_slot(&heap, FAKE_SLOTS - 1) & -(uint64_t)getpagesize());
    int64_t before = (int64_t)(heap.swapped - heap.slots + FAKE_SLOT_WORDS * 8ULL - 1) / (FAKE_SLOT_WORDS * 8LL);
    if (heap.swapped <= heap.slots)
        cr_skip_test("this machine's pages are larger than the fake heap");

    cr_assert_eq(fake_heap_read(&heap, LIMIT, &snapshot), 0);
    cr_expect_eq(links()->objects, before);
}

Test(survey, a_heap_over_the_limit_still_gets_its_census)
{
    make_chain(340, 50);
    cr_assert_eq(fake_heap_read(&heap, 1000, &snapshot), 0);
    cr_expect_eq(links()->objects, FAKE_SLOTS);
    cr_expect(strstr(snapshot.heap.event.no_holders, "raise --max-memory"));
}

Test(survey, refuses_a_heap_whose_objects_are_being_moved)
{
    make_chain(340, 50);
    fake_set_gc(heap.ruby, 7, 1, RUBY_GC_COMPACTING | (RUBY_GC_MARKING + 1));
    cr_expect_eq(fake_heap_read(&heap, LIMIT, &snapshot), -EAGAIN);
}

Test(survey, a_reply_must_keep_within_itself)
{
    struct {
        struct survey_reply head;
        struct heap_row row;
        char texts[8];
    } sound = {{.row_count = 1}, {.name = (const char *)1}, "Hash"}, reply = sound;

    cr_expect_eq(snapshot_unpack(&snapshot, (char *)&reply, sizeof(reply), LIMIT), 0);
    cr_expect_str_eq(snapshot.heap.rows.items[0].name, "Hash");
    cr_expect_eq(snapshot_unpack(&snapshot, (char *)&reply, sizeof(reply) - 4, LIMIT), -EBADMSG);
    reply.row.name = (const char *)9;
    cr_expect_eq(snapshot_unpack(&snapshot, (char *)&reply, sizeof(reply), LIMIT), -EBADMSG);
    reply = sound;
    reply.row.parent = 1;
    cr_expect_eq(snapshot_unpack(&snapshot, (char *)&reply, sizeof(reply), LIMIT), -EBADMSG);
    reply = sound;
    reply.head.row_count = 2;
    cr_expect_eq(snapshot_unpack(&snapshot, (char *)&reply, sizeof(reply), LIMIT), -EBADMSG);
}
