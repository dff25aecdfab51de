#include "record/account/memory/survivors.h"

#include <criterion/criterion.h>

static struct survivors survivors;

static void begin(void)
{
    for (uint32_t serial = 1; serial <= 4; serial++)
        cr_assert_eq(survivors_add(&survivors, serial, &(struct followed){.sample.weight = 100}), 0);
}

static void end(void)
{
    survivors_release(&survivors);
}

TestSuite(survivors, .init = begin, .fini = end);

/* Takes the record, and returns the serials that are still followed, as the digits of a number. */
static unsigned after(struct survivors_record record)
{
    unsigned digits = 0;
    cr_assert_eq(survivors_take(&survivors, &record), 0);
    for (uint32_t serial = 1; serial <= 4; serial++)
        digits = map_get(&survivors.followed, serial) ? digits * 10 + serial : digits;
    return digits;
}

Test(survivors, an_object_is_dead_once_a_whole_collection_has_not_named_it)
{
    cr_expect_eq(after((struct survivors_record){.last_serial = 3, 1, .survivors = {{.serial = 1}}}), 1234);
    cr_expect_eq(after((struct survivors_record){.last_serial = 3, 1, .is_last = true, {{.serial = 3}}}), 134);
}

Test(survivors, only_a_major_collection_judges_the_old)
{
    struct survivors_record ageing = {.last_serial = 4, 2, .is_last = true, {{1, .is_old = true}, {.serial = 2}}};
    cr_expect_eq(after(ageing), 12);
    cr_expect_eq(after((struct survivors_record){.last_serial = 4, .is_last = true}), 1);
    cr_expect_eq(after((struct survivors_record){.last_serial = 4, .is_whole = true, true}), 0);
}
