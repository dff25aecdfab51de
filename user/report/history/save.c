#include "report/history/save.h"

#include <string.h>

#include "store/sqlite/reader.h"
#include "store/sqlite/writer.h"

/* The writer keeps its first failure, so its results go unchecked. A stack's id is its index in the profile. */
struct saver {
    const struct profile *profile;
    struct store_writer *writer;
    struct map labelled;       /* a stack and a label set, to the stack that has both */
    struct id_vec request_ids; /* by a request's number */
    struct strbuf text;
};

static void save_settings(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    struct recording_event recording = {
        .start = profile->start,
        .unix_start = profile->unix_start + profile->start,
        .period = profile->period,
        .host = profile->host,
        .boot_id = profile->boot_id,
        .has_requests = profile->has_requests,
        .has_native = profile->has_native,
        .has_kernel = profile->has_kernel,
        .grain = profile->grain,
        .is_partial = profile->is_partial,
        .has_format_1 = profile->has_format_1,
    };
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (profile->has_metric[metric])
            recording_add_metric(&recording, metrics[metric].name);
    }
    store_put_recording(saver->writer, &recording);
}

/* PROFILE_NONE becomes 0. */
static uint32_t id_of(uint32_t index)
{
    return index + 1;
}

static void save_owners(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    vec_each(given, &profile->processes) {
        struct process_event process = *given;
        process.id = id_of(process.id);
        process.end = MIN(process.end, profile->end);
        store_put_process(saver->writer, &process);
    }
    vec_each(given, &profile->threads) {
        struct thread_event thread = *given;
        thread.id = id_of(thread.id);
        thread.process = id_of(thread.process);
        thread.end = MIN(thread.end, profile->end);
        store_put_thread(saver->writer, &thread);
    }
}

static struct frame frame_of(const struct profile *profile, const struct profile_frame *place)
{
    const struct profile_function *function = &profile->functions.items[place->function];
    bool has_place = function->kind != FRAME_CFUNC && *place->path;
    return (struct frame){function->name,
                          has_place ? place->path : NULL,
                          function->kind == FRAME_CFUNC ? 0 : place->line,
                          function->first_line,
                          function->kind,
                          place->flags,
                          function->module == PROFILE_NONE ? NULL : &profile->modules.items[function->module],
                          .address = place->address};
}

static int save_stacks(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    const struct trie_node *nodes = profile->stacks.items;
    struct frame *frames = calloc(profile->frames.count + 1, sizeof(*frames));
    struct frame **run = (struct frame **)calloc(PROFILE_MAX_DEPTH, sizeof(*run));

    for (size_t i = 0; frames && i < profile->frames.count; i++)
        frames[i] = frame_of(profile, &profile->frames.items[i]);
    for (uint32_t first = 1, count, id; frames && run && first < profile->stacks.count; first += count) {
        for (count = 0;
             !count || (first + count < profile->stacks.count && nodes[first + count].parent == first + count - 1);
             count++)
            run[count] = &frames[nodes[first + count].value];
        store_extend_stack(saver->writer, nodes[first].parent, run, count, &id);
    }
    int error = frames && run ? 0 : -ENOMEM;
    free(frames);
    free((void *)run);
    return error;
}

static uint32_t add_labels(struct saver *saver, uint32_t stack, const struct label *labels, size_t count)
{
    strbuf_truncate(&saver->text, 0);
    for (size_t i = 0; i < count; i++) {
        strbuf_add(&saver->text, i ? "&" : "");
        strbuf_add_label_value(&saver->text, labels[i].key, strlen(labels[i].key));
        strbuf_add(&saver->text, "=");
        strbuf_add_label_value(&saver->text, labels[i].value, strlen(labels[i].value));
    }
    struct frame frame = {.name = strbuf_text(&saver->text), .kind = FRAME_LABELS}, *frames = &frame;
    store_extend_stack(saver->writer, stack, &frames, 1, &stack);
    return stack;
}

/* The labels go at the leaf end, so that stacks with different ones still share their roots. */
static uint32_t with_labels(struct saver *saver, uint32_t stack, uint32_t labels)
{
    const struct label_set *set = &saver->profile->label_sets.items[labels];
    struct map_entry *entry = labels ? map_insert(&saver->labelled, (uint64_t)labels << 32 | stack) : NULL;
    saver->text.failed |= labels && !entry;
    if (entry && !entry->number)
        entry->number = add_labels(saver, stack, set->items, set->count);
    return entry ? entry->number : stack;
}

/* Two runs of the profiler give out the same ids. The first request keeps its own, and the others get unused ones. */
static int number_requests(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    struct map used = {0};
    int error = vec_push(&saver->request_ids, 0);

    vec_each(request, &profile->requests) {
        struct map_entry *entry = map_insert(&used, request->id);
        error = error ?: entry ? vec_push(&saver->request_ids, entry->number++ ? 0 : request->id) : -ENOMEM;
    }
    for (uint32_t number = 1, id = 0; error == 0 && number < saver->request_ids.count; number++) {
        while (!saver->request_ids.items[number])
            saver->request_ids.items[number] = map_find(&used, ++id) ? 0 : id;
    }
    map_release(&used);
    return error;
}

static struct resource resource_of(const struct profile *profile, uint32_t number)
{
    return number ? profile->resources.items[number - 1] : (struct resource){0};
}

