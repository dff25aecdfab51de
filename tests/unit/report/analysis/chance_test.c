#include <math.h>

#include "report/analysis/methods.h"
#include "support/rendered.h"

Test(chance, digits_end_where_the_error_begins)
{
    cr_expect_str_eq(chance_share(1234, 10000, 30).text, "12.3%");
    cr_expect_str_eq(chance_share(1234, 10000, 130).text, "12%");
    cr_expect_str_eq(chance_share(30, 10000, 130).text, "<1%");
    cr_expect_str_eq(chance_share(0, 10000, 0).text, "0%");
    cr_expect_str_eq(chance_weight(2745 * MS, 0, &unit_time).text, "2.75 s");
    cr_expect_str_eq(chance_weight(2745 * MS, 300 * MS, &unit_time).text, "2.7 s");
    cr_expect_str_eq(chance_weight(996 * MS, 30 * MS, &unit_time).text, "1.00 s");
    cr_expect_str_eq(chance_weight(12 * MS, 300 * MS, &unit_time).text, "10 ms");
    cr_expect_str_eq(chance_weight(227986, 4000, &unit_objects).text, "228000");
    cr_expect_str_eq(chance_weight(227986, 4000, &unit_bytes).text, "228 kB");
    cr_expect_str_eq(chance_weight(1500000000, 0, &unit_bytes).text, "1.50 GB");
    cr_expect_str_eq(chance_weight(0, 0, &unit_bytes).text, "0 B");
    cr_expect_str_eq(chance_points(31, 10000).text, "±0.4 points");
    cr_expect_str_eq(chance_margin(231 * MS, &unit_time).text, "±300 ms");
}

static uint64_t draw(uint64_t below)
{
    static uint64_t state;
    return hash_mix(++state) % below;
}

static struct method_row first_row(struct synthetic *made, enum metric metric, struct method_table *table)
{
    struct profile *profile = synthetic_load(made, NULL);
    struct stack_weights weights;
    cr_assert_eq(weights_of_metric(&weights, profile, metric, NULL), 0);
    cr_assert_eq(methods_tally(table, profile, &weights, FRAMES_RUBY, KEY_FUNCTION), 0);
    struct method_row row = table->items[0];
    vec_release(&weights);
    vec_release(table);
    profile_free(profile);
    return row;
}

/* The spread of 100 trials is known to 7%, so 25% is over three standard errors. */
Test(chance, the_error_is_twice_the_spread_of_repeated_recordings)
{
    enum {
        TRIALS = 100,
        SAMPLES = 200
    };
    double squares = 0, errors = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct synthetic made;
        struct method_table table;
        synthetic_begin(&made, NULL);
        uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 100, NULL);
        for (int i = 0; i < SAMPLES; i++)
            synthetic_sample(&made, thread, draw(100) < 80 ? "a" : "b", draw(10) ? MS : 5 * MS);
        struct method_row row = first_row(&made, METRIC_CPU, &table);
        squares += pow(share_of(row.total, table.weight) - 0.8, 2);
        errors += share_of(chance_error(&table.chance, row.total_variance), table.weight);
    }
    cr_assert_float_eq(errors / TRIALS / (2 * sqrt(squares / TRIALS)), 1, 0.25);
}

Test(chance, time_in_which_a_thread_did_not_move_adds_no_error)
{
    struct synthetic made;
    struct method_table table;
    synthetic_begin(&made, NULL);
    uint32_t thread = synthetic_thread(&made, synthetic_process(&made, 100, "app"), 100, NULL);
    synthetic_span(&made, "a", (struct span_event){thread, .state = THREAD_BLOCKED, .ticks = 1, .duration = 50 * MS});
    synthetic_span(&made, "a", (struct span_event){thread, .state = THREAD_BLOCKED, .start = 50 * MS, 9000 * MS});
    synthetic_span(&made, "b", (struct span_event){thread, .ticks = 100, .start = 9050 * MS, 1000 * MS});
    struct method_row row = first_row(&made, METRIC_WALL, &table);
    int64_t error = chance_error(&table.chance, row.total_variance);
    cr_assert(row.total == 9050 * MS && error > 0 && error <= 100 * MS);
}
