#include "store/sqlite/reader.h"
#include "support/rendered.h"

static struct profile *profile;

static void tear_down(void)
{
    profile_free(profile);
}

TestSuite(filter, .fini = tear_down);
TestSuite(merge, .fini = tear_down);

static const struct profile *load(struct profile_filter filter)
{
    struct synthetic made;
    synthetic_begin(&made, NULL);
    uint32_t web = synthetic_process(&made, 100, "web"), job = synthetic_process(&made, 200, "job");
    uint32_t main = synthetic_thread(&made, web, 100, NULL), worker = synthetic_thread(&made, web, 42, "worker 1420");
    synthetic_sample(&made, main, "a;l:page=x;b", 10 * MS);
    synthetic_sample(&made, worker, "a;l:page=x&user=u;c", 10 * MS);
    synthetic_sample(&made, synthetic_thread(&made, job, 201, "worker 2"), "d;b", 10 * MS);
    synthetic_span(&made, "w", (struct span_event){worker, .state = THREAD_GVL_WAIT, .ticks = 4, .duration = 40 * MS});
    store_add_gc(made.writer, &(struct gc_event){job, .minor = 1, .start = SYNTHETIC_START + 25 * MS});

    profile_free(profile);
    return profile = synthetic_load(&made, &filter);
}

#define loaded(...) load((struct profile_filter){__VA_ARGS__})

Test(filter, pid_keeps_whole_processes_and_their_counters)
{
    cr_assert_str_eq(folded(loaded(.pids = (int32_t[]){100, 7}, .pid_count = 2)), "a;b 10000\na;c 10000\n");
    cr_assert(profile->processes.count == 1 && profile->gc_cycles.count == 0);
    cr_assert_eq(profile->processes.items->allocated_objects, 1000);
}

Test(filter, thread_is_a_tid_or_a_part_of_a_name)
{
    cr_assert_str_eq(folded(loaded(.thread = "worker")), "a;c 10000\nd;b 10000\n");
    cr_assert_str_eq(folded(loaded(.thread = "42")), "a;c 10000\n");
    cr_assert_str_eq(folded(loaded(.thread = "20")), "");
    cr_assert_str_eq(folded(loaded(.thread = "main")), "a;b 10000\n");
}

Test(filter, all_labels_must_hold)
{
    const char *labels[] = {"page=x", "user=u", "page=y"};
    cr_assert_str_eq(folded(loaded(.labels = labels, .label_count = 1)), "a;b 10000\na;c 10000\n");
    cr_assert_str_eq(folded(loaded(.labels = labels, .label_count = 2)), "a;c 10000\n");
    cr_assert_str_eq(folded(loaded(.labels = labels, .label_count = 3)), "");
}

Test(filter, labels_past_the_limit_are_left_out_and_that_is_told)
{
    cr_assert_not(loaded()->has_cut_labels);
    profile_free(profile);

    struct synthetic made;
    struct strbuf stack = {0};
    for (int i = 0; i < 65; i++)
        strbuf_printf(&stack, "l:key%d=x;", i);
    strbuf_add(&stack, "a");
    synthetic_begin(&made, NULL);
    synthetic_sample(&made, synthetic_thread(&made, synthetic_process(&made, 1, "web"), 1, NULL), stack.data, MS);
    profile = synthetic_load(&made, NULL);
    cr_assert(profile->has_cut_labels && vec_last(&profile->label_sets)->count == 64);
    strbuf_release(&stack);
}

Test(filter, focus_and_ignore_look_at_every_frame)
{
    cr_assert_str_eq(folded(loaded(.focus = "^b$")), "a;b 10000\nd;b 10000\n");
    cr_assert_str_eq(folded(loaded(.ignore = "^a$")), "d;b 10000\n");
    cr_assert_str_eq(folded(loaded(.focus = "b|c", .ignore = "d")), "a;b 10000\na;c 10000\n");
}

