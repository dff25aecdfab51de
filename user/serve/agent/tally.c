#include "serve/agent/tally.h"

#include <string.h>

#include "serve/agent/prometheus.h"

#define OTHER_CGROUPS "other"
#define SECONDS 1e-9

static const struct {
    const char *name, *label, *help; /* without help, it goes on with the family before it */
    double scale;
} figure_table[TALLY_FIGURES] = {
    [TALLY_PROCESSES] = {"pf2_processes", "", "Ruby processes in the last window.", 1},
    [TALLY_RSS] = {"pf2_resident_bytes", "",
                   "RSS of the Ruby processes at the end of the last window. Shared pages count in each.", 1},
    [TALLY_LIVE_OBJECTS] = {"pf2_live_objects", "", "Ruby objects that had not been freed then.", 1},
    [TALLY_RETAINED_BYTES] = {"pf2_retained_bytes", "",
                              "Bytes of the objects made since profiling began and alive then, estimated.", 1},
    [TALLY_FAULTS] = {"pf2_page_faults_total", "", "Page faults, estimated from samples.", 1},
    [TALLY_OOM_KILLS] = {"pf2_oom_kills_total", "", "Ruby processes that the OOM killer ended.", 1},
    [TALLY_CPU] = {"pf2_cpu_seconds_total", "", "CPU time of Ruby processes, estimated from samples.", SECONDS},
    [TALLY_GVL_WAIT] = {"pf2_gvl_wait_seconds_total", "", "Time that threads waited for the GVL.", SECONDS},
    [TALLY_GVL_HELD] = {"pf2_gvl_held_seconds_total", "", "Time that threads held the GVL.", SECONDS},
    [TALLY_LOCK_WAIT] = {"pf2_lock_wait_seconds_total", "", "Time that threads were blocked on a Mutex or Monitor.",
                         SECONDS},
    [TALLY_GC_MINOR] = {"pf2_gc_cycles_total", ",kind=\"minor\"", "Garbage collections.", 1},
    [TALLY_GC_MAJOR] = {"pf2_gc_cycles_total", ",kind=\"major\"", NULL, 1},
    [TALLY_GC_CPU] = {"pf2_gc_cpu_seconds_total", "", "CPU time in garbage collection.", SECONDS},
    [TALLY_GC_PAUSE] = {"pf2_gc_pause_seconds_total", "", "Wall time in garbage collection.", SECONDS},
    [TALLY_ALLOCATED] = {"pf2_allocated_objects_total", "", "Ruby objects allocated.", 1},
};

/* LOSS_STARTUP_NS and LOSS_WALL_NS are times, and have families of their own. */
static const char *const loss_labels[LOSS_KINDS] = {
    [LOSS_SAMPLES_RING] = "kind=\"samples_ring\"",
    [LOSS_SAMPLES_QUEUE] = "kind=\"samples_queue\"",
    [LOSS_TICKS] = "kind=\"ticks\"",
    [LOSS_PROBE_EVENTS] = "kind=\"probe_events\"",
    [LOSS_ALLOC_SAMPLES] = "kind=\"alloc_samples\"",
    [LOSS_SOCKET_EVENTS] = "kind=\"socket_events\"",
    [LOSS_FAULT_SAMPLES] = "kind=\"fault_samples\"",
    [LOSS_PROCESSES] = "kind=\"processes\"",
};

static struct tally_row *find_row(struct tally *tally, const char *cgroup)
{
    vec_each(row, &tally->rows)
        if (strcmp(row->cgroup, cgroup) == 0)
            return row;
    return NULL;
}

static struct tally_row *row_for(struct tally *tally, const char *cgroup)
{
    if (tally->rows.count >= TALLY_MAX_CGROUPS && !find_row(tally, cgroup))
        cgroup = OTHER_CGROUPS;

    struct tally_row *row = find_row(tally, cgroup);
    if (row)
        return row;

    char *copy = strdup(cgroup);
    if (copy && vec_push(&tally->rows, (struct tally_row){.cgroup = copy}) == 0)
        return vec_last(&tally->rows);
    free(copy);
    return NULL;
}

static void add_process(struct tally_row *row, const struct process_event *process, const struct process_summary *sums,
                        bool is_alive)
{
    const int64_t figures[TALLY_FIGURES] = {
        [TALLY_PROCESSES] = 1,
        [TALLY_RSS] = is_alive ? sums->sizes.rss.last : FIGURE_UNKNOWN,
        [TALLY_LIVE_OBJECTS] = is_alive ? sums->sizes.objects.last : FIGURE_UNKNOWN,
        [TALLY_RETAINED_BYTES] = is_alive ? sums->total[METRIC_RETAINED_BYTES] : FIGURE_UNKNOWN,
        [TALLY_FAULTS] = sums->total[METRIC_FAULTS],
        [TALLY_OOM_KILLS] = process->was_oom_killed,
        [TALLY_CPU] = sums->total[METRIC_CPU],
        [TALLY_GVL_WAIT] = sums->total[METRIC_GVL_WAIT],
        [TALLY_GVL_HELD] = sums->gvl_held,
        [TALLY_LOCK_WAIT] = sums->total[METRIC_LOCK_WAIT],
        [TALLY_GC_MINOR] = sums->gc.minor,
        [TALLY_GC_MAJOR] = sums->gc.major,
        [TALLY_GC_CPU] = sums->gc.cpu,
        [TALLY_GC_PAUSE] = sums->gc.pause,
        [TALLY_ALLOCATED] = process->allocated_objects,
    };

    for (int i = 0; i < TALLY_FIGURES; i++) {
        if (figures[i] != FIGURE_UNKNOWN) {
            row->figures[i] += (double)figures[i] * figure_table[i].scale;
            row->known |= 1U << i;
        }
    }
}

