/* The summary. report/ranking/groups.h chooses which processes get a section. */
#include "report/text/summary/text.h"

#include "base/clock.h"
#include "report/format/titles.h"
#include "report/ranking/groups.h"
#include "report/text/heap.h"
#include "report/text/summary/text_minutes.h"
#include "report/text/text_requests.h"

#define MAX_LISTED 10
#define MAX_GROUPS 20

enum section_part {
    PART_FIGURES = 1,
    PART_CODE = 2,
    PART_ALL = PART_FIGURES | PART_CODE,
};

struct report {
    struct page page;
    const struct profile *profile;
    const struct view_options *view;
    struct summary summary;
    struct group_vec processes;          /* the most active first */
    int64_t largest_error[METRIC_COUNT]; /* of the table of groups that is being printed */
};

static bool has_losses(const struct profile *profile)
{
    return profile->losses[LOSS_WALL_NS] || profile->losses[LOSS_TICKS];
}

static void print_title(struct report *report)
{
    const struct profile *profile = report->profile;
    const struct sample_counts *samples = &report->summary.samples;
    struct page *page = &report->page;
    int64_t stored = (int64_t)(samples->taken - samples->lost), processes = (int64_t)profile->processes.count;

    page_printf(page, "%s of %s Ruby %s", units_time(profile->duration).text, units_exact(processes).text,
                plural(processes, "process", "processes"));
    if (profile->has_metric[METRIC_CPU] && profile->period > 0)
        page_printf(page, ": %s CPU %s at %.4g Hz", units_exact(stored).text, plural(stored, "sample", "samples"),
                    (double)NS_PER_S / (double)profile->period);
    if (profile->has_metric[METRIC_CPU] && (samples->lost || !has_losses(profile)))
        page_printf(page, ", %s lost", samples->lost ? units_exact((int64_t)samples->lost).text : "none");
    if (profile->losses[LOSS_WALL_NS])
        page_printf(page, "; %s of thread time lost", units_time((int64_t)profile->losses[LOSS_WALL_NS]).text);
    page_printf(page, "%s", profile->is_filtered ? " (filtered)" : "");
    page_paragraph(page, STYLE_BOLD, "");
    describe_range(&page->line, profile);
    page_paragraph(page, STYLE_DIM, "");
}

static void print_group_header(struct report *report, const char *title)
{
    page_line(&report->page, STYLE_PLAIN);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (report->profile->has_metric[metric] && metrics[metric].column)
            page_printf(&report->page, " %9s", metrics[metric].column);
    }
    page_title_row(&report->page, STYLE_BOLD, title, "");
}

static void print_group(struct report *report, const struct group_vec *groups, const struct group *group,
                        const char *name, const char *detail)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        int64_t total = group->total[metric];
        int64_t error = profile_knows_total(report->profile, metric)
                            ? chance_error(&groups->chance[metric], group->variance[metric])
                            : chance_error_alone(group->variance[metric]);
        report->largest_error[metric] = MAX(report->largest_error[metric], error);
        if (report->profile->has_metric[metric] && metrics[metric].column)
            page_printf(&report->page, " %9s",
                        total == FIGURE_UNKNOWN ? "-" : chance_weight(total, error, metrics[metric].unit).text);
    }
    page_title_row(&report->page, STYLE_PLAIN, name, detail);
}

/* The last row has the largest error of each column, unless all are exact. It readies `report` for the next table. */
static void print_errors(struct report *report)
{
    bool is_exact = true;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        is_exact &= !report->largest_error[metric] || !metrics[metric].column;
    for (int metric = 0; metric < METRIC_COUNT && !is_exact; metric++) {
        int64_t error = report->largest_error[metric];
        if (report->profile->has_metric[metric] && metrics[metric].column) /* ± takes two bytes */
            page_printf(&report->page, " %*s", 9 + (error > 0),
                        error ? chance_margin(error, metrics[metric].unit).text : "");
    }
    if (!is_exact)
        page_title_row(&report->page, STYLE_DIM, "by chance, at most", "");
    memset(report->largest_error, 0, sizeof(report->largest_error));
}

static void print_rest(struct report *report, const struct group_vec *groups, size_t first)
{
    struct group rest = groups_sum_from(groups, first);
    char name[64];
    snprintf(name, sizeof(name), "and %s more", units_exact((int64_t)(groups->count - first)).text);
    if (first < groups->count)
        print_group(report, groups, &rest, name, "");
    print_errors(report);
    page_table(&report->page);
}

static void print_groups(struct report *report)
{
    static const char *const titles[] = {NULL,  "Process",           "Thread", "Cgroup", "Wait",
                                         "Gem", "File being loaded", "Label"};
    struct group_vec groups = {0};
    struct view view;
    if (page_check(&report->page, view_init(&view, report->profile, report->view)) &&
        page_check(&report->page, groups_of_view(&groups, &view, &report->summary))) {
        print_group_header(report, titles[report->view->by]);
        for (size_t i = 0; i < MIN(groups.count, MAX_GROUPS); i++)
            print_group(report, &groups, &groups.items[i],
                        view.frames.items[view.stacks.items[groups.items[i].id].value].label, "");
        print_rest(report, &groups, MAX_GROUPS);
    }
    view_release(&view);
    vec_release(&groups);
}

