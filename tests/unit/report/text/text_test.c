#include "report/text/dump.h"
#include "support/rendered.h"

static struct synthetic made;
static struct profile *profile;

static void set_up(void)
{
    synthetic_begin(&made, NULL);
}

static void tear_down(void)
{
    profile_free(profile);
}

TestSuite(text, .init = set_up, .fini = tear_down);
TestSuite(dump, .init = set_up, .fini = tear_down);

static uint32_t add_process(int pid, const char *command)
{
    return synthetic_thread(&made, synthetic_process(&made, pid, command), pid, NULL);
}

static const char *written(write_function *write, int columns)
{
    profile = profile ?: synthetic_load(&made, NULL);
    return rendered_by(write, profile, (struct write_options){.columns = columns});
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static size_t characters_in(const char *line)
{
    size_t count = 0;
    for (; *line != '\n'; line++)
        count += (*line & 0xc0) != 0x80;
    return count;
}

Test(text, no_line_is_wider_than_the_terminal)
{
    synthetic_add_rails(&made, 300);
    synthetic_sample(&made, 1,
                     "block (2 levels) in Some::Very::Deeply::Nested::Namespace::Of::Modules#and_a_long_method_name"
                     "@/app/lib/some/very/deeply/nested/namespace/of/a_file_with_a_name_that_goes_on.rb:1234",
                     900 * MS);
    for (int columns = 60; columns <= 140; columns++) {
        for (const char *line = written(write_text, columns); *line; line = strchr(line, '\n') + 1)
            cr_assert_leq(characters_in(line), (size_t)columns, "%.*s", (int)strcspn(line, "\n"), line);
    }
    assert_has(written(write_text, 80), "#and_a_long_method_name");
    assert_has(written(write_text, 80), "goes_on.rb:1234");
    assert_has(written(write_text, 0), "block (2 levels) in Some::Very::Deeply::Nested::Namespace::Of::Modules#and_a_");
}

Test(text, methods_have_their_shares_and_hottest_lines)
{
    uint32_t thread = add_process(100, "app");
    synthetic_sample(&made, thread, "A#a@/app/a.rb:2;B#b@/app/b.rb:13", 50 * MS);
    synthetic_sample(&made, thread, "A#a@/app/a.rb:2;B#b@/app/b.rb:14", 25 * MS);
    synthetic_sample(&made, thread, "A#a@/app/a.rb:4;c:IO#read;n:read", 25 * MS);
    assert_has(written(write_text, 0), "     75%     75%  B#b      b.rb:13\n     25%     25%  IO#read  from a.rb:4\n");
}

Test(text, native_rows_name_something_outside_the_interpreter)
{
    uint32_t thread = add_process(100, "app");
    synthetic_sample(&made, thread, "a;n:deflate;n:libc.so.6+0x1234", 30 * MS);
    synthetic_sample(&made, thread, "a;r:rb_st_lookup", 30 * MS);
    synthetic_sample(&made, thread, "a;r:libruby.so.3.4+0x99", 40 * MS);
    const char *text = written(write_text, 0);
    assert_has(text, "30%   30 ms  deflate  libc.so.6\n");
    assert_lacks(text, "+0x");
    assert_lacks(text, "rb_st_lookup");
}

Test(text, workers_of_one_server_share_their_tables)
{
    synthetic_sample(&made, add_process(100, "puma: worker 9"), "a", 10 * MS);
    synthetic_sample(&made, add_process(200, "puma: worker 10"), "b", 30 * MS);
    const char *text = written(write_text, 0);
    cr_assert(count_of(text, "\nProcess ") == 2 && count_of(text, "CPU by self") == 1, "%s", text);
    assert_has(text, "75%     75%  b");
}

Test(text, different_programs_do_not)
{
    synthetic_sample(&made, add_process(100, "puma"), "a", 10 * MS);
    synthetic_sample(&made, add_process(200, "sidekiq"), "b", 30 * MS);
    cr_assert_eq(count_of(written(write_text, 0), "CPU by self"), 2);
}

Test(text, many_processes_make_a_short_report)
{
    for (int pid = 100; pid < 600; pid++)
        synthetic_sample(&made, add_process(pid, "job"), "a", 10 * MS);
    const char *text = written(write_text, 0);
    cr_assert_lt(count_of(text, "\n"), 50, "%s", text);
    assert_has(text, "4.90 s");
    assert_has(text, "and 490 more");
}

Test(text, losses_and_cut_stacks_are_said)
{
    uint32_t thread = add_process(100, "app");
    store_add_sample(made.writer,
                     &(struct sample_event){SAMPLE_CPU, thread, 0, STACK_TRUNCATED, made.now, .weight = MS});
    store_add_loss(made.writer, LOSS_SAMPLES_RING, 3);
    const char *text = written(write_text, 0);
    assert_has(text, "1 CPU sample at 100 Hz, 3 lost");
    assert_has(text, "ring buffer was full: 3 (75%)");
    assert_has(text, "1 of 1 CPU samples (100%) had a stack that is cut short");
}

Test(text, a_table_says_how_far_chance_may_move_it_and_has_digits_to_suit)
{
    uint32_t thread = add_process(100, "app");
    for (int i = 0; i < 10000; i++)
        synthetic_sample(&made, thread, i < 4900 ? "a" : i < 9800 ? "b" : "c", MS);
    const char *text = written(write_text, 0);
    assert_has(text, "that a method calls (±1 point by chance)\n");
    assert_has(text, "     49%     49%  a\n");
    assert_has(text, "    2.0%    2.0%  c\n");
}

Test(text, unseen_thread_time_is_in_the_headline)
{
    synthetic_sample(&made, add_process(100, "app"), "a", 10 * MS);
    store_add_loss(made.writer, LOSS_WALL_NS, 2000 * MS);
    assert_has(written(write_text, 0), "1 CPU sample at 100 Hz; 2.00 s of thread time lost\n");
    assert_has(written(write_json, 0), "\"wall_s\": 2.0");
}

Test(text, a_known_amount_counts_in_the_total_and_is_no_sample)
{
    uint32_t thread = add_process(100, "app"), stack = synthetic_stack(&made, "[starting]");
    store_add_sample(made.writer, &(struct sample_event){SAMPLE_CPU, thread, stack, STACK_NO_SAMPLE | STACK_UNRESOLVED,
                                                         made.now, .weight = 30 * MS});
    synthetic_sample(&made, thread, "a", 10 * MS);
    const char *text = written(write_text, 0);
    assert_has(text, ": 1 CPU sample at");
    assert_has(text, "40.0 ms");
    assert_has(text, "Ruby 25%, kernel 0%, starting 75%");
    assert_lacks(text, "could not be named");
}

Test(text, a_line_that_is_not_known_is_said_to_be_so)
{
    synthetic_sample(&made, add_process(100, "app"), "j:A#a@/app/a.rb:0", 10 * MS);
    assert_has(written(write_text, 0), "A#a  a.rb, line not known\n");
    cr_assert_str_eq(folded(profile, .lines = true), "A#a (/app/a.rb)_[j] 10000\n");
}

Test(text, a_sampled_longest_wait_is_a_bound)
{
    uint32_t process = synthetic_process(&made, 100, "app");
    store_put_thread(made.writer,
                     &(struct thread_event){1, process, 100, .is_ruby = true, .gvl_longest_wait = 42 * MS});
    synthetic_span(&made, "a", (struct span_event){1, .state = THREAD_GVL_WAIT, .duration = 90 * MS});
    assert_has(written(write_text, 0), "longest wait at least 42.0 ms");
    assert_has(written(write_json, 0), "\"gvl_longest_wait_is_lower_bound\": true");
}

Test(text, failed_allocation_sampling_is_unknown_and_has_its_reason)
{
    synthetic_sample(&made, add_process(100, "app"), "a", 10 * MS);
    store_put_note(made.writer, &(struct note_event){1, NOTE_ALLOC, "No watchpoint was free.", 0});
    assert_has(written(write_json, 0), "\"alloc\": \"No watchpoint was free.\"");
    assert_has(rendered_by(write_json, profile, (struct write_options){.view.metric = METRIC_ALLOC}),
               "\"methods\": null");
    assert_has(rendered_by(write_text, profile, (struct write_options){.view.by = BY_THREAD}), " -  main (tid 100)");
}

Test(text, each_refusal_keeps_its_note)
{
    store_put_note(made.writer, &(struct note_event){0, NOTE_REFUSED, "Process 7 was not profiled.", 7});
    store_put_note(made.writer, &(struct note_event){0, NOTE_REFUSED, "Process 8 was not profiled.", 8});
    cr_assert_eq(count_of(written(write_text, 0), "was not profiled"), 2);
    assert_has(written(write_json, 0), "\"pid\": 8");
}

Test(text, what_is_estimated_has_no_figures_of_its_own_but_counts_in_sums)
{
    store_put_process(made.writer,
                      &(struct process_event){1, 100, .command = "app", .cpu = 7 * MS, .is_estimated = true});
    store_put_thread(made.writer, &(struct thread_event){1, 1, 100, .is_ruby = true, .is_estimated = true,
                                                         .start = SYNTHETIC_START, SYNTHETIC_START + 8 * MS});
    synthetic_sample(&made, 1, "a", 20 * MS);
    synthetic_span(&made, "a", (struct span_event){1, .state = THREAD_BLOCKED, .ticks = 1, .duration = 100 * MS});
    const char *json = written(write_json, 0);
    cr_assert(count_of(json, "\"wall_s\": null") == 2 && count_of(json, "too brief") == 2, "%s", json);
    assert_has(json, "\"cpu_s\": 0.007");
    cr_assert_str_eq(folded(profile, .metric = METRIC_WALL), "a 100000\n");
}

Test(dump, a_stopped_process_is_called_so)
{
    synthetic_span(&made, "a", (struct span_event){add_process(100, "app"), .state = THREAD_STOPPED, .duration = MS});
    assert_has(written(write_dump_text, 0), "The process is stopped or frozen");
    assert_has(written(write_dump_json, 0), "\"state\": \"stopped\"");
}

Test(dump, shows_each_threads_last_stack_and_the_holder)
{
    uint32_t main = add_process(100, "app"), other = synthetic_thread(&made, 1, 101, "other");
    synthetic_span(&made, "earlier", (struct span_event){main, .duration = MS});
    synthetic_span(&made, "A#a@/a.rb:2", (struct span_event){main, .state = THREAD_GVL_WAIT, .start = MS, MS});
    synthetic_span(&made, "B#b@/b.rb:3;d:vm_exec;c:Lib.call;n:read;k:schedule",
                   (struct span_event){other, .state = THREAD_BLOCKED, .start = MS, MS, .gvl_held = MS});
    cr_assert_str_eq(written(write_dump_text, 0), "app (pid 100, Ruby 3.4.8)\n"
                                                  "  The GVL is held by other (tid 101)\n"
                                                  "\n"
                                                  "  main (tid 100): waiting for the GVL\n"
                                                  "    A#a  /a.rb:2\n"
                                                  "\n"
                                                  "  other (tid 101): blocked, holds the GVL\n"
                                                  "    schedule  [kernel]\n"
                                                  "    read  [libc.so.6]\n"
                                                  "    Lib.call  /b.rb:3\n"
                                                  "    B#b  /b.rb:3\n");
    assert_has(written(write_dump_json, 0), "\"holder_tid\": 101");
}

Test(dump, a_name_cannot_steer_the_terminal)
{
    synthetic_add_hostile(&made);
    write_function *writers[] = {write_dump_text, write_dump_json};
    for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
        const char *text = written(writers[i], 80);
        assert_has(text, "semi;colon");
        cr_assert(!strpbrk(text, "\033\a\r\xff") && !strstr(text, "\xc2\x9b"));
    }
}