static int save_request(struct saver *saver, const struct profile_request *request, struct map *names)
{
    const struct profile *profile = saver->profile;
    struct map_entry *name = map_insert(names, (uintptr_t)request->endpoint << 1 | request->is_job);
    if (!name)
        return -ENOMEM;
    name->number =
        name->number
            ?: add_labels(saver, 0, &(struct label){request->is_job ? "job" : "endpoint", request->endpoint}, 1);

    int64_t start = request->is_sum ? request->end : MAX(request->end - request->total, profile->start);
    struct interval_event interval = {
        request->is_job ? INTERVAL_JOB : INTERVAL_REQUEST,
        id_of(request->thread),
        .start = start,
        request->total,
        .labels = name->number,
        saver->request_ids.items[request - profile->requests.items + 1],
        .count = request->is_sum ? request->count : 0,
        request->queued,
        .earlier = request->total - (request->end - start),
    };
    store_add_interval(saver->writer, &interval);
    for (uint32_t i = 0; i < request->peer_count; i++) {
        const struct profile_trips *trips = &profile->trips.items[request->first_trips + i];
        store_add_interval(saver->writer, &(struct interval_event){INTERVAL_WAIT, interval.thread, .start = start,
                                                                   trips->duration, .parent = interval.id, trips->count,
                                                                   .resource = resource_of(profile, trips->resource)});
    }
    return 0;
}

static int save_intervals(struct saver *saver)
{
    struct map names = {0};
    int error = number_requests(saver);

    vec_each(request, &saver->profile->requests)
        error = error ?: save_request(saver, request, &names);
    vec_each(given, &saver->profile->gvl_intervals) {
        struct interval_event interval = *given;
        interval.thread = id_of(interval.thread);
        interval.labels = 0;
        store_add_interval(saver->writer, &interval);
    }
    map_release(&names);
    return error;
}

static void save_span(struct saver *saver, const struct profile_span *span)
{
    struct span_event event = {
        .thread = id_of(span->thread),
        .stack = with_labels(saver, span->stack, span->labels),
        .flags = span->flags,
        .state = span->state,
        .lock = span->lock,
        .ticks = span->ticks,
        .start = span->start,
        .duration = span->duration,
        .gvl_held = span->gvl_held,
        .gvl_wait = span->gvl_wait,
        .gvl_blame = span->gvl_blame,
        .holder = id_of(span->holder),
        .fibers = span->fibers,
        .request = saver->request_ids.items[span->request],
        .lock_wait = span->lock_wait,
        .lock_blame = span->lock_blame,
        .fiber_wait = span->fiber_wait,
        .seen = span->request ? saver->profile->requests.items[span->request - 1].end : 0, /* so that it stays in it */
    };
    if (span->resource)
        store_intern_resource(saver->writer, &saver->profile->resources.items[span->resource - 1], &event.resource);
    store_add_span(saver->writer, &event);
}

static void save_weights(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    vec_each(sample, &profile->samples) {
        struct sample_event event = {metrics[sample->metric].kind,
                                     id_of(sample->thread),
                                     with_labels(saver, sample->stack, sample->labels),
                                     sample->flags,
                                     sample->time,
                                     sample->weight,
                                     saver->request_ids.items[sample->request],
                                     .count = profile->grain ? sample->count : 0};
        store_add_sample(saver->writer, &event);
    }
    vec_each(span, &profile->spans)
        save_span(saver, span);
    vec_each(given, &profile->gc_cycles) {
        struct gc_event cycle = *given;
        cycle.process = id_of(cycle.process);
        cycle.thread = id_of(cycle.thread);
        cycle.stack = with_labels(saver, cycle.stack, cycle.labels);
        cycle.count = profile->grain ? cycle.count : 0;
        store_add_gc(saver->writer, &cycle);
    }
}

static void save_rest(struct saver *saver)
{
    const struct profile *profile = saver->profile;
    vec_each(given, &profile->levels) {
        struct level_event level = *given;
        level.process = id_of(level.process);
        store_add_level(saver->writer, &level);
    }
    vec_each(given, &profile->snapshots) {
        struct heap_snapshot snapshot = *given;
        snapshot.event.process = id_of(snapshot.event.process);
        store_add_snapshot(saver->writer, &snapshot);
    }
    vec_each(gap, &profile->gaps)
        store_add_gap(saver->writer, gap);
    for (size_t i = 0; profile->grain && i < profile->trend.count; i++)
        store_add_trend(saver->writer, &profile->trend.items[i]);
    for (int kind = 0; kind < LOSS_KINDS; kind++)
        store_add_loss(saver->writer, kind, profile->losses[kind]);
    vec_each(note, &profile->notes)
        store_put_note(saver->writer,
                       &(struct note_event){id_of(note->process), note->topic, note->text, note->subject});
    if (!profile->is_complete)
        store_put_note(saver->writer,
                       &(struct note_event){0, NOTE_PASSED_OVER,
                                            "It was made from a recording that may lack its last moments.", 1});
}

static int write_recording(const struct profile *profile, __attribute__((unused)) const struct write_options *options,
                           FILE *out)
{
    struct saver saver = {.profile = profile};
    struct store_reader *reader = NULL;
    struct strbuf image = {0};

    TRY(store_create(NULL, 0, 0, &saver.writer));
    save_settings(&saver);
    save_owners(&saver);
    int error = save_stacks(&saver) ?: save_intervals(&saver);
    if (error == 0) {
        save_weights(&saver);
        save_rest(&saver);
        error = saver.text.failed ? -ENOMEM : store_commit(saver.writer, profile->end);
    }
    map_release(&saver.labelled);
    vec_release(&saver.request_ids);
    strbuf_release(&saver.text);
    if (error < 0)
        store_close(saver.writer);
    else if ((error = store_open_writer(saver.writer, &reader) ?: store_save(reader, &image)) == 0)
        fwrite(image.data, 1, image.length, out);
    store_reader_free(reader);
    strbuf_release(&image);
    return error;
}

const struct format recording_format = {"pf2", write_recording, "application/vnd.sqlite3", {".pf2"}, .is_binary = true};