static void print_processes(struct report *report, size_t first, const char *title)
{
    size_t end = MIN(report->processes.count, first + MAX_LISTED);
    print_group_header(report, title);
    for (size_t i = first; i < end; i++) {
        const struct process_event *process = &report->profile->processes.items[report->processes.items[i].id];
        char pid[32];
        snprintf(pid, sizeof(pid), "pid %d", process->pid);
        struct group own = report->processes.items[i];
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            own.total[metric] = summary_own_total(report->profile, &report->summary, process->id, metric);
        print_group(report, &report->processes, &own, process->command, pid);
    }
    print_rest(report, &report->processes, end);
}

static void print_advice(const struct section *section)
{
    struct advice_list list = {0};
    page_check(section->page, advice_add(&list, section->profile, &section->process, &section->sums, section->threads));
    vec_each(advice, &list) {
        page_line(section->page, STYLE_PLAIN);
        page_printf(section->page, "%s %s", advice->finding, advice->remedy);
        page_paragraph(section->page, STYLE_YELLOW, "  ! ");
    }
    advice_release(&list);
}

static void join_process(struct section *section, const struct process_event *other)
{
    struct process_event *process = &section->process;
    process->start = MIN(process->start, other->start);
    process->end = MAX(process->end, other->end);
    process->allocated_objects = figure_add(process->allocated_objects, other->allocated_objects);
    process->is_estimated = false;
    process->gvl_method |= other->gvl_method;
    process->gc_method |= other->gc_method;
    process->has_scheduler |= other->has_scheduler;
}

static void print_section_title(struct page *page, const struct process_event *process, size_t count)
{
    page_line(page, STYLE_PLAIN);
    if (count > 1)
        page_printf(page, "These %s processes together (see one with report --pid)", units_exact((int64_t)count).text);
    else
        page_printf(page, "Process %d, Ruby %s: %s", process->pid,
                    process->ruby_version ? process->ruby_version : "unknown", process->command);
    page_line(page, STYLE_BOLD);
}

static void print_section(struct report *report, const struct group *members, size_t count, enum section_part parts)
{
    const struct profile *profile = report->profile;
    bool *is_member = calloc(profile->processes.count, sizeof(bool));
    bool *threads = calloc(profile->threads.count + 1, sizeof(bool));
    struct section section = {
        &report->page,  profile, &report->summary, report->view, threads, profile->processes.items[members->id],
        .count = count,
    };
    for (size_t i = 0; i < count && is_member; i++) {
        is_member[members[i].id] = true;
        if (i > 0)
            join_process(&section, &profile->processes.items[members[i].id]);
    }
    if (page_check(&report->page,
                   is_member && threads ? summary_merge(&section.sums, &report->summary, is_member) : -ENOMEM)) {
        vec_each(thread, &profile->threads)
            threads[thread->id] = is_member[thread->process];
        print_section_title(&report->page, &section.process, count);
        if (parts & PART_FIGURES)
            text_print_figures(&section);
        if (parts & PART_CODE) {
            print_advice(&section);
            text_print_tables(&section);
        }
    }
    process_summary_release(&section.sums);
    free(is_member);
    free(threads);
}

static void print_sections(struct report *report)
{
    const struct group_vec *processes = &report->processes;
    size_t busy;
    enum grouping grouping = groups_choose_sections(processes, report->profile, &busy);
    if (grouping == GROUPING_TOGETHER) {
        print_processes(report, 0, "Process");
        print_section(report, processes->items, busy, PART_ALL);
        return;
    }
    bool share_code = grouping == GROUPING_WORKERS;
    for (size_t i = 0; i < busy; i++)
        print_section(report, &processes->items[i], 1, share_code ? PART_FIGURES : PART_ALL);
    if (share_code)
        print_section(report, processes->items, busy, PART_CODE);
    if (busy < processes->count)
        print_processes(report, busy, "Other processes");
}

static void print_caveats(struct report *report)
{
    struct caveat_list caveats;
    page_check(&report->page, caveats_build(&caveats, report->profile, &report->summary));
    page_caveats(&report->page, &caveats);
    caveats_release(&caveats);
}

int write_text(const struct profile *profile, const struct write_options *options, FILE *out)
{
    if (profile_is_of_heaps(profile))
        return write_heap_text(NULL, profile, options, out);
    struct report report = {.page = page_open(options, out), .profile = profile, .view = &options->view};
    struct page *page = &report.page;
    if (page_check(page, summary_build(&report.summary, profile)) &&
        page_check(page, groups_by_activity(&report.processes, profile, &report.summary, options->view.metric))) {
        print_title(&report);
        text_print_minutes(page, profile);
        text_print_endpoints(page, profile, NULL, MAX_LISTED);
        if (options->view.by != BY_NOTHING)
            print_groups(&report);
        print_sections(&report);
        text_print_heaps(page, NULL, profile);
        print_caveats(&report);
    }
    vec_release(&report.processes);
    summary_release(&report.summary);
    return page_close(page);
}
