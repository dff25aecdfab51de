#include <string.h>

#include "base/text/units.h"
#include "report/text/summary/text.h"

#define MAX_LIBRARIES 4
#define NOTABLE_PEAK 1.05 /* times both ends */
#define MIN_SHARE 0.005

static void add_part(struct page *page, const char *name, int64_t part, int64_t whole, bool *is_first)
{
    page_printf(page, "%s%s %s", *is_first ? ": " : ", ", name, units_rough_share(part, whole).text);
    *is_first = false;
}

static void add_notable_part(struct page *page, const char *name, int64_t part, int64_t whole, bool *is_first)
{
    if (share_of(part, whole) >= MIN_SHARE)
        add_part(page, name, part, whole, is_first);
}

static void add_states(const struct section *section, int64_t whole)
{
    const struct process_summary *sums = &section->sums;
    const int64_t *working = sums->working;
    struct page *page = section->page;
    bool is_first = true;
    add_part(page, "running", working[THREAD_RUNNING] + working[THREAD_RUNNING_FREE], whole, &is_first);
    add_notable_part(page, "run queue", working[THREAD_RUN_QUEUE], whole, &is_first);
    add_notable_part(page, "throttled by a CPU quota", working[THREAD_THROTTLED], whole, &is_first);
    if (sums->gvl_held != FIGURE_UNKNOWN)
        add_part(page, "GVL wait", working[THREAD_GVL_WAIT], whole, &is_first);
    if (sums->gc.is_known)
        add_part(page, "GC", working[THREAD_GC], whole, &is_first);
    add_part(page, sums->gvl_held != FIGURE_UNKNOWN ? "blocked" : "blocked or waiting for the GVL",
             working[THREAD_BLOCKED] - sums->working_idle, whole, &is_first);
    add_notable_part(page, "waiting for work", sums->working_idle, whole, &is_first);
    add_notable_part(page, "stopped", working[THREAD_STOPPED], whole, &is_first);
    add_notable_part(page, "unknown", working[THREAD_UNKNOWN], whole, &is_first);
}

static void print_threads(const struct section *section)
{
    const struct process_summary *sums = &section->sums;
    struct page *page = section->page;
    int64_t whole = summary_working_time(sums);
    if (sums->total[METRIC_WALL] <= 0)
        return;

    if (whole == 0) {
        page_printf(page, "%u, all idle", sums->idle_threads);
        page_paragraph(page, STYLE_PLAIN, "  Threads  ");
        return;
    }
    if (sums->working[THREAD_STOPPED] == whole) {
        page_printf(page, "%u, all stopped", sums->working_threads);
    } else {
        page_printf(page, "%u working", sums->working_threads);
        add_states(section, whole);
    }
    if (sums->idle_threads)
        page_printf(page, "; %u idle", sums->idle_threads);
    page_paragraph(page, STYLE_PLAIN, "  Threads  ");
}

static void add_split(const struct section *section, int64_t whole)
{
    const struct cpu_split *cpu = &section->sums.cpu;
    struct page *page = section->page;
    bool is_first = true;
    int64_t others = cpu->native;

    if (!section->profile->has_native)
        add_part(page, section->profile->has_kernel ? "Ruby and native code" : "outside GC", cpu->ruby + others, whole,
                 &is_first);
    else
        add_part(page, "Ruby", cpu->ruby, whole, &is_first);
    if (cpu->gc)
        add_part(page, "GC", cpu->gc, whole, &is_first);
    if (cpu->compiler)
        add_part(page, "JIT compiler", cpu->compiler, whole, &is_first);
    for (size_t i = 0; section->profile->has_native && i < MIN(cpu->libraries.count, MAX_LIBRARIES); i++) {
        const struct named_figure *library = &cpu->libraries.items[i];
        if (share_of(library->value, whole) < MIN_SHARE)
            break;
        add_part(page, library->name, library->value, whole, &is_first);
        others -= library->value;
    }
    if (section->profile->has_native && others)
        add_part(page, others < cpu->native ? "other native" : "native", others, whole, &is_first);
    if (section->profile->has_kernel)
        add_part(page, "kernel", cpu->kernel, whole, &is_first);
    add_notable_part(page, "starting", cpu->starting, whole, &is_first);
    add_notable_part(page, "exiting", cpu->exiting, whole, &is_first);
    add_notable_part(page, "unknown", cpu->unknown, whole, &is_first);
}

static void print_cpu(const struct section *section)
{
    const struct profile *profile = section->profile;
    const struct cpu_split *cpu = &section->sums.cpu;
    struct page *page = section->page;
    int64_t whole = section->sums.total[METRIC_CPU];
    int64_t life = MIN(section->process.end, profile->end) - MAX(section->process.start, profile->start);
    if (whole == FIGURE_UNKNOWN)
        return;

    int64_t own =
        section->process.is_estimated && section->process.cpu != FIGURE_UNKNOWN ? section->process.cpu : whole;
    page_printf(page, "%s", own ? units_time(own).text : "no samples");
    if (own && life > 0)
        page_printf(page, " (%s of a core)", units_rough_share(own, MIN(life, profile->duration)).text);
    if (whole)
        add_split(section, whole);
    page_paragraph(page, STYLE_PLAIN, "  CPU      ");
    if (cpu->jit || cpu->compiler) {
        page_printf(page, "%s of Ruby time ran as JIT code", units_rough_share(cpu->jit, cpu->ruby).text);
        if (cpu->compiler)
            page_printf(page, "; compiling took %s", units_time(cpu->compiler).text);
        page_paragraph(page, STYLE_PLAIN, "  JIT      ");
    }
}

