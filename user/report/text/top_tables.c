#include "report/text/top_tables.h"

#include <math.h>

#include "base/text/units.h"
#include "report/analysis/calls.h"
#include "report/analysis/methods.h"
#include "report/load/names.h"
#include "report/ranking/groups.h"
#include "report/text/page.h"
#include "report/text/text_requests.h"

#define SHOWN_ENDPOINTS 5
#define MAX_METHODS 500
#define MIN_REST 0.02
#define ONE_THREAD 1.1 /* of the window: more is the load of several */

struct builder {
    const struct profile *profile;
    const struct top_choice *choice;
    struct summary summary;
    struct group_vec processes, threads; /* by the metric, falling */
    bool *is_chosen;                     /* by thread */
    const char *directory;               /* of the first process that is chosen */
    int64_t duration;                    /* of the window, less the time before any process was being sampled */
    struct page page;

    /* Of the table that is being written. */
    struct id_vec *subjects;
    const struct chance *chance; /* of the methods' */
    int64_t whole, largest_error;
};

static bool has_process(const struct builder *builder, uint32_t process)
{
    return !builder->choice->pid || builder->profile->processes.items[process].pid == builder->choice->pid;
}

static bool has_thread(const struct builder *builder, const struct thread_event *thread)
{
    const struct top_choice *choice = builder->choice;
    if (!has_process(builder, thread->process))
        return false;
    return !choice->thread ||
           (thread->tid == choice->tid && (thread->tid || strcmp(thread_name(thread), choice->thread) == 0));
}

static int survey(struct builder *builder)
{
    const struct profile *profile = builder->profile;

    builder->duration = profile->processes.count > 0 ? 0 : profile->duration;
    vec_each(process, &profile->processes)
        builder->duration = MAX(builder->duration, MIN(profile->end - process->start, profile->duration));
    vec_each(thread, &profile->threads) {
        builder->is_chosen[thread->id] = has_thread(builder, thread);
        if (builder->is_chosen[thread->id] && !builder->directory)
            builder->directory = profile->processes.items[thread->process].directory;
    }
    TRY(groups_by_weight(&builder->processes, profile, BY_PROCESS, builder->choice->metric));
    return groups_by_weight(&builder->threads, profile, BY_THREAD, builder->choice->metric);
}

/*
 * A time as a share of the window: 100% is one core, or one thread, all the time. The rest of the window bounds its
 * error, since a thread that does one thing throughout leaves nothing to chance.
 */
static void add_load(struct builder *builder, int64_t time, double variance)
{
    double rest =
        share_of(time, builder->duration) > ONE_THREAD ? 1 : fmax(1 - share_of(time, builder->duration), MIN_REST);
    int64_t error = time == FIGURE_UNKNOWN ? 0 : chance_error_alone(variance * rest);
    builder->whole = builder->duration;
    builder->largest_error = MAX(builder->largest_error, error);
    page_printf(&builder->page, " %9s",
                time == FIGURE_UNKNOWN ? "-" : chance_share(time, builder->duration, error).text);
}

static int64_t error_of(struct builder *builder, double variance)
{
    int64_t error = chance_error(builder->chance, variance);
    builder->largest_error = MAX(builder->largest_error, error);
    return error;
}

/* Ends the table's heading, which is its first row, with the largest error below it. */
static void add_verdict(struct builder *builder)
{
    char *title;
    if (builder->page.rows.count < 2 || !builder->largest_error)
        return;
    struct page_row *heading = builder->page.rows.items;
    if (page_check(&builder->page, asprintf(&title, "%s (%s)", heading->name,
                                            chance_points(builder->largest_error, builder->whole).text))) {
        free(heading->name);
        heading->name = title;
    }
}

static void add_row(struct builder *builder, uint32_t subject, const char *name, const char *place)
{
    page_row(&builder->page, STYLE_PLAIN, name, place);
    page_check(&builder->page, vec_push(builder->subjects, subject));
}

