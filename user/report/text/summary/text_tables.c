#include "base/text/units.h"
#include "report/load/names.h"
#include "report/ranking/labels.h"
#include "report/ranking/outline.h"
#include "report/text/summary/text.h"
#include "report/waits/subjects.h"

#define MIN_TOPIC_SHARE 0.02 /* of the working threads' time: less does not get a table */

/* A table whose rows are being gathered. */
struct table {
    const struct section *section;
    int64_t whole;
    const struct chance *chance;
    int64_t largest_error;
};

static int64_t error_of(struct table *table, double variance)
{
    int64_t error = chance_error(table->chance, variance);
    table->largest_error = MAX(table->largest_error, error);
    return error;
}

/* The heading gives the largest error of the figures below it. */
static void print_table(const struct table *table, const char *title, const char *what)
{
    struct page *page = table->section->page;
    if (!page->rows.count)
        return;
    page_line(page, STYLE_PLAIN);
    page_printf(page, "%s%s (%s)", title, what, chance_verdict(table->largest_error, table->whole).text);
    page_paragraph(page, STYLE_BOLD, "  ");
    page_table(page);
}

/* A method is placed at its hottest line. A C method has none, and is placed at its chief caller if it has one. */
static void add_method_place(struct strbuf *place, const struct section *section, const struct method_row *row,
                             bool is_by_self)
{
    const struct profile *profile = section->profile;
    const struct profile_function *function = &profile->functions.items[row->function];
    const struct profile_frame *frame = &profile->frames.items[row->frame];
    const char *directory = section->process.directory;
    if (function->kind == FRAME_RUBY && is_by_self) {
        frame_place(place, profile, row->frame, directory);
    } else if (function->kind == FRAME_RUBY) {
        path_place(place, function->path, function->first_line, directory);
    } else if (is_by_self && *frame->path && row->frame_self * 2 > row->self) {
        strbuf_add(place, "from ");
        frame_place(place, profile, row->frame, directory);
    }
}

static void add_method_row(struct table *table, const struct method_row *row, bool is_by_self)
{
    const struct section *section = table->section;
    struct strbuf place = {0};
    const char *name = "[native]";
    if (row->function != PROFILE_NONE) {
        name = section->profile->functions.items[row->function].name;
        add_method_place(&place, section, row, is_by_self);
    }
    int64_t total_error = error_of(table, row->total_variance);
    int64_t self_error = method_self_error(row, error_of(table, row->self_variance), total_error);
    page_printf(section->page, "  %6s %7s", chance_share(row->self, table->whole, self_error).text,
                chance_share(row->total, table->whole, total_error).text);
    page_row(section->page, STYLE_PLAIN, name, strbuf_text(&place));
    strbuf_release(&place);
}

static void print_method_table(const struct section *section, const struct method_table *methods, bool is_by_self,
                               const char *what)
{
    struct table rows = {section, methods->weight, &methods->chance, 0};
    page_printf(section->page, "  %6s %7s", "self", "total");
    page_row(section->page, STYLE_DIM, "", "");
    vec_each(row, methods)
        add_method_row(&rows, row, is_by_self);
    print_table(&rows, metrics[section->view->metric].title, what);
}

static void add_weight(struct table *table, int64_t weight, double variance, enum metric unit)
{
    int64_t error = error_of(table, variance);
    page_printf(table->section->page, "  %6s %7s", chance_share(weight, table->whole, error).text,
                chance_weight(weight, error, metrics[unit].unit).text);
}

static void print_native(const struct section *section, const struct stack_weights *weights)
{
    const struct profile *profile = section->profile;
    struct method_table table;
    page_check(section->page, outline_native(&table, profile, weights, section->view->frames));
    struct table rows = {section, table.weight, &table.chance, 0};
    vec_each(row, &table) {
        const struct profile_function *function = &profile->functions.items[row->function];
        add_weight(&rows, row->self, row->self_variance, section->view->metric);
        page_row(section->page, STYLE_PLAIN, function->name,
                 function->kind == FRAME_KERNEL ? "kernel" : path_base(profile->modules.items[function->module].path));
    }
    print_table(&rows, metrics[section->view->metric].title, " in native libraries and the kernel");
    vec_release(&table);
}

static void print_methods(const struct section *section, const struct stack_weights *weights)
{
    struct outline outline;
    page_check(section->page, outline_methods(&outline, section->profile, weights, section->view->lines));
    print_method_table(section, &outline.by_self, true, " by self, with the native code that a method calls");
    print_method_table(section, &outline.by_total, false,
                       outline.is_own_only ? " by total, in the application's own code" : " by total");
    vec_release(&outline.by_self);
    vec_release(&outline.by_total);
    if (section->view->frames != FRAMES_RUBY)
        print_native(section, weights);
}

