#include "model/advice.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "model/methods.h"
#include "model/names.h"
#include "model/sites.h"

/* Below these, nothing is worth a word. */
#define MIN_EVIDENCE (100 * NS_PER_MS)
#define HIGH_GVL_WAIT 0.15 /* of the working threads' time */
#define HIGH_GC 0.10       /* of CPU */
#define NOTABLE_GC 0.03    /* of CPU, if major collections make most of it */
#define MANY_MAJORS 3
#define HIGH_COMPILER 0.10 /* of CPU */
#define LOW_CPU 0.6        /* of the time that threads were ready to run */
#define MIN_READY (2 * NS_PER_S)

/* The first row that fits applies. Versions are 100 * major + minor; gc.c's ruby_gc_set_params reads each variable. */
static const struct gc_remedy {
    bool is_major;
    int since;
    const char *reason;
    const char *text;
} gc_remedies[] = {
    {true, 303, "shady", "Raise RUBY_GC_HEAP_REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO (0.01 by default)."},
    {true, 0, "shady", "Raise RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR (2.0 by default); Ruby 3.3 needs fewer of these."},
    {true, 0, "oldmalloc",
     "Raise RUBY_GC_OLDMALLOC_LIMIT (16 MiB by default) and RUBY_GC_OLDMALLOC_LIMIT_MAX (128 MiB), given in bytes."},
    {true, 0, "oldgen",
     "Old objects keep piling up. Unless that is start-up or a leak, raise RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR (2.0 by "
     "default)."},
    {true, 303, "nofree",
     "The heap is still growing: start it larger with RUBY_GC_HEAP_0_INIT_SLOTS and its siblings."},
    {true, 0, "nofree", "The heap is still growing: start it larger with RUBY_GC_HEAP_INIT_SLOTS."},
    {true, 0, "force", "Code asks for these, as with GC.start: remove the call, or move it out of the hot path."},
    {false, 0, "malloc",
     "Most begin because of malloc: raise RUBY_GC_MALLOC_LIMIT (16 MiB by default) and RUBY_GC_MALLOC_LIMIT_MAX (32 "
     "MiB), given in bytes."},
    /* Not RUBY_GC_HEAP_FREE_SLOTS: each time that Ruby falls short of that, it does a major collection. */
    {false, 303, "newobj",
     "Allocate less (record with --alloc to see where), or trade memory for fewer collections with "
     "RUBY_GC_HEAP_0_INIT_SLOTS and its siblings."},
    {false, 0, "newobj",
     "Allocate less (record with --alloc to see where), or trade memory for fewer collections with "
     "RUBY_GC_HEAP_INIT_SLOTS."},
    {false, 0, "method", "Most begin because code calls GC.start: remove the call, or move it out of the hot path."},
};

struct subject {
    const struct profile *profile;
    const struct process_event *event;
    const struct process_summary *process;
    const bool *threads;
    struct advice_list *list;
};

static int give(const struct subject *subject, const char *topic, struct strbuf *finding, const char *remedy)
{
    struct advice advice = {subject->event->id, topic, strbuf_detach(finding), strdup(remedy)};
    if (advice.finding && advice.remedy && vec_push(subject->list, advice) == 0)
        return 0;
    free(advice.finding);
    free(advice.remedy);
    return -ENOMEM;
}

static void describe_site(struct strbuf *text, const struct subject *subject, const struct site *site, int64_t whole)
{
    const struct profile *profile = subject->profile;
    const struct profile_frame *frame = &profile->frames.items[site->frame];
    strbuf_printf(text, "%s (%s:%d, %s", profile_function_of(profile, site->frame)->name,
                  path_short(frame->path, subject->event->directory), frame->line,
                  units_rough_share(site->weight, whole).text);
    if (site_has_telling_leaf(site, profile))
        strbuf_printf(text, ", mostly in %s", profile->functions.items[site->leaf].name);
    strbuf_add(text, ")");
}