static void write_head(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    const struct sample_counts *samples = &builder->summary.samples;
    struct page *page = &builder->page;
    struct caveat_list caveats;

    page_printf(page, "pf2-bpf top: the last %s, %zu %s, %s samples, %s lost", units_time(builder->duration).text,
                profile->processes.count, plural((int64_t)profile->processes.count, "process", "processes"),
                units_exact((int64_t)samples->taken).text, units_exact((int64_t)samples->lost).text);
    if (profile->losses[LOSS_WALL_NS])
        page_printf(page, "; %s of thread time lost", units_time((int64_t)profile->losses[LOSS_WALL_NS]).text);
    page_line(page, STYLE_PLAIN);
    if (profile->processes.count == 0) {
        page_printf(page, "No Ruby is running yet.");
        page_line(page, STYLE_PLAIN);
    }
    page_check(page, caveats_build(&caveats, profile, &builder->summary));
    vec_each(caveat, &caveats) {
        page_printf(page, "%s", *caveat);
        page_line(page, STYLE_PLAIN);
    }
    caveats_release(&caveats);
    text_print_endpoints(page, profile, builder->is_chosen, SHOWN_ENDPOINTS);
}

static void write_processes(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct page *page = &builder->page;

    page_printf(page, " %7s %9s %9s %9s %9s %8s %8s", "PID", "CPU", "GVL WAIT", "GC", "OBJECTS/S", "RSS", "LIVE");
    page_row(page, STYLE_PLAIN, "COMMAND", "RUBY");
    vec_each(group, &builder->processes) {
        const struct process_event *process = &profile->processes.items[group->id];
        const struct summary *summary = &builder->summary;
        int64_t objects = (int64_t)(share_of(process->allocated_objects, builder->duration) * 1e9);

        page_printf(page, "%c%7d", process->pid == builder->choice->pid ? '*' : ' ', process->pid);
        add_load(builder, summary_own_total(profile, summary, process->id, METRIC_CPU), 0);
        add_load(builder, summary_own_total(profile, summary, process->id, METRIC_GVL_WAIT),
                 group->variance[METRIC_GVL_WAIT]);
        add_load(builder, summary_own_total(profile, summary, process->id, METRIC_GC), 0);
        page_printf(page, " %9s", process->allocated_objects == FIGURE_UNKNOWN ? "-" : units_count(objects).text);
        const struct size_summary *sizes = &summary->processes[process->id].sizes;
        page_printf(page, " %8s %8s", sizes->rss.last == FIGURE_UNKNOWN ? "-" : units_bytes(sizes->rss.last).text,
                    sizes->objects.last == FIGURE_UNKNOWN ? "-" : units_count(sizes->objects.last).text);
        add_row(builder, process->id, process->command, process->ruby_version ?: "");
    }
}

static void write_threads(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct page *page = &builder->page;

    page_printf(page, " %7s %9s %9s %9s %9s", "TID", "CPU", "GVL WAIT", "GVL HELD", "BLOCKED");
    page_row(page, STYLE_PLAIN, "THREAD", "PID");
    vec_each(group, &builder->threads) {
        const struct thread_event *thread = &profile->threads.items[group->id];
        const struct thread_summary *sums = &builder->summary.threads[thread->id];
        char pid[16];
        if (!has_process(builder, thread->process))
            continue;

        page_printf(page, "%c", builder->choice->thread && builder->is_chosen[thread->id] ? '*' : ' ');
        page_printf(page, thread->tid ? "%7d" : "    M:N", thread->tid);
        add_load(builder, sums->cpu, group->variance[METRIC_CPU]);
        add_load(builder, sums->gvl_wait, group->variance[METRIC_GVL_WAIT]);
        add_load(builder, sums->gvl_held, sums->held_variance);
        add_load(builder, sums->wall == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : sums->state[THREAD_BLOCKED],
                 sums->blocked_variance);
        snprintf(pid, sizeof(pid), "%d", profile->processes.items[thread->process].pid);
        add_row(builder, thread->id, thread_name(thread), pid);
    }
}

static void add_function_row(struct builder *builder, uint32_t index)
{
    const struct profile *profile = builder->profile;
    struct strbuf place = {0};

    if (index == PROFILE_NONE) {
        add_row(builder, index, frame_set_placeholder(builder->choice->frames), "");
        return;
    }
    const struct profile_function *function = &profile->functions.items[index];
    if (function->module != PROFILE_NONE)
        strbuf_add(&place, path_base(profile->modules.items[function->module].path));
    else if (function->kind == FRAME_KERNEL)
        strbuf_add(&place, "kernel");
    else if (function->kind == FRAME_RUBY)
        path_place(&place, function->path, function->first_line, builder->directory);
    add_row(builder, index, function->name, strbuf_text(&place));
    strbuf_release(&place);
}

