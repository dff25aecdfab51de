#include "report/text/text_requests.h"

#include "base/clock.h"
#include "base/text/calendar.h"
#include "report/format/titles.h"
#include "report/requests/split_text.h"

#define LONG_PROFILE (120 * NS_PER_S) /* has its times by the clock */

static void add_time(struct page *page, int64_t time)
{
    page_printf(page, " %8s", time == FIGURE_UNKNOWN ? "-" : units_time(time).text);
}

static void add_row(struct page *page, const struct profile *profile, const char *name, const struct time_split *split,
                    size_t count)
{
    struct strbuf detail = {0};
    split_describe(&detail, split, profile, count);
    page_check(page, detail.failed ? -ENOMEM : 0);
    page_title_row(page, STYLE_PLAIN, name, strbuf_text(&detail));
    strbuf_release(&detail);
}

static void print_endpoints(struct page *page, const struct profile *profile, const struct endpoints *endpoints,
                            size_t most)
{
    static const double shares[] = {0.5, 0.9, 0.99};
    size_t jobs = 0;
    vec_each(endpoint, endpoints)
        jobs += endpoint->is_job;
    page_line(page, STYLE_PLAIN);
    page_printf(page, " %7s %8s %8s %8s %8s", "count", "p50", "p90", "p99", "total");
    page_title_row(page, STYLE_BOLD, !jobs ? "Endpoint" : jobs == endpoints->count ? "Job" : "Endpoint or job", "");
    for (const struct endpoint *endpoint = endpoints->items; endpoint < endpoints->items + MIN(endpoints->count, most);
         endpoint++) {
        page_printf(page, " %7s", endpoint->count == FIGURE_UNKNOWN ? "-" : units_exact(endpoint->count).text);
        for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
            add_time(page, endpoint_percentile(endpoint, profile, shares[i]));
        add_time(page, endpoint->time.total);
        add_row(page, profile, endpoint->name, &endpoint->time, endpoint->seen);
    }
    page_table(page);
    if (endpoints->count > most) {
        page_printf(page, "  and %zu more, which `pf2-bpf requests` lists", endpoints->count - most);
        page_line(page, STYLE_DIM);
    }
}

void text_print_endpoints(struct page *page, const struct profile *profile, const bool *threads, size_t most)
{
    struct endpoints endpoints;
    if (page_check(page, endpoints_build(&endpoints, profile, threads)) && endpoints.count)
        print_endpoints(page, profile, &endpoints, most);
    endpoints_release(&endpoints);
}

static void print_slowest(struct page *page, const struct profile *profile, size_t count)
{
    struct endpoint all = {0};
    bool is_long = profile->grain || profile->end > LONG_PROFILE;
    page_check(page, requests_list_slowest(&all.requests, profile, count));
    page_line(page, STYLE_PLAIN);
    page_printf(page, " %7s %*s %8s", "id", is_long ? 14 : 8, "ended", "took");
    page_title_row(page, STYLE_BOLD, "Endpoint", "");
    for (size_t i = 0; i < all.requests.count; i++) {
        const struct profile_request *request = &profile->requests.items[all.requests.items[i]];
        struct time_split split;
        page_check(page, endpoint_split(&split, &all, profile, i, i + 1));
        page_printf(page, " %7u", request->id);
        if (is_long)
            page_printf(page, " %s", calendar_text(profile->unix_start + request->end, "%m-%d %T").text);
        else
            add_time(page, request->end);
        add_time(page, request->duration);
        add_row(page, profile, request->endpoint, &split, 1);
        vec_release(&split.peers);
    }
    page_table(page);
    page_printf(page, "For the profile of one: pf2-bpf report FILE --request ID --metric wall");
    page_line(page, STYLE_DIM);
    vec_release(&all.requests);
}

int write_requests_text(const struct profile *profile, const struct write_options *options, FILE *out)
{
    struct page page = page_open(options, out);
    struct caveat_list caveats;
    int64_t count = requests_count(profile);
    bool has_jobs = false;
    vec_each(request, &profile->requests)
        has_jobs |= request->is_job;
    page_printf(&page, "%s %s %s seen in %s%s", units_exact(count).text,
                has_jobs ? plural(count, "job", "requests and jobs") : plural(count, "request", "requests"),
                plural(count, "was", "were"), units_time(profile->duration).text,
                profile->is_filtered ? " (filtered)" : "");
    page_line(&page, STYLE_BOLD);
    describe_range(&page.line, profile);
    page_paragraph(&page, STYLE_DIM, "");
    if (options->slowest && count)
        print_slowest(&page, profile, options->slowest);
    else
        text_print_endpoints(&page, profile, NULL, SIZE_MAX);
    page_check(&page, caveats_of(&caveats, profile));
    page_caveats(&page, &caveats);
    caveats_release(&caveats);
    return page_close(&page);
}
