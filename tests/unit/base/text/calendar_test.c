#include "base/text/calendar.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"

#define NOON (INT64_C(1772712000) * NS_PER_S) /* of 2026-03-05, UTC */
#define HOUR (3600 * NS_PER_S)

static void live_in_paris(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
}

TestSuite(calendar, .init = live_in_paris);

static struct moment parsed(const char *text)
{
    struct moment moment;
    cr_assert_eq(calendar_parse(text, &moment), 0, "%s", text);
    return moment;
}

Test(calendar, a_date_is_local_unless_it_has_a_zone)
{
    const char *noons[] = {"2026-03-05 13:00", "2026/03/05 1pm", "2026-03-05t12:00:00z", "2026-03-05 12:00 UTC",
                           "2026-03-05T07:00-0500"};
    for (size_t i = 0; i < ARRAY_SIZE(noons); i++)
        cr_expect_eq(parsed(noons[i]).time, NOON, "%s", noons[i]);
    cr_expect_eq(parsed("2026-03-05").time, NOON - 13 * HOUR);
    cr_expect_eq(parsed("2026-03-05T12:00:00.000000001Z").time, NOON + 1);
}

Test(calendar, an_hour_that_is_skipped_or_repeated_is_refused)
{
    struct moment moment;
    cr_expect_eq(calendar_parse("2026-03-29 02:30", &moment), -ENOTUNIQ);
    cr_expect_eq(calendar_parse("2026-10-25 02:30", &moment), -ENOTUNIQ);
    cr_expect_eq(calendar_parse("2026-10-25 02:30+01:00", &moment), 0);
    cr_expect_eq(calendar_parse("2026-03-05 12:00 soon", &moment), -EINVAL);
}

Test(calendar, a_time_of_day_is_the_last_such_one)
{
    struct moment morning = parsed("9:00"), evening = parsed("20:00Z");
    cr_expect_eq(calendar_on_day(&morning, NOON, 0), NOON - 4 * HOUR);
    cr_expect_eq(calendar_on_day(&evening, NOON, 0), NOON - 16 * HOUR);
    cr_expect_eq(calendar_on_day(&evening, NOON, 1), NOON + 8 * HOUR);
}