static const char *method_text(enum figure_method method)
{
    return method == METHOD_PROBES ? "by probes" : method == METHOD_MIXED ? "by probes and sampling" : "by sampling";
}

static const char *const wait_hedges[] = {[WAIT_EXACT] = "", [WAIT_ROUGH] = "about ", [WAIT_AT_LEAST] = "at least "};

static void print_gvl(const struct section *section)
{
    const struct process_summary *sums = &section->sums;
    struct page *page = section->page;
    int64_t acquisitions = 0, longest = FIGURE_UNKNOWN;
    if (sums->gvl_held == FIGURE_UNKNOWN)
        return;

    vec_each(thread, &section->profile->threads) {
        if (section->threads[thread->id] && thread->is_ruby) {
            acquisitions = figure_add(acquisitions, thread->gvl_acquisitions);
            longest = MAX(longest, thread->gvl_longest_wait);
        }
    }
    page_printf(page, "held %s, waited for %s", units_time(sums->gvl_held).text,
                units_time(sums->total[METRIC_GVL_WAIT]).text);
    if (longest > 0)
        page_printf(page, ", longest wait %s%s", wait_hedges[profile_wait_length(section->profile, &section->process)],
                    units_time(longest).text);
    if (acquisitions > 0)
        page_printf(page, ", %s %s", units_exact(acquisitions).text,
                    plural(acquisitions, "acquisition", "acquisitions"));
    if (sums->locks.count > 1)
        page_printf(page, ", over %zu Ractors", sums->locks.count);
    page_printf(page, " (%s)", method_text(section->process.gvl_method));
    page_paragraph(page, STYLE_PLAIN, "  GVL      ");
}

static void add_collections(struct page *page, const struct gc_summary *gc)
{
    page_printf(page, "%s minor, %s major", units_exact(gc->minor).text, units_exact(gc->major).text);
    vec_each(reason, &gc->major_by)
        page_printf(page, "%s%s %s%s", reason == gc->major_by.items ? " (" : ", ", reason->name,
                    units_exact(reason->value).text, reason == vec_last(&gc->major_by) ? ")" : "");
    if (gc->compactions)
        page_printf(page, ", %s compacting", units_exact(gc->compactions).text);
    if (gc->cpu > 0)
        page_printf(page, "; %s of CPU", units_time(gc->cpu).text);
    if (gc->mark >= 0 && gc->sweep >= 0 && gc->mark + gc->sweep > 0)
        page_printf(page, ", %s of it marking", units_rough_share(gc->mark, gc->mark + gc->sweep).text);
    if (gc->longest_pause > 0)
        page_printf(page, "; longest pause %s", units_time(gc->longest_pause).text);
}

static void print_gc(const struct section *section)
{
    struct page *page = section->page;
    int64_t objects = section->process.allocated_objects;
    if (section->sums.gc.is_known) {
        add_collections(page, &section->sums.gc);
        page_printf(page, " (%s)", method_text(section->process.gc_method));
        page_paragraph(page, STYLE_PLAIN, "  GC       ");
    }
    if (objects > 0) {
        page_printf(page, "%s allocated", units_exact(objects).text);
        page_paragraph(page, STYLE_PLAIN, "  Objects  ");
    }
}

static void add_course(struct page *page, const char *name, const struct size_course *course,
                       struct figure_text (*text)(int64_t))
{
    page_printf(page, "%s %s", name, text(course->first).text);
    if (strcmp(text(course->first).text, text(course->last).text) != 0)
        page_printf(page, " to %s", text(course->last).text);
}

static void print_memory(const struct section *section)
{
    const struct size_summary *sizes = &section->sums.sizes;
    const int64_t *total = section->sums.total;
    struct page *page = section->page;
    if (sizes->rss.first == FIGURE_UNKNOWN)
        return;
    add_course(page, section->count > 1 ? "one process's RSS" : "RSS", &sizes->rss, units_bytes);
    if (share_of(sizes->rss.most, MAX(sizes->rss.first, sizes->rss.last)) > NOTABLE_PEAK)
        page_printf(page, ", at most %s", units_bytes(sizes->rss.most).text);
    if (sizes->objects.first != FIGURE_UNKNOWN)
        add_course(page, "; live objects", &sizes->objects, units_exact);
    if (total[METRIC_FAULTS] > 0)
        page_printf(page, "; about %s page faults", units_count(total[METRIC_FAULTS]).text);
    page_paragraph(page, STYLE_PLAIN, "  Memory   ");
}

void text_print_figures(const struct section *section)
{
    print_threads(section);
    print_cpu(section);
    print_gvl(section);
    print_gc(section);
    print_memory(section);
}
