/* The JSON summary. docs/reports.md lists its keys, on which users' scripts depend. */
#include "report/analysis/methods.h"
#include "report/export/json_heap.h"
#include "report/export/json_requests.h"
#include "report/findings/advice.h"
#include "report/load/names.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *named_figures(const struct figure_vec *figures, json_t *(*convert)(int64_t))
{
    json_t *object = json_object();
    vec_each(figure, figures) {
        if (json_object_set_new(object, figure->name, convert(figure->value)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *counts_json(const struct sample_counts *counts)
{
    return JSON_OBJECT_OF({"taken", count(counts->taken)}, {"lost", count(counts->lost)},
                          {"truncated", count(counts->truncated)}, {"unresolved", count(counts->unresolved)},
                          {"native_incomplete", count(counts->native_incomplete)},
                          {"class_missing", count(counts->class_missing)}, {"out_of_time", count(counts->out_of_time)});
}

static json_t *losses_json(const uint64_t *losses)
{
    return JSON_OBJECT_OF(
        {"samples_ring", count(losses[LOSS_SAMPLES_RING])}, {"samples_queue", count(losses[LOSS_SAMPLES_QUEUE])},
        {"ticks", count(losses[LOSS_TICKS])}, {"probe_events", count(losses[LOSS_PROBE_EVENTS])},
        {"alloc_samples", count(losses[LOSS_ALLOC_SAMPLES])}, {"processes", count(losses[LOSS_PROCESSES])},
        {"fault_samples", count(losses[LOSS_FAULT_SAMPLES])}, {"socket_events", count(losses[LOSS_SOCKET_EVENTS])},
        {"startup_s", json_seconds((int64_t)losses[LOSS_STARTUP_NS])},
        {"wall_s", json_seconds((int64_t)losses[LOSS_WALL_NS])});
}

static json_t *states_json(const struct profile *profile, const struct thread_summary *thread)
{
    const int64_t *state = thread->state;
    bool has_gvl = thread->gvl_wait != FIGURE_UNKNOWN, is_old = profile->has_format_1;
    return JSON_OBJECT_OF(
        {"running_s", json_seconds(state[THREAD_RUNNING])},
        {"running_without_gvl_s", json_seconds(has_gvl ? state[THREAD_RUNNING_FREE] : FIGURE_UNKNOWN)},
        {"gvl_wait_s", json_seconds(has_gvl ? state[THREAD_GVL_WAIT] : FIGURE_UNKNOWN)},
        {"blocked_s", json_seconds(state[THREAD_BLOCKED])}, {"gc_s", json_seconds(state[THREAD_GC])},
        {"run_queue_s", json_seconds(is_old ? FIGURE_UNKNOWN : state[THREAD_RUN_QUEUE])},
        {"throttled_s", json_seconds(is_old ? FIGURE_UNKNOWN : state[THREAD_THROTTLED])},
        {"stopped_s", json_seconds(is_old ? FIGURE_UNKNOWN : state[THREAD_STOPPED])},
        {"unknown_s", json_seconds(state[THREAD_UNKNOWN])});
}

static json_t *thread_json(const struct profile *profile, const struct thread_event *event,
                           const struct thread_summary *thread)
{
    const struct process_event *process = &profile->processes.items[event->process];
    bool has_gvl = event->is_ruby && profile_measured(profile, process, METRIC_GVL_WAIT);
    bool is_bound =
        has_gvl && event->gvl_longest_wait != FIGURE_UNKNOWN && profile_wait_length(profile, process) == WAIT_AT_LEAST;
    return JSON_OBJECT_OF({"id", count(thread_number(event))}, {"tid", event->tid ? count(event->tid) : json_null()},
                          {"name", json_text(event->name)}, {"main", json_boolean(event->is_main)},
                          {"ruby", json_boolean(event->is_ruby)}, {"idle", json_boolean(thread->is_idle)},
                          {"estimated", json_boolean(event->is_estimated)}, {"start_s", json_seconds(event->start)},
                          {"end_s", json_seconds(event->end)}, {"wall_s", json_seconds(thread->wall)},
                          {"cpu_s", json_seconds(thread->cpu)}, {"gvl_held_s", json_seconds(thread->gvl_held)},
                          {"gvl_wait_s", json_seconds(thread->gvl_wait)},
                          {"gvl_blame_s", json_seconds(thread->gvl_blame)},
                          {"gvl_acquisitions", json_figure(has_gvl ? event->gvl_acquisitions : FIGURE_UNKNOWN)},
                          {"gvl_longest_wait_s", json_seconds(has_gvl ? event->gvl_longest_wait : FIGURE_UNKNOWN)},
                          {"gvl_longest_wait_is_lower_bound", json_boolean(is_bound)},
                          {"idle_s", json_seconds(thread->wall == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : thread->idle)},
                          {"states", thread->wall == FIGURE_UNKNOWN ? json_null() : states_json(profile, thread)});
}

static json_t *gc_json(const struct gc_summary *gc)
{
    if (!gc->is_known)
        return json_null();
    return JSON_OBJECT_OF({"minor", json_figure(gc->minor)}, {"major", json_figure(gc->major)},
                          {"major_by", named_figures(&gc->major_by, json_figure)},
                          {"compactions", json_figure(gc->compactions)}, {"cpu_s", json_seconds(gc->cpu)},
                          {"mark_s", json_seconds(gc->mark)}, {"sweep_s", json_seconds(gc->sweep)},
                          {"pause_s", json_seconds(gc->pause)}, {"max_pause_s", json_seconds(gc->longest_pause)});
}

/* Without native or kernel frames, their time cannot be told from Ruby's. */
static json_t *split_json(const struct profile *profile, const struct process_event *event,
                          const struct process_summary *process)
{
    const struct cpu_split *cpu = &process->cpu;
    if (process->total[METRIC_CPU] == FIGURE_UNKNOWN || !profile->has_native || event->is_estimated)
        return json_null();
    return JSON_OBJECT_OF({"ruby_s", json_seconds(cpu->ruby)}, {"jit_s", json_seconds(cpu->jit)},
                          {"jit_compile_s", json_seconds(cpu_split_compile_time(cpu))},
                          {"gc_s", json_seconds(process->gc.is_known || cpu->gc ? cpu->gc : FIGURE_UNKNOWN)},
                          {"native_s", json_seconds(cpu->native)},
                          {"libraries", named_figures(&cpu->libraries, json_seconds)},
                          {"kernel_s", json_seconds(profile->has_kernel ? cpu->kernel : FIGURE_UNKNOWN)},
                          {"starting_s", json_seconds(cpu->starting)}, {"exiting_s", json_seconds(cpu->exiting)},
                          {"unknown_s", json_seconds(cpu->unknown)});
}

static json_t *memory_json(const struct size_summary *sizes)
{
    return JSON_OBJECT_OF(
        {"rss_start_bytes", json_figure(sizes->rss.first)}, {"rss_end_bytes", json_figure(sizes->rss.last)},
        {"rss_max_bytes", json_figure(sizes->rss.most)}, {"live_objects_start", json_figure(sizes->objects.first)},
        {"live_objects_end", json_figure(sizes->objects.last)}, {"oom_killed", json_boolean(sizes->killed_pid)});
}

static json_t *locks_json(const struct process_summary *process)
{
    json_t *locks = json_array();
    vec_each(lock, &process->locks)
        locks = json_with(locks, JSON_OBJECT_OF({"ractor", count(lock->lock)}, {"held_s", json_seconds(lock->held)},
                                                {"wait_s", json_seconds(lock->wait)}));
    return locks;
}

static void explain(json_t *reasons, const char *key, const char *note, const char *otherwise)
{
    json_object_set_new(reasons, key, json_string(note ? note : otherwise));
}

/* Why each null of a process or its threads is one. */
static json_t *unavailable_json(const struct profile *profile, const struct process_event *event,
                                const struct process_summary *process)
{
    const char *filtered = profile->is_partial ? "it cannot be cut to fit the filter" : NULL;
    const char *overlapped = profile->has_overlap ? "the recordings overlap, and it cannot be cut to fit" : NULL;
    json_t *reasons = json_object();

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (process->total[metric] == FIGURE_UNKNOWN && !json_object_get(reasons, note_topics[metrics[metric].topic]))
            explain(reasons, note_topics[metrics[metric].topic], NULL, summary_why_unknown(profile, event->id, metric));
    }
    if (process->gvl_held != FIGURE_UNKNOWN && (event->gvl_method != METHOD_PROBES || filtered || overlapped))
        explain(reasons, "gvl_acquisitions", filtered ?: profile_note(profile, event->id, NOTE_GVL_ACQUISITIONS) ?: overlapped,
                "only probes can count them, and they did not run throughout");
    if (event->allocated_objects == FIGURE_UNKNOWN)
        explain(reasons, "allocated_objects", filtered ?: profile_note(profile, event->id, NOTE_ALLOCATED_OBJECTS) ?: overlapped ?: profile_note(profile, event->id, NOTE_ALLOC) ?: profile_note(profile, event->id, NOTE_GC),
                "the VM's counters were not read");
    const struct gc_summary *gc = &process->gc;
    if (gc->is_known && MIN(MIN(gc->cpu, gc->pause), MIN(MIN(gc->mark, gc->sweep), gc->longest_pause)) < 0)
        explain(reasons, "gc_times", profile_note(profile, event->id, NOTE_GC),
                "this recording could not measure them");
    if (cpu_split_compile_time(&process->cpu) == FIGURE_UNKNOWN)
        explain(reasons, "jit_compile", NULL,
                "no sample was seen in the compiler, which only a Ruby with symbols can show");
    if (MIN(process->sizes.rss.first, process->sizes.objects.first) == FIGURE_UNKNOWN)
        explain(reasons, "memory", NULL,
                profile->has_format_1 ? "format 1 has no sizes"
                                      : "it ended before it could be measured, or the VM's counters were not read");
    if (!profile->has_requests)
        explain(reasons, "requests", profile_note(profile, event->id, NOTE_REQUESTS),
                "it was recorded with --no-requests, or in format 1");
    if (!profile->has_native)
        explain(reasons, "cpu_split", NULL, "native frames were not recorded");
    else if (!profile->has_kernel)
        explain(reasons, "kernel", NULL, "kernel frames were not recorded");
    if (event->is_estimated)
        explain(reasons, "estimated", NULL,
                "the process was too brief for samples of its own, which are right only summed with those of its like");
    if (profile->has_format_1)
        explain(reasons, "states", NULL,
                "a recording of format 1 does not tell the run queue, throttling or a stop from other time");
    return reasons;
}

static json_t *process_json(const struct profile *profile, const struct summary *summary,
                            const struct process_event *event)
{
    const struct process_summary *process = &summary->processes[event->id];
    int64_t wait = summary_own_total(profile, summary, event->id, METRIC_GVL_WAIT);
    bool has_gvl = process->gvl_held != FIGURE_UNKNOWN;
    return JSON_OBJECT_OF(
        {"pid", count(event->pid)}, {"parent_pid", count(event->parent_pid)}, {"command", json_text(event->command)},
        {"ruby", json_text(event->ruby_version)}, {"cgroup", json_text(event->cgroup)},
        {"container_id", json_text(event->container_id)}, {"pod_uid", json_text(event->pod_uid)},
        {"pod", json_text(event->pod)}, {"namespace", json_text(event->namespace)},
        {"service", json_text(event->service)}, {"systemd_unit", json_text(event->systemd_unit)},
        {"estimated", json_boolean(event->is_estimated)}, {"start_s", json_seconds(event->start)},
        {"end_s", json_seconds(event->end)},
        {"cpu_s", json_seconds(summary_own_total(profile, summary, event->id, METRIC_CPU))},
        {"cpu_split", split_json(profile, event, process)},
        {"wall_s", json_seconds(summary_own_total(profile, summary, event->id, METRIC_WALL))},
        {"stopped_s",
         json_seconds(profile->has_format_1 || process->total[METRIC_WALL] == FIGURE_UNKNOWN ? FIGURE_UNKNOWN
                                                                                             : process->stopped)},
        {"gvl_held_s", json_seconds(wait == FIGURE_UNKNOWN ? wait : process->gvl_held)},
        {"gvl_wait_s", json_seconds(wait)}, {"gvl_locks", wait == FIGURE_UNKNOWN ? json_null() : locks_json(process)},
        {"lock_wait_s", json_seconds(summary_own_total(profile, summary, event->id, METRIC_LOCK_WAIT))},
        {"fiber_wait_s", json_seconds(summary_own_total(profile, summary, event->id, METRIC_FIBER_WAIT))},
        {"allocated_objects", json_figure(event->allocated_objects)},
        {"allocated_bytes", json_figure(process->total[METRIC_ALLOC_BYTES])},
        {"retained_objects", json_figure(process->total[METRIC_RETAINED])},
        {"retained_bytes", json_figure(process->total[METRIC_RETAINED_BYTES])},
        {"faults", json_figure(process->total[METRIC_FAULTS])}, {"memory", memory_json(&process->sizes)},
        {"gvl_method", json_text(has_gvl ? figure_method_name(event->gvl_method) : NULL)},
        {"gc_method", json_text(process->gc.is_known ? figure_method_name(event->gc_method) : NULL)},
        {"gc", gc_json(&process->gc)}, {"unavailable", unavailable_json(profile, event, process)},
        {"advice", json_array()}, {"threads", json_array()});
}

static json_t *add_to_process(json_t *processes, uint32_t process, const char *key, json_t *item)
{
    if (json_array_append_new(json_object_get(json_array_get(processes, process), key), item) == 0)
        return processes;
    json_decref(processes);
    return NULL;
}

static json_t *processes_json(const struct profile *profile, const struct summary *summary,
                              const struct advice_list *advice)
{
    json_t *processes = json_array();
    vec_each(process, &profile->processes)
        processes = json_with(processes, process_json(profile, summary, process));
    vec_each(thread, &profile->threads) {
        if (thread->is_estimated)
            explain(json_object_get(json_array_get(processes, thread->process), "unavailable"), "estimated_threads",
                    NULL,
                    "a thread was too brief for figures of its own; its time counts in the process's and the methods'");
        processes = add_to_process(processes, thread->process, "threads",
                                   thread_json(profile, thread, &summary->threads[thread->id]));
    }
    vec_each(item, advice)
        processes = add_to_process(processes, item->process, "advice", json_advice(item));
    return processes;
}

static json_t *notes_json(const struct profile *profile)
{
    json_t *notes = json_array();
    vec_each(note, &profile->notes) {
        int64_t pid = note->process != PROFILE_NONE                      ? profile->processes.items[note->process].pid
                      : note->topic == NOTE_REFUSED && note->subject > 0 ? note->subject
                                                                         : FIGURE_UNKNOWN;
        notes =
            json_with(notes, JSON_OBJECT_OF({"pid", json_figure(pid)}, {"topic", json_text(note_topics[note->topic])},
                                            {"text", json_text(note->text)}));
    }
    return notes;
}

static json_t *method_json(const struct profile *profile, const struct method_table *table,
                           const struct method_row *row, const struct view_options *view)
{
    const struct profile_function *function =
        row->function == PROFILE_NONE ? NULL : &profile->functions.items[row->function];
    json_t *(*weight)(int64_t) = metrics[view->metric].unit == &unit_time ? json_seconds : json_figure;
    int64_t error = profile_knows_total(profile, view->metric) ? chance_error(&table->chance, row->total_variance)
                                                               : chance_error_alone(row->total_variance);
    return JSON_OBJECT_OF(
        {"name", json_text(function ? function->name : frame_set_placeholder(view->frames))},
        {"path", json_text(function && *function->path ? function->path : NULL)},
        {"line", json_figure(function && function->first_line ? function->first_line : FIGURE_UNKNOWN)},
        {"self", weight(row->self)}, {"total", weight(row->total)}, {"error", weight(error)});
}

/* As in the summary's tables, native code counts under its method, unless all frames are asked for. */
static json_t *methods_json(const struct profile *profile, const struct summary *summary, struct view_options view)
{
    if (!summary_knows(summary, view.metric))
        return json_null();

    struct stack_weights weights = {0};
    struct method_table table = {0};
    view.frames = view.frames == FRAMES_ALL ? FRAMES_ALL : FRAMES_RUBY;
    int error = weights_of_metric(&weights, profile, view.metric, NULL)
                    ?: methods_tally(&table, profile, &weights, view.frames, KEY_FUNCTION);
    json_t *methods = error ? NULL : json_array();
    methods_sort_by_total(&table);
    vec_each(row, &table)
        methods = json_with(methods, method_json(profile, &table, row, &view));
    vec_release(&table);
    vec_release(&weights);
    return methods;
}

static json_t *gaps_json(const struct profile *profile)
{
    json_t *gaps = json_array();
    vec_each(gap, &profile->gaps)
        gaps =
            json_with(gaps, JSON_OBJECT_OF({"start_s", json_seconds(gap->start)}, {"end_s", json_seconds(gap->end)}));
    return gaps;
}

static json_t *summary_json(const struct profile *profile, const struct summary *summary,
                            const struct advice_list *advice, const struct view_options *view)
{
    return JSON_OBJECT_OF(
        {"duration_s", json_seconds(profile->duration)}, {"start_unix_s", json_seconds(profile->unix_start)},
        {"start_s", json_seconds(profile->start)}, {"end_s", json_seconds(profile->end)}, {"gaps", gaps_json(profile)},
        {"summed", json_boolean(profile->grain)}, {"period_s", json_seconds(profile->period)},
        {"host", json_text(profile->host)}, {"complete", json_boolean(profile->is_complete)},
        {"samples", counts_json(&summary->samples)},
        {"ticks", profile->has_metric[METRIC_WALL] ? counts_json(&summary->ticks) : json_null()},
        {"losses", losses_json(profile->losses)}, {"notes", notes_json(profile)},
        {"endpoints", json_endpoints(profile, 0)}, {"processes", processes_json(profile, summary, advice)},
        {"heaps", json_heaps(NULL, profile)}, {"metric", json_text(metrics[view->metric].name)},
        {"methods", methods_json(profile, summary, *view)});
}

int write_json(const struct profile *profile, const struct write_options *options, FILE *out)
{
    if (profile_is_of_heaps(profile))
        return write_heap_json(NULL, profile, options, out);
    struct summary summary;
    struct advice_list advice = {0};
    int error = summary_build(&summary, profile);
    if (error == 0)
        error = advice_build(&advice, profile, &summary);
    if (error == 0)
        error = json_print(summary_json(profile, &summary, &advice, &options->view), options, out);
    advice_release(&advice);
    summary_release(&summary);
    return error;
}