/* The heading of the last table says whose figures these are, and of what. */
static void add_method_heading(struct builder *builder, const char *first, const char *second, const char *what)
{
    const struct top_choice *choice = builder->choice;
    struct strbuf title = {0};

    strbuf_printf(&title, "%s: %s", what, metrics[choice->metric].title);
    if (choice->thread && choice->tid)
        strbuf_printf(&title, " of thread %d", choice->tid);
    else if (choice->thread)
        strbuf_printf(&title, " of the threads marked *");
    else if (choice->pid)
        strbuf_printf(&title, " of process %d", choice->pid);
    page_printf(&builder->page, " %7s %9s %9s", first, second, metrics[choice->metric].unit->top);
    page_row(&builder->page, STYLE_PLAIN, strbuf_text(&title), "");
    strbuf_release(&title);
}

static void add_weight(struct builder *builder, int64_t weight, int64_t error)
{
    page_printf(&builder->page, " %9s", chance_weight(weight, error, metrics[builder->choice->metric].unit).text);
}

static void write_hottest(struct builder *builder, const struct stack_weights *weights)
{
    const struct top_choice *choice = builder->choice;
    struct method_table table;

    page_check(&builder->page, methods_tally(&table, builder->profile, weights, choice->frames, KEY_FUNCTION));
    builder->whole = table.weight;
    if (choice->by_total)
        methods_sort_by_total(&table);
    add_method_heading(builder, choice->by_total ? "SELF" : ">SELF", choice->by_total ? ">TOTAL" : "TOTAL",
                       choice->only_application ? "OWN METHODS" : "METHODS");
    vec_each(row, &table) {
        if (builder->subjects->count == MAX_METHODS)
            break;
        if (choice->only_application && row->category != CATEGORY_APPLICATION)
            continue;
        int64_t total_error = error_of(builder, row->total_variance);
        int64_t self_error = method_self_error(row, error_of(builder, row->self_variance), total_error);
        page_printf(&builder->page, " %7s %9s", chance_share(row->self, table.weight, self_error).text,
                    chance_share(row->total, table.weight, total_error).text);
        add_weight(builder, choice->by_total ? row->total : row->self, choice->by_total ? total_error : self_error);
        add_function_row(builder, row->function);
    }
    vec_release(&table);
}

static void add_call(struct builder *builder, const char *role, const struct call *call, int64_t whole)
{
    int64_t error = error_of(builder, call->variance);
    builder->whole = whole;
    page_printf(&builder->page, " %7s %9s", role, chance_share(call->weight, whole, error).text);
    add_weight(builder, call->weight, error);
    add_function_row(builder, call->function);
}

static void write_calls(struct builder *builder, const struct stack_weights *weights)
{
    const struct top_choice *choice = builder->choice;
    struct calls calls;

    page_check(&builder->page,
               calls_build(&calls, builder->profile, weights, choice->frames, choice->method, choice->path));
    add_method_heading(builder, "", "TOTAL", "CALLS");
    if (calls.method.weight > 0) {
        add_call(builder, "method", &calls.method, calls.whole);
    } else {
        page_printf(&builder->page, " %7s %19s", "method", "not seen now");
        add_row(builder, PROFILE_NONE, choice->method, "");
    }
    vec_each(call, &calls.callers)
        add_call(builder, "caller", call, calls.whole);
    vec_each(call, &calls.callees)
        add_call(builder, "callee", call, calls.whole);
    calls_release(&calls);
}

static void write_methods(struct builder *builder)
{
    struct stack_weights weights = {0};

    page_check(&builder->page,
               weights_of_metric(&weights, builder->profile, builder->choice->metric, builder->is_chosen));
    builder->chance = &weights.chance;
    (builder->choice->method ? write_calls : write_hottest)(builder, &weights);
    builder->chance = NULL;
    vec_release(&weights);
}