Test(filter, times_choose_samples_and_cut_spans)
{
    cr_assert_str_eq(folded(loaded(.from = 10 * MS, .to = 20 * MS)), "a;c 10000\n");
    cr_assert_str_eq(folded(profile, .metric = METRIC_WALL), "w 10000\n");
    cr_assert_str_eq(folded(profile, .metric = METRIC_GVL_WAIT), "w 10000\n");
    cr_assert(profile->duration == 10 * MS && profile->gc_cycles.count == 0);
    cr_assert(loaded(.from = 20 * MS)->duration == 20 * MS && profile->gc_cycles.count == 1);
}

Test(filter, a_counter_that_cannot_be_cut_is_unknown)
{
    cr_assert_eq(loaded(.to = 20 * MS)->processes.items->allocated_objects, FIGURE_UNKNOWN);
}

/* A recording of 10 ms that begins `offset` after the first. */
static struct store_reader *window(int64_t offset, const char *host, int pid, const char *frames)
{
    struct synthetic made;
    synthetic_begin(&made, NULL);
    store_put_recording(made.writer, &(struct recording_event){SYNTHETIC_START, SYNTHETIC_UNIX_START + offset, 10 * MS,
                                                               host, .has_cpu = true});
    synthetic_sample(&made, synthetic_thread(&made, synthetic_process(&made, pid, "app"), pid, NULL), frames, 10 * MS);
    store_add_loss(made.writer, LOSS_SAMPLES_RING, 3);
    return synthetic_read(&made);
}

static void merge(struct store_reader *first, struct store_reader *second)
{
    cr_assert_eq(profile_load((struct store_reader *[]){first, second}, 2, NULL, &profile), 0);
    store_reader_free(first);
    store_reader_free(second);
}

Test(filter, a_span_is_in_a_request_by_when_it_was_seen_wherever_it_lies)
{
    struct synthetic made;
    synthetic_begin_at(&made, NULL, SYNTHETIC_UNIX_START, true);
    uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 100, NULL);
    const int64_t taken = SYNTHETIC_START + 100 * MS;
    synthetic_span(&made, "c:Thread::Queue#pop",
                   (struct span_event){thread, .state = THREAD_BLOCKED, .ticks = 1, .start = 105 * MS, 20 * MS,
                                       .request = 1, .seen = taken - 1});
    synthetic_span(&made, "c:IO#gets",
                   (struct span_event){thread, .state = THREAD_BLOCKED, .ticks = 1, .start = 50 * MS, 7 * MS,
                                       .request = 1, .seen = taken});
    store_add_interval(made.writer, &(struct interval_event){INTERVAL_REQUEST, thread, .start = taken - 5 * MS, 15 * MS,
                                                             .labels = synthetic_stack(&made, "l:endpoint=orders"), 1,
                                                             .queued = 5 * MS});
    profile = synthetic_load(&made, &(struct profile_filter){.request = 1});
    cr_assert_eq(profile->spans.count, 1);
    cr_assert_eq(profile->spans.items[0].duration, 7 * MS);
}

Test(merge, windows_of_one_process_join_in_order_of_time)
{
    merge(window(50 * MS, "host", 100, "a;late"), window(0, "host", 100, "a;early"));
    cr_assert_str_eq(folded(profile), "a;early 10000\na;late 10000\n");
    cr_assert(profile->processes.count == 1 && profile->threads.count == 1);
    cr_assert(profile->samples.items[0].time == 0 && profile->samples.items[1].time == 50 * MS);
    cr_assert(profile->end == 60 * MS && profile->duration == 20 * MS);
    cr_assert(profile->processes.items->allocated_objects == 2000 && profile->losses[LOSS_SAMPLES_RING] == 6);
}

Test(merge, one_pid_on_two_hosts_is_two_processes_and_their_time_overlaps)
{
    merge(window(0, "one", 100, "a"), window(5 * MS, "two", 100, "a"));
    cr_assert_str_eq(folded(profile), "a 20000\n");
    cr_assert(profile->processes.count == 2 && profile->duration == 15 * MS);
}

Test(merge, rails_templates_lose_their_numbers)
{
    merge(window(0, "host", 100, "V#_app_views_a_html_erb___1234567890123_4560@/a.erb:1"),
          window(0, "host", 200, "V#_app_views_a_html_erb__987654321098_77@/a.erb:1"));
    cr_assert_str_eq(folded(profile), "V#_app_views_a_html_erb 20000\n");
}
