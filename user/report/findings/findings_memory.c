#include "report/findings/findings_memory.h"

#include "base/text/units.h"

const char *find_oom_kill(const struct subject *subject, struct strbuf *text)
{
    const struct size_summary *sizes = &subject->process->sizes;
    if (!sizes->killed_pid)
        return NULL;
    strbuf_printf(text, "The OOM killer ended process %d.", sizes->killed_pid);
    if (sizes->rss.most != FIGURE_UNKNOWN)
        strbuf_printf(text, " Its RSS was %s at first, and was seen as high as %s.", units_bytes(sizes->rss.first).text,
                      units_bytes(sizes->rss.most).text);
    return "Its cgroup or the host ran out of memory. Record the next one with --retained --faults, or see what holds "
           "its memory with `pf2-bpf heap`.";
}

static void tell_levels(struct strbuf *text, const struct size_summary *sizes)
{
    strbuf_add(text, "Memory keeps growing, and had not levelled off by the end:");
    if (sizes->rss.first != FIGURE_UNKNOWN)
        strbuf_printf(text, " RSS went from %s to %s", units_bytes(sizes->rss.first).text,
                      units_bytes(sizes->rss.last).text);
    if (sizes->objects.first != FIGURE_UNKNOWN)
        strbuf_printf(text, "%s live objects from %s to %s", sizes->rss.first != FIGURE_UNKNOWN ? ", and" : "",
                      units_exact(sizes->objects.first).text, units_exact(sizes->objects.last).text);
    strbuf_add(text, ".");
}

/* Ruby's heap grows in large steps, so the cost of marking can show a leak that the levels do not. */
const char *find_growing_heap(const struct subject *subject, struct strbuf *text)
{
    const struct size_summary *sizes = &subject->process->sizes;
    const struct heap_trend *heap = &subject->process->gc.heap;
    bool is_marking_more = subject->process->gc.is_known && heap->is_growing && !subject->profile->is_partial;
    if (is_marking_more)
        strbuf_printf(text,
                      "The heap keeps growing, and had not levelled off by the end: a major collection, which marks "
                      "every live object, took %s%s at first and %s at last.",
                      heap->is_rough ? "about " : "", units_time(heap->first).text, units_time(heap->last[0]).text);
    else if (sizes->growing_pid)
        tell_levels(text, sizes);
    else
        return NULL;
    finding_name_owners(text, subject, METRIC_RETAINED_BYTES, " What is retained was made most by ");
    finding_name_owners(text, subject, METRIC_FAULTS, " New pages are touched most by ");
    strbuf_printf(text, " To see what holds it, run `pf2-bpf heap -p %d -d 30s`.",
                  sizes->growing_pid ?: subject->event->pid);
    return "Unless the process is still starting, or building something of a known size, that is a leak, which no GC "
           "setting cures. --retained tells which lines make what stays, and --faults shows a leak in C code.";
}