static int split_lines(struct top_lines *lines, const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        TRY(vec_push(lines, NULL));
        *vec_last(lines) = strndup(text, end - text);
        if (!*vec_last(lines))
            return -ENOMEM;
    }
    return 0;
}

static int render(struct builder *builder, void (*write)(struct builder *), int columns, struct top_lines *lines)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return -ENOMEM;

    builder->page = page_open(&(struct write_options){.columns = columns}, stream);
    builder->largest_error = 0;
    write(builder);
    add_verdict(builder);
    int error = page_close(&builder->page);
    error = fclose(stream) != 0 ? -ENOMEM : error ?: split_lines(lines, text);
    free(text);
    return error;
}

static int build(struct top_tables *tables, struct builder *builder, int columns)
{
    static void (*const writers[PANE_COUNT])(struct builder *) = {write_processes, write_threads, write_methods};

    TRY(summary_build(&builder->summary, builder->profile));
    TRY(survey(builder));
    TRY(render(builder, write_head, columns, &tables->head));
    for (size_t pane = 0; pane < PANE_COUNT; pane++) {
        builder->subjects = &tables->panes[pane].subjects;
        TRY(render(builder, writers[pane], columns, &tables->panes[pane].lines));
    }
    return 0;
}

int top_tables_build(struct top_tables *tables, const struct profile *profile, const struct top_choice *choice,
                     int columns)
{
    struct builder builder = {profile, choice, .is_chosen = calloc(profile->threads.count + 1, sizeof(bool))};

    *tables = (struct top_tables){0};
    int error = builder.is_chosen ? build(tables, &builder, columns) : -ENOMEM;
    summary_release(&builder.summary);
    vec_release(&builder.processes);
    vec_release(&builder.threads);
    free(builder.is_chosen);
    return error;
}

static void release_lines(struct top_lines *lines)
{
    vec_each(line, lines)
        free(*line);
    vec_release(lines);
}

void top_tables_release(struct top_tables *tables)
{
    release_lines(&tables->head);
    for (size_t pane = 0; pane < PANE_COUNT; pane++) {
        release_lines(&tables->panes[pane].lines);
        vec_release(&tables->panes[pane].subjects);
    }
}

void top_tables_print(const struct top_tables *tables, size_t rows, FILE *out)
{
    vec_each(line, &tables->head)
        fprintf(out, "%s\n", *line);
    for (size_t pane = 0; pane < PANE_COUNT; pane++) {
        const struct top_lines *lines = &tables->panes[pane].lines;
        fputc('\n', out);
        for (size_t i = 0; i < MIN(lines->count, rows + 1); i++)
            fprintf(out, "%s\n", lines->items[i]);
        if (lines->count > rows + 1 && pane != PANE_METHODS)
            fprintf(out, " and %zu more\n", lines->count - rows - 1);
    }
    fputc('\n', out);
}

/* `text` may be NULL. */
static int set_text(char **field, const char *text)
{
    free(*field);
    *field = text ? strdup(text) : NULL;
    return text && !*field ? -ENOMEM : 0;
}

int top_choose(struct top_choice *choice, const struct profile *profile, enum top_pane pane, uint32_t subject)
{
    if (subject == PROFILE_NONE)
        return 0;
    if (pane == PANE_METHODS) {
        TRY(set_text(&choice->path, profile->functions.items[subject].path));
        return set_text(&choice->method, profile->functions.items[subject].name);
    }
    const struct thread_event *thread = pane == PANE_THREADS ? &profile->threads.items[subject] : NULL;
    choice->pid = profile->processes.items[thread ? thread->process : subject].pid;
    choice->tid = thread ? thread->tid : 0;
    return set_text(&choice->thread, thread ? thread_name(thread) : NULL);
}

enum top_pane top_go_back(struct top_choice *choice)
{
    enum top_pane pane = choice->method ? PANE_METHODS : choice->thread ? PANE_THREADS : PANE_PROCESSES;
    if (pane == PANE_PROCESSES)
        choice->pid = 0;
    else
        set_text(pane == PANE_METHODS ? &choice->method : &choice->thread, NULL);
    return pane;
}

void top_choice_release(struct top_choice *choice)
{
    free(choice->thread);
    free(choice->method);
    free(choice->path);
}
