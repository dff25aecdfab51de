#include "report/findings/findings_vm.h"

#define HIGH_GC 0.10    /* of CPU */
#define NOTABLE_GC 0.03 /* of CPU, if major collections make most of it */
#define MANY_MAJORS 3
#define HIGH_COMPILER 0.10 /* of CPU */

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
     "The heap grew early on and then held: start it larger with RUBY_GC_HEAP_0_INIT_SLOTS and its siblings."},
    {true, 0, "nofree", "The heap grew early on and then held: start it larger with RUBY_GC_HEAP_INIT_SLOTS."},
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

static const char *gc_remedy(const struct subject *subject, bool is_major, const char *reason)
{
    const struct heap_trend *heap = &subject->process->gc.heap;
    if (heap->is_growing)
        return "A growing heap makes each collection dearer, so see to that first.";
    if (heap->is_unsure || (is_major && heap->late_majors && strcmp(reason, "nofree") == 0))
        return "The heap may still be growing. Record for longer: if RSS keeps rising, that is a leak.";

    long version = finding_ruby_version(subject);
    for (const struct gc_remedy *row = gc_remedies; row < gc_remedies + ARRAY_SIZE(gc_remedies); row++) {
        if (row->is_major == is_major && version >= row->since && strcmp(row->reason, reason) == 0)
            return row->text;
    }
    return NULL;
}

const char *find_costly_gc(const struct subject *subject, struct strbuf *text)
{
    const struct gc_summary *gc = &subject->process->gc;
    int64_t time = gc->cpu != FIGURE_UNKNOWN ? gc->cpu : subject->process->cpu.gc;
    int64_t cpu = subject->process->total[METRIC_CPU];
    if (!gc->is_known || time < MIN_EVIDENCE || subject->profile->is_partial)
        return NULL;

    const struct named_figure *top = gc->major_by.items;
    bool has_many_majors = top && top->value >= MANY_MAJORS && top->value * 2 >= gc->major &&
                           (gc->major_cpu * 3 >= time || gc->major * 10 >= gc->minor);
    const char *remedy = has_many_majors ? gc_remedy(subject, true, top->name) : NULL;
    if (share_of(time, cpu) < (remedy ? NOTABLE_GC : HIGH_GC))
        return NULL;

    strbuf_printf(text, "GC takes %s of CPU (%s), in %s minor and %s major collections",
                  units_rough_share(time, cpu).text, units_time(time).text, units_exact(gc->minor).text,
                  units_exact(gc->major).text);
    if (remedy)
        strbuf_printf(text, ", %s of them by %s", units_exact(top->value).text, top->name);
    else if (gc->reasons.count)
        remedy = gc_remedy(subject, false, gc->reasons.items[0].name);
    strbuf_add(text, ".");
    finding_name_owners(text, subject, METRIC_GC, " It is set off most by ");
    return remedy ?: "Allocate less: record with --alloc to see where.";
}

const char *find_costly_jit(const struct subject *subject, struct strbuf *text)
{
    int64_t time = subject->process->cpu.compiler, cpu = subject->process->total[METRIC_CPU];
    if (time < MIN_EVIDENCE || share_of(time, cpu) < HIGH_COMPILER || subject->profile->is_partial)
        return NULL;
    strbuf_printf(text, "The JIT compiler takes %s of CPU (%s).", units_rough_share(time, cpu).text,
                  units_time(time).text);
    return "That is usual while warming up. If it lasts, look for code that is redefined or evaluated again and "
           "again.";
}