static void add_site_row(const struct section *section, const struct site *site)
{
    const struct profile *profile = section->profile;
    const char *leaf = site_has_telling_leaf(site, profile) ? profile->functions.items[site->leaf].name : NULL;
    if (site->frame == PROFILE_NONE) {
        page_row(section->page, STYLE_PLAIN, leaf ?: "[native]", "");
        return;
    }
    struct strbuf place = {0};
    frame_place(&place, profile, site->frame, section->process.directory);
    page_call_row(section->page, profile_function_of(profile, site->frame)->name, leaf, strbuf_text(&place));
    strbuf_release(&place);
}

/* Takes over `weights`, which `error` may say could not be filled. */
static void print_sites(const struct section *section, const char *title, enum metric unit,
                        struct stack_weights *weights, int error)
{
    struct site_table sites = {0};
    page_check(section->page, error ? error : outline_sites(&sites, section->profile, weights));
    struct table rows = {section, sites.weight, &sites.chance, 0};
    vec_each(site, &sites) {
        add_weight(&rows, site->weight, site->variance, unit);
        add_site_row(section, site);
    }
    print_table(&rows, title, "");
    vec_release(&sites);
    vec_release(weights);
}

static void print_metric_sites(const struct section *section, const char *title, enum metric metric)
{
    struct stack_weights weights = {0};
    int error = weights_of_metric(&weights, section->profile, metric, section->threads);
    print_sites(section, title, metric, &weights, error);
}

/* The working threads, or the idle ones if there are no others. NULL when out of memory. */
static bool *choose_threads(const struct section *section)
{
    const struct profile *profile = section->profile;
    bool *threads = calloc(profile->threads.count + 1, sizeof(*threads));
    for (size_t i = 0; threads && i < profile->threads.count; i++)
        threads[i] =
            section->threads[i] && section->summary->threads[i].is_idle == !summary_working_time(&section->sums);
    return threads;
}

static void print_waits(const struct section *section, const char *title, enum thread_state state, bool is_idle)
{
    const struct profile *profile = section->profile;
    struct stack_weights weights = {0};
    bool *threads = choose_threads(section);
    int error = !threads                   ? -ENOMEM
                : state == THREAD_GVL_WAIT ? weights_of_metric(&weights, profile, METRIC_GVL_WAIT, threads)
                                           : weights_of_state(&weights, profile, state, is_idle, threads);
    print_sites(section, title, METRIC_WALL, &weights, error);
    free(threads);
}

static void add_subject_row(struct table *rows, const struct wait_row *row, const bool *threads)
{
    const struct section *section = rows->section;
    struct stack_weights weights = {0};
    struct site_table sites = {0};
    struct strbuf place = {0};
    page_check(section->page, weights_of_wait(&weights, section->profile, row->wait, 0, threads)
                                  ?: sites_build(&sites, section->profile, &weights));
    if (sites.count && sites.items->frame != PROFILE_NONE) {
        strbuf_printf(&place, "%s ", sites.items->weight * 10 >= sites.weight * 9 ? "from" : "most from");
        frame_place(&place, section->profile, sites.items->frame, section->process.directory);
    }
    add_weight(rows, row->weight, row->variance, METRIC_WALL);
    page_row(section->page, STYLE_PLAIN, section->profile->waits.items[row->wait].title, strbuf_text(&place));
    strbuf_release(&place);
    vec_release(&sites);
    vec_release(&weights);
}

/* Left out if it would only repeat the names of methods, as for sleeps and queues. */
static void print_subjects(const struct section *section)
{
    struct wait_table waits = {0};
    bool *threads = choose_threads(section), tells_more = false;
    page_check(section->page, threads ? subjects_rank(&waits, section->profile, METRIC_WALL, threads) : -ENOMEM);
    vec_keep(&waits, kept < OUTLINE_ROWS && share_of(row->weight, waits.weight) >= MIN_TOPIC_SHARE);
    vec_each(row, &waits)
        tells_more |= section->profile->waits.items[row->wait].kind != WAIT_FOR_OTHER;
    struct table rows = {section, waits.weight, &waits.chance, 0};
    for (size_t i = 0; tells_more && i < waits.count; i++)
        add_subject_row(&rows, &waits.items[i], threads);
    print_table(&rows, "What they were blocked on", "");
    vec_release(&waits);
    free(threads);
}

static void print_fibers(const struct section *section)
{
    struct stack_weights weights = {0};
    int error = weights_of_working_fibers(&weights, section->profile, section->threads);
    print_sites(section, "Suspended fibers", METRIC_FIBER_WAIT, &weights, error);
}