static void add_counts(struct sample_counts *sum, const struct sample_counts *counts)
{
    sum->taken += counts->taken;
    sum->truncated += counts->truncated;
    sum->unresolved += counts->unresolved;
    sum->native_incomplete += counts->native_incomplete;
    sum->out_of_time += counts->out_of_time;
    sum->class_missing += counts->class_missing;
}

static void begin_window(struct tally *tally, int64_t now)
{
    size_t kept = 0;

    vec_each(row, &tally->rows) {
        /* One that was in the last window stays, however long a window is. */
        bool is_live = row->figures[TALLY_PROCESSES] > 0 || now - row->last_seen < TALLY_MEMORY;
        for (int level = 0; level <= TALLY_RETAINED_BYTES; level++)
            row->figures[level] = 0;
        if (is_live)
            tally->rows.items[kept++] = *row;
        else
            free(row->cgroup);
    }
    tally->rows.count = kept;
}

int tally_add(struct tally *tally, const struct profile *profile, int64_t now)
{
    struct summary summary;
    int result = 0;

    TRY(summary_build(&summary, profile));
    begin_window(tally, now);
    for (size_t i = 0; i < profile->processes.count && result == 0; i++) {
        const struct process_event *process = &profile->processes.items[i];
        struct tally_row *row = row_for(tally, process->cgroup ?: "");
        if (row) {
            row->last_seen = now;
            add_process(row, process, &summary.processes[i], process->end >= profile->end);
        } else {
            result = -ENOMEM;
        }
    }
    add_counts(&tally->samples, &summary.samples);
    add_counts(&tally->ticks, &summary.ticks);
    for (int kind = 0; kind < LOSS_KINDS; kind++)
        tally->losses[kind] += profile->losses[kind];
    summary_release(&summary);
    return result ?: latency_add(&tally->latency, profile, now, now - TALLY_MEMORY);
}

static void write_row(const struct tally_row *row, enum tally_figure figure, struct strbuf *out)
{
    struct strbuf labels = {0};

    prometheus_label(&labels, "cgroup", row->cgroup);
    strbuf_add(&labels, figure_table[figure].label);
    out->failed |= labels.failed;
    prometheus_series(out, figure_table[figure].name, strbuf_text(&labels), row->figures[figure]);
    strbuf_release(&labels);
}

static void write_flaws(const struct sample_counts *counts, const char *name, const char *help, struct strbuf *out)
{
    prometheus_family(out, name, help);
    prometheus_series(out, name, "flaw=\"truncated\"", (double)counts->truncated);
    prometheus_series(out, name, "flaw=\"unresolved\"", (double)counts->unresolved);
    prometheus_series(out, name, "flaw=\"class_missing\"", (double)counts->class_missing);
    prometheus_series(out, name, "flaw=\"out_of_time\"", (double)counts->out_of_time);
    prometheus_series(out, name, "flaw=\"native_incomplete\"", (double)counts->native_incomplete);
}

void tally_write(const struct tally *tally, struct strbuf *out)
{
    for (int figure = 0; figure < TALLY_FIGURES; figure++) {
        if (figure_table[figure].help)
            prometheus_family(out, figure_table[figure].name, figure_table[figure].help);
        for (size_t i = 0; i < tally->rows.count; i++)
            if (tally->rows.items[i].known & (1U << figure))
                write_row(&tally->rows.items[i], figure, out);
    }

    latency_write(&tally->latency, out);
    prometheus_single(out, "pf2_samples_total", "CPU samples taken, stored or lost.", (double)tally->samples.taken);
    write_flaws(&tally->samples, "pf2_flawed_samples_total", "CPU samples whose stack is not whole.", out);
    prometheus_single(out, "pf2_ticks_total", "Looks at a thread, for wall time.", (double)tally->ticks.taken);
    write_flaws(&tally->ticks, "pf2_flawed_ticks_total", "Looks at a thread whose stack is not whole.", out);

    prometheus_family(out, "pf2_lost_total", "What was lost before it could be stored.");
    for (int kind = 0; kind < LOSS_KINDS; kind++)
        if (loss_labels[kind])
            prometheus_series(out, "pf2_lost_total", loss_labels[kind], (double)tally->losses[kind]);
    prometheus_single(out, "pf2_lost_startup_seconds_total", "CPU time that new processes used before they were found.",
                      (double)tally->losses[LOSS_STARTUP_NS] * SECONDS);
    prometheus_single(out, "pf2_lost_wall_seconds_total", "Thread time that nobody saw.",
                      (double)tally->losses[LOSS_WALL_NS] * SECONDS);
}

void tally_release(struct tally *tally)
{
    vec_each(row, &tally->rows)
        free(row->cgroup);
    vec_release(&tally->rows);
    latency_release(&tally->latency);
}
