#include <criterion/criterion.h>

#include "record/account/memory/allocations.h"
#include "store/sqlite/reader.h"

#define FIRST 5000

static struct store_writer *writer;
static struct held_allocations held;
static int64_t by_site[4];

static void begin(void)
{
    cr_assert_eq(store_create(NULL, 0, 0, &writer), 0);
    store_put_recording(writer, &(struct recording_event){.host = "", .period = 1, .has_alloc = true});
    store_put_process(writer, &(struct process_event){.id = 1});
    store_put_thread(writer, &(struct thread_event){.id = 1, .process = 1});
}

static void end(void)
{
    allocations_forget(&held);
    if (writer)
        store_close(writer);
}

TestSuite(account_allocations, .init = begin, .fini = end);

/* A sample's time stands for its site. */
static void take(int times, int site, union allocation_value value)
{
    static struct stack_record record;
    struct sample_event sample = {.kind = SAMPLE_ALLOC, .thread = 1, .time = site};
    record.value = value.word;
    while (times--)
        cr_assert_eq(allocations_take(&held, &sample, &record), 0);
}

#define TAKE(times, site, ...) take(times, site, (union allocation_value){__VA_ARGS__})

static int64_t flush(uint64_t objects, size_t ractors, bool is_final)
{
    return allocations_flush(&held, writer, (struct allocation_count){FIRST, FIRST + objects, ractors, is_final});
}

static int add_sample(void *context, const struct sample_event *sample)
{
    (void)context;
    by_site[sample->time] += sample->weight;
    return 0;
}

static void read_back(void)
{
    struct store_reader *reader;
    cr_assert_eq(store_commit(writer, 10), 0);
    cr_assert_eq(store_open_writer(writer, &reader), 0);
    writer = NULL;
    cr_assert_eq(store_scan(reader, &(struct store_visitor){.sample = add_sample}, NULL), 0);
    store_reader_free(reader);
}

Test(account_allocations, each_pool_shares_out_its_own_count_and_the_rest_is_unknown)
{
    TAKE(100, 0, .counter = 0, .estimate = 3000, .counted = 1000);
    TAKE(100, 1, .counter = 0, .estimate = 1000, .counted = 1000);
    TAKE(100, 2, .counter = 4, .estimate = 900, .counted = 1000);
    cr_assert_eq(flush(307000, 1, true), 7000);
    read_back();
    cr_assert(by_site[0] == 150000 && by_site[1] == 50000 && by_site[2] == 100000);
}

Test(account_allocations, a_few_samples_are_not_stretched_over_what_went_unwatched)
{
    TAKE(9, 0, .estimate = 1000, .counted = 1000);
    TAKE(1, 0, .estimate = 1000, .counted = 991000);
    cr_assert_gt(flush(1000000, 1, true), 975000);
}

Test(account_allocations, the_objects_of_other_ractors_are_unknown)
{
    TAKE(100, 0, .estimate = 1000, .counted = 1200);
    cr_assert_eq(flush(120000, 2, true), 20000);
}

Test(account_allocations, objects_since_the_last_sample_wait_for_the_next)
{
    TAKE(100, 0, .estimate = 1000, .counted = 1000);
    cr_assert_eq(flush(105000, 1, false), 0);
    TAKE(10, 1, .estimate = 1000, .counted = 1000);
    cr_assert_eq(flush(110000, 1, true), 0);
    read_back();
    cr_assert_eq(by_site[1], 10000);
}

Test(account_allocations, with_no_samples_most_is_unknown_at_once_and_all_in_the_end)
{
    int64_t early = flush(10000000, 1, false);
    cr_assert_gt(early, 7000000);
    cr_assert_eq(early + flush(10000000, 1, true), 10000000);
}

Test(account_allocations, weights_never_exceed_the_counter)
{
    TAKE(3, 0, .estimate = MOST_ESTIMATED, .counted = MOST_COUNTED);
    TAKE(3, 1, .counter = 7, .estimate = MOST_ESTIMATED, .counted = MOST_COUNTED);
    int64_t unknown = flush(1001, 1, true);
    read_back();
    cr_assert(unknown <= 2 && by_site[0] + by_site[1] + unknown == 1001);
}

Test(account_allocations, repeats_of_a_spot_are_one_sample)
{
    TAKE(1, 0, .spot = 1, .estimate = 1000, .counted = 1000);
    TAKE(1, 1, .spot = 2, .estimate = 1000, .counted = 1000);
    TAKE(3, 0, .spot = 1, .is_repeat = true, .estimate = 1000, .counted = 1000);
    cr_assert_eq(held.pools[0].samples.count, 2);
    cr_assert_eq(flush(5000, 1, true), 0);
    read_back();
    cr_assert(by_site[0] == 4000 && by_site[1] == 1000);
}
