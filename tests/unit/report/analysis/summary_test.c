#include "report/analysis/methods.h"
#include "report/analysis/sites.h"
#include "report/findings/advice.h"
#include "support/rendered.h"

#define GEM "/usr/lib/ruby/gems/3.4.0/gems/rack-3.1.8/lib/rack.rb"

static struct synthetic made;
static uint32_t process, thread;
static struct profile *profile;
static struct summary summary;
static struct advice_list advice;

static void set_up(void)
{
    synthetic_begin(&made, NULL);
    process = synthetic_process(&made, 100, "app");
    thread = synthetic_thread(&made, process, 100, NULL);
}

static void tear_down(void)
{
    advice_release(&advice);
    summary_release(&summary);
    profile_free(profile);
}

TestSuite(summary, .init = set_up, .fini = tear_down);
TestSuite(methods, .init = set_up, .fini = tear_down);
TestSuite(advice, .init = set_up, .fini = tear_down);

static const struct process_summary *summarize(void)
{
    profile = synthetic_load(&made, NULL);
    cr_assert_eq(summary_build(&summary, profile), 0);
    cr_assert_eq(advice_build(&advice, profile, &summary), 0);
    return summary.processes;
}

/* Adds a thread that spends these milliseconds running, then waiting for the GVL, then blocked. */
static void add_thread(int64_t running, int64_t waiting, int64_t blocked)
{
    uint32_t id = synthetic_thread(&made, process, 100 + (int)made.threads, "thread");
    int64_t lengths[] = {[THREAD_RUNNING] = running, [THREAD_GVL_WAIT] = waiting, [THREAD_BLOCKED] = blocked},
            start = 0;
    for (size_t state = 0; state < ARRAY_SIZE(lengths); start += lengths[state++] * MS)
        synthetic_span(&made, "block in <main>@/app/a.rb:1;c:Kernel#sleep",
                       (struct span_event){id, .state = state, .start = start, lengths[state] * MS});
}

static void set_version(const char *version)
{
    store_put_process(made.writer, &(struct process_event){process, 100, .command = "app", version, "/app",
                                                           .gvl_method = METHOD_SAMPLED, METHOD_SAMPLED});
}

Test(summary, cpu_is_split_by_where_the_leaf_was)
{
    synthetic_sample(&made, thread, "a;d:vm_exec", 1);
    synthetic_sample(&made, thread, "a;j:b;c:Array#sort;r:qsort_r", 2);
    synthetic_sample(&made, thread, "a;g:(GC sweeping);n:free", 4);
    synthetic_sample(&made, thread, "a;y:rb_yjit_compile;n:malloc", 8);
    synthetic_sample(&made, thread, "j:a;c:String#+;n:memcpy", 16);
    synthetic_sample(&made, thread, "a;n:read;k:vfs_read", 32);
    const struct cpu_split *cpu = &summarize()->cpu;

    cr_assert(cpu->ruby == 3 && cpu->jit == 2 && cpu->gc == 4 && cpu->compiler == 8);
    cr_assert(cpu->native == 16 && cpu->kernel == 32 && cpu->libraries.count == 1);
    cr_assert_str_eq(cpu->libraries.items->name, "libc.so.6");
}

Test(summary, samples_taken_are_those_stored_and_those_lost)
{
    store_add_sample(made.writer,
                     &(struct sample_event){SAMPLE_CPU, thread, 0, STACK_TRUNCATED, made.now, .weight = 1});
    store_add_sample(made.writer,
                     &(struct sample_event){SAMPLE_ALLOC, thread, 0, STACK_TRUNCATED, made.now, .weight = 1});
    store_add_loss(made.writer, LOSS_SAMPLES_RING, 2);
    store_add_loss(made.writer, LOSS_SAMPLES_QUEUE, 4);
    summarize();
    cr_assert(summary.samples.taken == 7 && summary.samples.lost == 6 && summary.samples.truncated == 1);
}

Test(summary, a_timer_thread_is_idle_but_one_that_starves_for_the_gvl_is_not)
{
    add_thread(1000, 0, 0);
    add_thread(5, 900, 95);
    add_thread(0, 200, 800);
    const struct process_summary *sums = summarize();

    cr_assert(!summary.threads[1].is_idle && !summary.threads[2].is_idle && summary.threads[3].is_idle);
    cr_assert(sums->working[THREAD_GVL_WAIT] == 900 * MS && summary_working_time(sums) == 2000 * MS);
    cr_assert_eq(sums->total[METRIC_GVL_WAIT], 1100 * MS);
}

Test(summary, one_cycle_without_a_time_makes_the_sum_unknown)
{
    store_add_gc(made.writer, &(struct gc_event){process, .minor = 1, .cpu = 5, .mark = 2});
    store_add_gc(made.writer, &(struct gc_event){process, .major = 3, .major_by = "shady", .cpu = 7, FIGURE_UNKNOWN});
    const struct gc_summary *gc = &summarize()->gc;

    cr_assert(gc->minor == 1 && gc->major == 3 && gc->cpu == 12 && gc->mark == FIGURE_UNKNOWN);
    cr_assert(!strcmp(gc->major_by.items[0].name, "unknown") && gc->major_by.items[0].value == 2);
    cr_assert(!strcmp(gc->major_by.items[1].name, "shady") && gc->major_by.items[1].value == 1);
}

