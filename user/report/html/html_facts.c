#include "report/html/html_facts.h"

#include "base/text/units.h"
#include "report/export/json_values.h"
#include "report/html/html_data.h"

/* A process that lacks a figure adds nothing to it, so that it does not hide what the others have. */
struct sums {
    struct cpu_split cpu;
    int64_t working[THREAD_STATES], idle;
    int64_t minor, major, longest_pause;
    struct size_summary sizes;
};

static void add_process(struct sums *sums, const struct process_summary *process)
{
    cpu_split_add(&sums->cpu, &process->cpu);
    sizes_merge(&sums->sizes, &process->sizes);
    sums->idle += process->working_idle;
    for (size_t state = 0; state < THREAD_STATES; state++)
        sums->working[state] += MAX(process->working[state], 0);
    sums->minor += MAX(process->gc.minor, 0);
    sums->major += MAX(process->gc.major, 0);
    sums->longest_pause = MAX(sums->longest_pause, process->gc.longest_pause);
}

static int64_t sum_of(const struct named_figure *parts, size_t count)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += parts[i].value;
    return sum;
}

/* Appends ": Ruby 70%, GC 12%.", the largest first. */
static void add_shares(struct strbuf *text, struct named_figure *parts, size_t count)
{
    qsort(parts, count, sizeof(*parts), named_figure_compare);
    for (size_t i = 0; i < count && parts[i].value > 0; i++)
        strbuf_printf(text, "%s %s %s", i ? "," : ":", parts[i].name,
                      units_rough_share(parts[i].value, sum_of(parts, count)).text);
    strbuf_add_char(text, '.');
}

static void say_cpu(struct strbuf *text, const struct sums *sums, int64_t duration)
{
    const struct cpu_split *cpu = &sums->cpu;
    struct named_figure parts[] = {
        {"Ruby", cpu->ruby},
        {"GC", cpu->gc},
        {"JIT compiler", cpu->compiler},
        {"native", cpu->native},
        {"kernel", cpu->kernel},
        {"starting", cpu->starting},
        {"exiting", cpu->exiting},
        {"not seen", cpu->unknown},
    };
    int64_t total = sum_of(parts, ARRAY_SIZE(parts));
    if (total <= 0)
        return;
    strbuf_printf(text, "CPU %s of a core", units_rough_share(total, duration).text);
    add_shares(text, parts, ARRAY_SIZE(parts));
}

static void say_threads(struct strbuf *text, const struct sums *sums)
{
    const int64_t *time = sums->working;
    struct named_figure parts[] = {
        {"running", time_on_cpu(time)},
        {"waiting for the GVL", time[THREAD_GVL_WAIT]},
        {"waiting for a CPU", time[THREAD_RUN_QUEUE]},
        {"throttled by a CPU quota", time[THREAD_THROTTLED]},
        {"blocked", time[THREAD_BLOCKED] - sums->idle},
        {"idle", sums->idle},
        {"stopped", time[THREAD_STOPPED]},
        {"not seen", time[THREAD_UNKNOWN]},
    };
    if (sum_of(parts, ARRAY_SIZE(parts)) <= 0)
        return;
    strbuf_add(text, "Working threads");
    add_shares(text, parts, ARRAY_SIZE(parts));
}

static void say_gc(struct strbuf *text, const struct sums *sums)
{
    if (sums->minor + sums->major == 0)
        return;
    strbuf_printf(text, "GC: %s minor, %s major", units_exact(sums->minor).text, units_exact(sums->major).text);
    if (sums->longest_pause > 0)
        strbuf_printf(text, ", longest pause %s", units_time(sums->longest_pause).text);
    strbuf_add_char(text, '.');
}

static void say_memory(struct strbuf *text, const struct size_summary *sizes, size_t count)
{
    if (sizes->rss.first != FIGURE_UNKNOWN)
        strbuf_printf(text, "RSS%s: %s to %s.", count > 1 ? " of one process" : "", units_bytes(sizes->rss.first).text,
                      units_bytes(sizes->rss.last).text);
}

json_t *html_facts(const struct profile *profile, const struct process_summary *processes, size_t count)
{
    struct sums sums = {0};
    sizes_begin(&sums.sizes);
    for (size_t i = 0; i < count; i++)
        add_process(&sums, &processes[i]);

    struct strbuf texts[4] = {0};
    say_cpu(&texts[0], &sums, profile->duration);
    say_threads(&texts[1], &sums);
    say_gc(&texts[2], &sums);
    say_memory(&texts[3], &sums.sizes, count);
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (texts[i].length || texts[i].failed)
            list = json_with(list, html_take_text(&texts[i]));
    }
    return list;
}
