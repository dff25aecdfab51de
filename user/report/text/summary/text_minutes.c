#include "report/text/summary/text_minutes.h"

#include "base/clock.h"
#include "base/text/calendar.h"
#include "report/ranking/minutes.h"

#define MOST_MINUTES 5

static const char *const titles[] = {"CPU", "GVL wait", "GC", "in requests", "requests", "slowest"};

static bool is_shown(const struct profile *profile, int figure)
{
    static const enum metric of_figure[] = {METRIC_CPU, METRIC_GVL_WAIT, METRIC_GC};
    return figure < MINUTE_REQUEST_TIME ? profile->has_metric[of_figure[figure]] : profile->requests.count > 0;
}

static void add_figures(struct page *page, const struct profile *profile, const struct minute *minute)
{
    for (int figure = 0; figure < MINUTE_FIGURES; figure++) {
        if (is_shown(profile, figure))
            page_printf(page, " %*s", figure == MINUTE_REQUEST_TIME ? 11 : 9,
                        !minute ? titles[figure]
                                : (figure == MINUTE_REQUESTS ? units_exact : units_time)(minute->figures[figure]).text);
    }
}

void text_print_minutes(struct page *page, const struct profile *profile)
{
    struct minutes minutes;
    if (page_check(page, minutes_rank(&minutes, profile, MOST_MINUTES)) && minutes.count) {
        page_line(page, STYLE_PLAIN);
        add_figures(page, profile, NULL);
        page_title_row(page, STYLE_BOLD, "Worst minutes", "");
        vec_each(minute, &minutes) {
            char detail[64];
            snprintf(detail, sizeof(detail), "%s +%s", titles[minute->worst], units_time(minute->excess).text);
            add_figures(page, profile, minute);
            page_title_row(page, STYLE_PLAIN, calendar_text(profile->unix_start + minute->start, "%F %R").text, detail);
        }
        add_figures(page, profile, &minutes.usual);
        page_title_row(page, STYLE_DIM, "the median minute", "");
        page_table(page);
        page_printf(page, "  To see the first: --from %s --to %s",
                    calendar_text(profile->unix_start + minutes.items->start, "%FT%R").text,
                    calendar_text(profile->unix_start + minutes.items->end + 59 * NS_PER_S, "%R").text);
        page_line(page, STYLE_DIM);
    }
    vec_release(&minutes);
}
