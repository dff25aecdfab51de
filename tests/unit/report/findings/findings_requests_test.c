#include "report/findings/advice.h"
#include "support/rendered.h"

#define ORDERS "Orders#index@/app/orders.rb:2;"
#define CUSTOMERS "Orders#index@/app/orders.rb:3;Order#customer@/app/order.rb:7;"
#define QUERY "c:PG::Connection#exec"

struct stretch {
    const char *frames;
    enum thread_state state;
    uint32_t ticks; /* of 10 ms */
};

/* The finding on one request of 41 round trips, which spent its time so. The text lasts until the next call. */
static const char *finding_on(uint32_t port, const struct stretch *stretches)
{
    static struct strbuf text;
    const struct resource database = {RESOURCE_TCP, port, "10.0.0.7", END_CALLER};
    struct synthetic made;
    int64_t at = 0;
    synthetic_begin_at(&made, NULL, SYNTHETIC_UNIX_START, true);
    uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 100, NULL);
    for (; stretches->frames; at += 10 * MS * stretches++->ticks) {
        struct span_event span = {thread,      .state = stretches->state,  .ticks = stretches->ticks,
                                  .start = at, 10 * MS * stretches->ticks, .request = 1};
        if (span.state == THREAD_BLOCKED)
            store_intern_resource(made.writer, &database, &span.resource);
        synthetic_span(&made, stretches->frames, span);
    }
    store_add_interval(made.writer, &(struct interval_event){INTERVAL_REQUEST, thread, .start = SYNTHETIC_START, at,
                                                             .labels = synthetic_stack(&made, "l:endpoint=orders"), 1});
    store_add_interval(made.writer, &(struct interval_event){INTERVAL_WAIT, thread, .start = SYNTHETIC_START, at / 2,
                                                             .parent = 1, 41, .resource = database});

    struct profile *profile = synthetic_load(&made, NULL);
    struct summary summary;
    struct advice_list list = {0};
    cr_assert_eq(summary_build(&summary, profile) ?: advice_build(&list, profile, &summary), 0);
    strbuf_truncate(&text, 0);
    vec_each(advice, &list)
        strbuf_add(&text, strcmp(advice->topic, "round_trips") == 0 ? advice->finding : "");
    advice_release(&list);
    summary_release(&summary);
    profile_free(profile);
    return strbuf_text(&text);
}

#define finding_of(port, ...) finding_on(port, (struct stretch[]){__VA_ARGS__, {0}})

Test(round_trips, a_line_that_both_waits_and_works_is_named_once)
{
    const char *text = finding_of(5432, {CUSTOMERS QUERY, THREAD_BLOCKED, 40}, {CUSTOMERS QUERY, THREAD_RUNNING, 20});
    assert_has(text, "That wait is most in Order#customer (");
    assert_lacks(text, "client library");
}

Test(round_trips, one_stray_wait_does_not_decide_the_line)
{
    const char *text = finding_of(7000, {ORDERS QUERY, THREAD_BLOCKED, 1}, {CUSTOMERS QUERY, THREAD_RUN_QUEUE, 50},
                                  {ORDERS "c:String#gsub", THREAD_RUNNING, 200});
    assert_has(text, "The client library works most for Order#customer (");
    assert_lacks(text, "Orders#index");
}

Test(round_trips, one_slow_query_does_not_hide_the_quick_ones)
{
    const char *text = finding_of(5432, {ORDERS QUERY, THREAD_BLOCKED, 500}, {CUSTOMERS QUERY, THREAD_BLOCKED, 10},
                                  {CUSTOMERS QUERY, THREAD_RUNNING, 20}, {ORDERS "c:Redis#get", THREAD_RUNNING, 90});
    assert_has(text, "That wait is most in Orders#index (");
    assert_has(text, "The client library works most for Order#customer (");
}

Test(round_trips, without_a_known_client_the_line_is_that_of_most_time)
{
    const char *text =
        finding_of(7000, {ORDERS "c:IO#gets", THREAD_BLOCKED, 2}, {CUSTOMERS "c:IO#write", THREAD_RUNNING, 50});
    assert_has(text, "Its time is in Order#customer (");
    assert_lacks(text, "That wait");
}