Test(summary, a_process_that_ended_unread_leaves_the_others_sums_known)
{
    struct process_summary sum;
    add_thread(100, 50, 0);
    store_put_process(made.writer, &(struct process_event){2, 200, .command = "ruby", .is_estimated = true});
    summarize();
    cr_assert_eq(summary_merge(&sum, &summary, (bool[]){true, true}), 0);
    cr_assert(sum.total[METRIC_GVL_WAIT] == 50 * MS && sum.gc.is_known);
    cr_assert_eq(summary_merge(&sum, &summary, (bool[]){false, true}), 0);
    cr_assert(sum.total[METRIC_GVL_WAIT] == FIGURE_UNKNOWN && !sum.gc.is_known);
}

Test(methods, recursion_counts_once_and_native_code_under_its_method)
{
    struct stack_weights weights;
    struct method_table table;
    synthetic_sample(&made, thread, "a;b;a;b;n:read", 4);
    synthetic_sample(&made, thread, "a", 2);
    synthetic_sample(&made, thread, "n:start", 1);
    summarize();
    cr_assert_eq(weights_of_metric(&weights, profile, METRIC_CPU, NULL), 0);
    cr_assert_eq(methods_tally(&table, profile, &weights, FRAMES_RUBY, KEY_FUNCTION), 0);
    vec_release(&weights);

    cr_assert(table.count == 3 && table.weight == 7);
    cr_assert_str_eq(profile->functions.items[table.items[0].function].name, "b");
    cr_assert(table.items[0].self == 4 && table.items[0].total == 4);
    cr_assert(table.items[1].self == 2 && table.items[1].total == 6);
    cr_assert(table.items[2].function == PROFILE_NONE && table.items[2].self == 1);
    vec_release(&table);
}

Test(methods, a_stack_is_charged_to_the_innermost_application_method)
{
    struct stack_weights weights;
    struct site_table sites;
    synthetic_sample(&made, thread, "Outer#a@/app/a.rb:2;Own#b@/app/b.rb:3;Rack#call@" GEM ":5;c:IO#read", 4);
    synthetic_sample(&made, thread, "Own#b@/app/b.rb:4", 2);
    synthetic_sample(&made, thread, "<main>@/app/bin/x:1;Rack#call@" GEM ":5", 1);
    summarize();
    cr_assert(weights_of_metric(&weights, profile, METRIC_CPU, NULL) == 0 && !sites_build(&sites, profile, &weights));

    cr_assert(sites.count == 2 && sites.items[0].weight == 6 && profile->frames.items[sites.items[0].frame].line == 3);
    cr_assert_str_eq(profile_function_of(profile, sites.items[0].frame)->name, "Own#b");
    cr_assert_str_eq(profile->functions.items[sites.items[0].leaf].name, "IO#read");
    cr_assert_str_eq(profile_function_of(profile, sites.items[1].frame)->name, "Rack#call");
    vec_release(&sites);
    vec_release(&weights);
}

static const struct advice *only_advice(const char *topic)
{
    summarize();
    cr_assert_eq(advice.count, 1);
    cr_assert_str_eq(advice.items->topic, topic);
    return advice.items;
}

static void add_hog(enum thread_state state, const char *frames)
{
    synthetic_span(
        &made, frames,
        (struct span_event){thread, .state = state, .duration = 1000 * MS, 1000 * MS, .gvl_blame = 900 * MS});
    add_thread(0, 900, 100);
}

Test(advice, a_healthy_process_gets_none)
{
    synthetic_sample(&made, thread, "a", 2900 * MS);
    add_thread(3000, 100, 900);
    store_add_gc(made.writer, &(struct gc_event){process, .minor = 9, .reason = "newobj", .cpu = 200 * MS});
    summarize();
    cr_assert_eq(advice.count, 0);
}

Test(advice, a_high_gvl_wait_names_the_holder)
{
    add_hog(THREAD_RUNNING, "Report#build@/app/report.rb:12;c:Integer#times");
    assert_has(only_advice("gvl")->finding, "45% of their time (900 ms)");
    assert_has(advice.items->finding, "Report#build (report.rb:12, 100%, mostly in Integer#times)");
    assert_has(advice.items->remedy, "RUBY_THREAD_TIMESLICE");
}

Test(advice, the_time_slice_cannot_be_set_before_3_4)
{
    set_version("3.3.9");
    add_hog(THREAD_RUNNING, "a");
    cr_assert_null(strstr(only_advice("gvl")->remedy, "TIMESLICE"));
}

Test(advice, a_holder_that_blocks_is_told_apart)
{
    add_hog(THREAD_BLOCKED, "a;c:Lib.call;n:read");
    summarize();
    assert_has(advice.items->remedy, "without releasing the GVL");
}