/* Appends `lead` and the two weightiest owners of a metric, if there are any. */
static int name_owners(struct strbuf *text, const struct subject *subject, enum metric metric, const char *lead)
{
    const struct profile *profile = subject->profile;
    struct stack_weights weights = {0};
    struct site_table sites = {0};
    int error = weights_of_metric(&weights, profile, metric, subject->threads);
    if (error == 0)
        error = sites_build(&sites, profile, &weights);

    int named = 0;
    vec_each(site, &sites) {
        if (site->frame == PROFILE_NONE || named == 2 || (named && site->weight * 20 < sites.weight))
            continue;
        strbuf_add(text, named++ ? " and " : lead);
        describe_site(text, subject, site, sites.weight);
    }
    strbuf_add(text, named ? "." : "");
    vec_release(&sites);
    vec_release(&weights);
    return error;
}

static long version_of(const struct process_event *process)
{
    char *rest = NULL;
    long major = process->ruby_version ? strtol(process->ruby_version, &rest, 10) : 0;
    long minor = rest && *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return MIN(MAX(major, 0), 99) * 100 + MIN(MAX(minor, 0), 99);
}

/* A thread that the kernel keeps off the CPU still counts as running, and keeps the GVL. */
static int advise_on_cpu(const struct subject *subject)
{
    const struct profile *profile = subject->profile;
    const int64_t *working = subject->process->working;
    int64_t ready = working[THREAD_RUNNING] + working[THREAD_RUNNING_FREE] + working[THREAD_GC];
    int64_t cpu = subject->process->total[METRIC_CPU];
    bool is_cpu_whole = !profile->losses[LOSS_SAMPLES_RING] && !profile->losses[LOSS_SAMPLES_QUEUE];
    if (cpu == FIGURE_UNKNOWN || !is_cpu_whole || ready < MIN_READY || share_of(cpu, ready) >= LOW_CPU)
        return 0;

    struct strbuf finding = {0};
    strbuf_printf(&finding, "Threads were short of CPU: they were ready to run for %s and got %s.",
                  units_time(ready).text, units_time(cpu).text);
    return give(subject, "cpu", &finding,
                "That stretches every wait and pause. Look for other load on the machine, or a CPU quota.");
}

static bool holders_mostly_block(const struct subject *subject)
{
    int64_t blocked = 0;
    vec_each(span, &subject->profile->spans) {
        if (span->state == THREAD_BLOCKED && subject->threads[span->thread])
            blocked += span->gvl_blame;
    }
    return blocked * 2 > subject->process->total[METRIC_GVL_BLAME];
}

static int advise_on_gvl(const struct subject *subject)
{
    const struct process_summary *process = subject->process;
    int64_t wait = process->working[THREAD_GVL_WAIT], whole = summary_working_time(process);
    if (process->total[METRIC_GVL_WAIT] < MIN_EVIDENCE || share_of(wait, whole) < HIGH_GVL_WAIT)
        return 0;

    struct strbuf finding = {0};
    strbuf_printf(&finding, "The GVL causes latency: working threads spend %s of their time (%s) waiting for it.",
                  units_rough_share(wait, whole).text, units_time(wait).text);
    finding.failed |= name_owners(&finding, subject, METRIC_GVL_BLAME, " Meanwhile it is held most by ") < 0;
    const char *remedy = "Make that code cheaper, or run more processes with fewer threads each.";
    if (holders_mostly_block(subject))
        remedy = "The holder blocks in C without releasing the GVL: use a call or a library that releases it.";
    else if (version_of(subject->event) >= 304)
        remedy = "Make that code cheaper, run more processes with fewer threads each, or shorten each wait with "
                 "RUBY_THREAD_TIMESLICE (100 by default, in milliseconds).";
    return give(subject, "gvl", &finding, remedy);
}

static const char *gc_remedy(const struct subject *subject, bool is_major, const char *reason)
{
    long version = version_of(subject->event);
    for (const struct gc_remedy *row = gc_remedies; row < gc_remedies + ARRAY_SIZE(gc_remedies); row++) {
        if (row->is_major == is_major && version >= row->since && strcmp(row->reason, reason) == 0)
            return row->text;
    }
    return NULL;
}