static void print_classes(const struct section *section, const char *title, enum metric metric)
{
    struct label_table classes = {0};
    page_check(section->page, labels_rank(&classes, section->profile, metric, "class", section->threads));
    struct table rows = {section, classes.weight, &classes.chance, 0};
    vec_keep(&classes, kept < OUTLINE_ROWS && share_of(row->weight, classes.weight) >= MIN_TOPIC_SHARE);
    vec_each(row, &classes) {
        add_weight(&rows, row->weight, row->variance, metric);
        page_row(section->page, STYLE_PLAIN, row->value ?: "[unknown]", "");
    }
    print_table(&rows, title, "");
    vec_release(&classes);
}

static void print_memory(const struct section *section)
{
    const int64_t *total = section->sums.total;
    if (total[METRIC_ALLOC_BYTES] > 0) {
        print_metric_sites(section, "Allocating (bytes, estimated)", METRIC_ALLOC_BYTES);
        print_classes(section, "Bytes allocated, by class", METRIC_ALLOC_BYTES);
    }
    if (total[METRIC_RETAINED] > 0) {
        print_metric_sites(section, "Made, and still alive at the end (objects, estimated)", METRIC_RETAINED);
        print_metric_sites(section, "Made, and still alive at the end (bytes, estimated)", METRIC_RETAINED_BYTES);
        print_classes(section, "Bytes still alive, by class", METRIC_RETAINED_BYTES);
    }
    if (total[METRIC_FAULTS] > 0)
        print_metric_sites(section, "Page faults", METRIC_FAULTS);
}

static void print_idle_threads(const struct section *section)
{
    struct idle_threads idle = outline_idle_threads(section->profile, section->summary, section->threads);
    page_line(section->page, STYLE_PLAIN);
    for (const struct thread_pool *pool = idle.pools; pool < idle.pools + idle.count; pool++) {
        page_printf(section->page, "%s", pool > idle.pools ? ", " : "");
        if (pool->count == 1)
            page_printf(section->page, "%s", pool->name);
        else
            page_printf(section->page, "%.*s (%zu)", (int)pool->length, pool->name, pool->count);
    }
    if (idle.others)
        page_printf(section->page, " and %zu more", idle.others);
    page_paragraph(section->page, STYLE_DIM, "  Idle threads: ");
}

void text_print_tables(const struct section *section)
{
    const struct process_summary *sums = &section->sums;
    int64_t working = summary_working_time(sums);
    struct stack_weights weights = {0};
    page_check(section->page, weights_of_metric(&weights, section->profile, section->view->metric, section->threads));
    if (weights.count)
        print_methods(section, &weights);
    vec_release(&weights);

    if (sums->total[METRIC_GVL_WAIT] > 0 && share_of(sums->working[THREAD_GVL_WAIT], working) >= MIN_TOPIC_SHARE) {
        print_metric_sites(section, "Holding the GVL while others waited", METRIC_GVL_BLAME);
        print_waits(section, "Working threads waiting for the GVL", THREAD_GVL_WAIT, false);
    }
    if (share_of(sums->working[THREAD_BLOCKED] - sums->working_idle, working) >= MIN_TOPIC_SHARE) {
        print_waits(section, "Working threads blocked", THREAD_BLOCKED, false);
        print_subjects(section);
    }
    if (share_of(sums->total[METRIC_LOCK_WAIT], working) >= MIN_TOPIC_SHARE)
        print_metric_sites(section, "Holding a lock while others waited", METRIC_LOCK_BLAME);
    if (section->process.has_scheduler && sums->total[METRIC_FIBER_WAIT] > 0)
        print_fibers(section);
    if (share_of(sums->working_idle, working) >= MIN_TOPIC_SHARE)
        print_waits(section, "Working threads waiting for work", THREAD_BLOCKED, true);
    if (share_of(sums->working[THREAD_STOPPED], working) >= MIN_TOPIC_SHARE)
        print_waits(section, "Stopped in", THREAD_STOPPED, false);
    if (share_of(sums->total[METRIC_GC], sums->total[METRIC_CPU] > 0 ? sums->total[METRIC_CPU] : working) >=
        MIN_TOPIC_SHARE)
        print_metric_sites(section, "Setting off GC", METRIC_GC);
    if (sums->alloc_samples)
        print_metric_sites(section, "Allocating (objects, estimated)", METRIC_ALLOC);
    print_memory(section);
    /* In a process that does nothing else, where they wait is the answer. */
    if (sums->idle_threads && sums->total[METRIC_WALL] > 0 && working == 0)
        print_waits(section, "Idle threads blocked", THREAD_BLOCKED, true);
    if (sums->idle_threads && sums->total[METRIC_WALL] > 0)
        print_idle_threads(section);
}