Test(advice, a_holder_on_the_run_queue_is_told_apart)
{
    add_hog(THREAD_RUN_QUEUE, "a");
    assert_has(only_advice("gvl")->remedy, "waits for a CPU");
    assert_lacks(advice.items->remedy, "quota");
}

Test(advice, a_throttled_holder_points_to_the_quota_alone)
{
    add_hog(THREAD_THROTTLED, "a");
    summarize();
    cr_assert_eq(advice.count, 2);
    vec_each(item, &advice) {
        assert_has(item->remedy, "the quota");
        assert_lacks(item->remedy, "load");
    }
}

Test(advice, a_stopped_holder_is_no_fault_of_the_gvl)
{
    add_hog(THREAD_STOPPED, "a");
    assert_has(only_advice("stopped")->finding, "stopped or frozen for 1.00 s");
}

Test(advice, a_slow_call_is_named)
{
    add_thread(500, 0, 3500);
    synthetic_span(&made, "Job#query@/app/job.rb:3;c:Kernel#sleep",
                   (struct span_event){thread, .state = THREAD_BLOCKED, .duration = 4000 * MS});
    assert_has(only_advice("wait")->finding, "(4.00 s). They wait most in Job#query (job.rb:3, 100%");
}

Test(advice, threads_that_get_no_cpu_are_noticed)
{
    add_thread(1000, 0, 0);
    synthetic_span(&made, "a", (struct span_event){thread, .state = THREAD_RUN_QUEUE, .duration = 3000 * MS});
    assert_has(only_advice("cpu")->finding,
               "of 4.00 s that they were ready to run, they spent 3.00 s on the run queue");
    assert_lacks(advice.items->remedy, "quota");
}

Test(advice, lost_samples_are_not_taken_for_a_lack_of_cpu)
{
    synthetic_sample(&made, thread, "a", 1000 * MS);
    add_thread(4000, 0, 0);
    store_add_loss(made.writer, LOSS_SAMPLES_RING, 300);
    summarize();
    cr_assert_eq(advice.count, 0);
}

static const char *remedy_for_majors(const char *version, const char *major_by)
{
    set_version(version);
    synthetic_sample(&made, thread, "a", 2000 * MS);
    for (int i = 0; i < 5; i++)
        store_add_gc(made.writer, &(struct gc_event){process, .major = 1, .major_by = major_by, .cpu = 30 * MS});
    return only_advice("gc")->remedy;
}

/* Eight major collections over so much of 2 s, each dearer than the last, and minor ones at the end. */
static void add_growth(int64_t length, uint32_t late_minors, int64_t each)
{
    store_add_gc(made.writer, &(struct gc_event){process, .minor = late_minors, .start = SYNTHETIC_START + 1950 * MS,
                                                 .cpu = late_minors * each});
    synthetic_sample(&made, thread, "a", 2000 * MS);
    for (int64_t i = 1; i <= 8; i++)
        store_add_gc(made.writer, &(struct gc_event){process, .major = 1, .major_by = "nofree",
                                                     .start = SYNTHETIC_START + length * i / 8, .cpu = i * 5 * MS});
    summarize();
}

Test(advice, a_heap_that_grows_to_the_end_may_be_a_leak)
{
    add_growth(1900 * MS, 0, 0);
    cr_assert_str_eq(advice.items->topic, "heap");
    assert_has(advice.items->remedy, "leak");
    vec_each(item, &advice)
        assert_lacks(item->remedy, "INIT_SLOTS");
}

Test(advice, so_may_one_whose_minor_collections_outgrow_its_major_ones)
{
    add_growth(500 * MS, 1, 50 * MS);
    cr_assert_str_eq(advice.items->topic, "heap");
}

Test(advice, with_too_few_collections_to_tell_no_setting_is_advised)
{
    add_growth(500 * MS, 1, MS);
    cr_assert_eq(advice.count, 1);
    assert_has(advice.items->remedy, "may still be growing");
}

Test(advice, many_minor_collections_after_the_last_major_one_end_the_growth)
{
    add_growth(1500 * MS, 20, MS);
    vec_each(item, &advice)
        cr_assert_str_neq(item->topic, "heap");
}

Test(advice, one_that_levels_off_should_start_larger)
{
    add_growth(500 * MS, 20, MS);
    cr_assert_eq(advice.count, 1);
    assert_has(advice.items->remedy, "start it larger");
}

Test(advice, shady_majors_point_to_the_ratio)
{
    cr_assert(strstr(remedy_for_majors("3.3.0", "shady"), "REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO"));
}

Test(advice, before_3_3_there_is_no_such_ratio)
{
    cr_assert(strstr(remedy_for_majors("3.2.9", "shady"), "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR"));
}

Test(advice, oldmalloc_majors_point_to_its_limit)
{
    cr_assert(strstr(remedy_for_majors("2.7.8", "oldmalloc"), "RUBY_GC_OLDMALLOC_LIMIT "));
}