static int advise_on_gc(const struct subject *subject)
{
    const struct gc_summary *gc = &subject->process->gc;
    int64_t time = gc->cpu != FIGURE_UNKNOWN ? gc->cpu : subject->process->cpu.gc;
    int64_t cpu = subject->process->total[METRIC_CPU];
    if (!gc->is_known || time < MIN_EVIDENCE || subject->profile->is_partial)
        return 0;

    const struct named_figure *top = gc->major_by.items;
    bool has_many_majors = top && top->value >= MANY_MAJORS && top->value * 2 >= gc->major &&
                           (gc->major_cpu * 3 >= time || gc->major * 10 >= gc->minor);
    const char *remedy = has_many_majors ? gc_remedy(subject, true, top->name) : NULL;
    if (share_of(time, cpu) < (remedy ? NOTABLE_GC : HIGH_GC))
        return 0;

    struct strbuf finding = {0};
    strbuf_printf(&finding, "GC takes %s of CPU (%s), in %s minor and %s major collections",
                  units_rough_share(time, cpu).text, units_time(time).text, units_exact(gc->minor).text,
                  units_exact(gc->major).text);
    if (remedy)
        strbuf_printf(&finding, ", %s of them by %s", units_exact(top->value).text, top->name);
    else if (gc->reasons.count)
        remedy = gc_remedy(subject, false, gc->reasons.items[0].name);
    strbuf_add(&finding, ".");
    finding.failed |= name_owners(&finding, subject, METRIC_GC, " It is set off most by ") < 0;
    return give(subject, "gc", &finding, remedy ? remedy : "Allocate less: record with --alloc to see where.");
}

static int advise_on_jit(const struct subject *subject)
{
    int64_t time = subject->process->cpu.compiler, cpu = subject->process->total[METRIC_CPU];
    if (time < MIN_EVIDENCE || share_of(time, cpu) < HIGH_COMPILER || subject->profile->is_partial)
        return 0;
    struct strbuf finding = {0};
    strbuf_printf(&finding, "The JIT compiler takes %s of CPU (%s).", units_rough_share(time, cpu).text,
                  units_time(time).text);
    return give(subject, "jit", &finding,
                "That is usual while warming up. If it lasts, look for code that is redefined or evaluated again and "
                "again.");
}

int advice_add(struct advice_list *list, const struct profile *profile, const struct process_event *process,
               const struct process_summary *sums, const bool *threads)
{
    struct subject subject = {profile, process, sums, threads, list};
    TRY(advise_on_gvl(&subject));
    TRY(advise_on_cpu(&subject));
    TRY(advise_on_gc(&subject));
    return advise_on_jit(&subject);
}

static bool has_evidence(const struct process_summary *sums)
{
    return MAX(MAX(sums->total[METRIC_CPU], sums->total[METRIC_GVL_WAIT]), sums->gc.cpu) >= MIN_EVIDENCE ||
           summary_working_time(sums) >= MIN_READY;
}

int advice_build(struct advice_list *list, const struct profile *profile, const struct summary *summary)
{
    *list = (struct advice_list){0};
    bool *threads = calloc(profile->threads.count + 1, sizeof(*threads));
    int error = threads ? 0 : -ENOMEM;
    for (uint32_t process = 0; process < profile->processes.count && error == 0; process++) {
        /* A fork storm leaves far too many processes to go over all threads for each. */
        if (!has_evidence(&summary->processes[process]))
            continue;
        vec_each(thread, &profile->threads)
            threads[thread->id] = thread->process == process;
        error = advice_add(list, profile, &profile->processes.items[process], &summary->processes[process], threads);
    }
    free(threads);
    return error;
}

void advice_release(struct advice_list *list)
{
    vec_each(advice, list) {
        free(advice->finding);
        free(advice->remedy);
    }
    vec_release(list);
}
