/* The dictionary grows as samples need its entries. Entry 0 of each of its tables is the zero value. */
#include "report/export/protobuf/otlp.h"

#include "base/system/progress.h"
#include "otlp.pb-c.h"
#include "report/export/export.h"
#include "report/export/protobuf/otlp_cpu.h"
#include "report/format/format.h"
#include "report/load/names.h"

#define MAX_SAMPLE_ATTRIBUTES 80
#define OWN_RESOURCE_ATTRIBUTES 14

struct encoder {
    const struct profile *profile;
    const struct otlp_options *options;
    struct export_walker walker;
    struct strbuf *out; /* one of these two */
    FILE *file;

    struct strbuf dictionary; /* any failure is noted in `dictionary` */
    struct intern strings, functions, attributes;
    struct map mappings; /* from the profile's modules */
    uint32_t *locations; /* by frame */
    uint32_t location_count;
    uint32_t *stacks; /* by the profile's stack */
    struct progress progress;
};

#define EMIT(encoder, ...) EXPORT_ELEMENT(&(encoder)->dictionary, Otlp__Dictionary, OTLP__DICTIONARY__INIT, __VA_ARGS__)

static bool is_new(struct encoder *encoder, struct intern *table, const void *key, size_t size, uint32_t *id)
{
    *id = 0;
    int result = intern_bytes(table, key, size, id);
    encoder->dictionary.failed |= result < 0;
    return result > 0;
}

static int32_t string(struct encoder *encoder, const char *text)
{
    uint32_t id;
    if (is_new(encoder, &encoder->strings, text, strlen(text), &id))
        EMIT(encoder, string_table, (char *)text);
    return (int32_t)id;
}

/* The text, or if that is NULL the number. */
static Otlp__AnyValue any_value(const char *text, int64_t number)
{
    Otlp__AnyValue value = OTLP__ANY_VALUE__INIT;
    value.value_case = text ? OTLP__ANY_VALUE__VALUE_STRING_VALUE : OTLP__ANY_VALUE__VALUE_INT_VALUE;
    if (text)
        value.string_value = (char *)text;
    else
        value.int_value = number;
    return value;
}

/* Equal text has one address, in the profile as among our literals. */
static int32_t attribute(struct encoder *encoder, const char *name, const char *text, int64_t number)
{
    uint32_t id;
    uint64_t key[] = {(uintptr_t)name, (uintptr_t)text, number};
    if (is_new(encoder, &encoder->attributes, key, sizeof(key), &id)) {
        Otlp__AnyValue value = any_value(text, number);
        Otlp__Attribute message = OTLP__ATTRIBUTE__INIT;
        message.key_strindex = string(encoder, name);
        message.value = &value;
        EMIT(encoder, attribute_table, &message);
    }
    return (int32_t)id + 1;
}

static int32_t mapping(struct encoder *encoder, uint32_t index)
{
    struct map_entry *entry = index == PROFILE_NONE ? NULL : map_insert(&encoder->mappings, index);
    encoder->dictionary.failed |= !entry && index != PROFILE_NONE;
    if (entry && !entry->number) {
        const struct module_info *module = &encoder->profile->modules.items[index];
        int32_t build_id =
            *module->build_id ? attribute(encoder, "process.executable.build_id.gnu", module->build_id, 0) : 0;
        Otlp__Mapping message = OTLP__MAPPING__INIT;
        message.memory_start = module->start;
        message.memory_limit = module->end;
        message.file_offset = module->file_offset;
        message.filename_strindex = string(encoder, module->path);
        message.n_attribute_indices = build_id != 0;
        message.attribute_indices = &build_id;
        EMIT(encoder, mapping_table, &message);
        entry->number = encoder->mappings.count;
    }
    return entry ? (int32_t)entry->number : 0;
}

static int32_t function(struct encoder *encoder, const struct profile_function *owner, const char *path)
{
    uint32_t id;
    Otlp__Function message = OTLP__FUNCTION__INIT;
    message.name_strindex = string(encoder, *owner->name ? owner->name : "[unknown]");
    message.filename_strindex = string(encoder, path);
    message.start_line = owner->first_line;
    int64_t key[] = {message.name_strindex, message.filename_strindex, message.start_line};
    if (is_new(encoder, &encoder->functions, key, sizeof(key), &id))
        EMIT(encoder, function_table, &message);
    return (int32_t)id + 1;
}

static uint32_t location(void *context, uint32_t index)
{
    struct encoder *encoder = context;
    if (encoder->locations[index])
        return encoder->locations[index];
    struct profile_frame frame;
    struct profile_function owner;
    export_describe(&encoder->walker, index, &frame, &owner);

    const char *type_name = owner.kind == FRAME_NATIVE ? "native" : owner.kind == FRAME_KERNEL ? "kernel" : "ruby";
    int32_t type = attribute(encoder, "profile.frame.type", type_name, 0);
    Otlp__Line line = OTLP__LINE__INIT, *lines = &line;
    line.function_index = function(encoder, &owner, frame.path);
    line.line = frame.line;
    Otlp__Location message = OTLP__LOCATION__INIT;
    message.mapping_index = mapping(encoder, owner.module);
    message.address = frame.address;
    message.n_lines = message.n_attribute_indices = 1;
    message.lines = &lines;
    message.attribute_indices = &type;
    EMIT(encoder, location_table, &message);
    return encoder->locations[index] = ++encoder->location_count;
}

/* Replaces each sample's stack with its index in the dictionary. Equal ones lie together. */
static int add_stacks(struct encoder *encoder, struct export_samples *samples)
{
    const struct strbuf *packed = &encoder->walker.packed;
    uint32_t last = PROFILE_NONE, count = 0;
    vec_each(sample, samples) {
        progress_step(&encoder->progress);
        if (sample->stack != last) {
            TRY(export_walk(&encoder->walker, sample->stack));
            Otlp__Stack message = OTLP__STACK__INIT;
            message.location_indices = (ProtobufCBinaryData){packed->length, (uint8_t *)packed->data};
            EMIT(encoder, stack_table, &message);
            last = sample->stack;
            encoder->stacks[last] = ++count;
        }
        sample->stack = count;
    }
    return 0;
}

static void add_zero_values(struct encoder *encoder)
{
    uint8_t zeros[16] = {0};
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){16, zeros};
    link.span_id = (ProtobufCBinaryData){8, zeros};
    string(encoder, "");
    EMIT(encoder, link_table, &link);
    EMIT(encoder, mapping_table, &(Otlp__Mapping)OTLP__MAPPING__INIT);
    EMIT(encoder, location_table, &(Otlp__Location)OTLP__LOCATION__INIT);
    EMIT(encoder, function_table, &(Otlp__Function)OTLP__FUNCTION__INIT);
    EMIT(encoder, attribute_table, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
    EMIT(encoder, stack_table, &(Otlp__Stack)OTLP__STACK__INIT);
}

/* The event's time is since 1970, or 0 for a sum over the whole profile. */
static void add_sample(struct encoder *encoder, const struct otlp_event *sample, struct strbuf *out)
{
    const struct thread_event *thread = &encoder->profile->threads.items[sample->thread];
    int32_t attributes[MAX_SAMPLE_ATTRIBUTES];
    size_t count = 0;
    attributes[count++] = attribute(encoder, "thread.name", thread_name(thread), 0);
    if (thread->tid)
        attributes[count++] = attribute(encoder, "thread.id", NULL, thread->tid);
    vec_each(label, &encoder->profile->label_sets.items[sample->labels]) {
        if (count < ARRAY_SIZE(attributes) && strcmp(label->key, "thread.name") != 0 &&
            strcmp(label->key, "thread.id") != 0)
            attributes[count++] = attribute(encoder, label->key, label->value, 0);
    }

    Otlp__Sample message = OTLP__SAMPLE__INIT, *messages = &message;
    message.stack_index = (int32_t)sample->stack;
    message.n_attribute_indices = count;
    message.attribute_indices = attributes;
    message.n_values = 1;
    message.values = (int64_t[]){sample->value};
    message.n_timestamps_unix_nano = sample->time != 0;
    message.timestamps_unix_nano = (uint64_t[]){sample->time};
    Otlp__Profile piece = OTLP__PROFILE__INIT;
    piece.n_samples = 1;
    piece.samples = &messages;
    export_pack(out, &piece.base);
}

/* Ends a Profile whose samples are in `out`, if it has any. With a `period`, their values count it. */
static void pack_head(struct encoder *encoder, enum metric metric, int64_t period, struct strbuf *out)
{
    const struct profile *profile = encoder->profile;
    if (!out->length)
        return;

    Otlp__ValueType period_type = OTLP__VALUE_TYPE__INIT;
    period_type.type_strindex = string(encoder, metrics[metric].identifier);
    period_type.unit_strindex = string(encoder, metrics[metric].unit->pprof);
    Otlp__ValueType sample_type = period_type;
    if (period) {
        sample_type.type_strindex = string(encoder, "samples");
        sample_type.unit_strindex = string(encoder, "count");
    }
    Otlp__Profile head = OTLP__PROFILE__INIT;
    head.sample_type = &sample_type;
    head.period_type = &period_type;
    head.period = period ?: 1;
    head.time_unix_nano = profile->unix_start + profile->start;
    head.duration_nano = profile->end - profile->start; /* with any gaps, so that it holds every timestamp */
    export_pack(out, &head.base);
}

static void pack_sums(struct encoder *encoder, const struct export_samples *samples, enum metric metric,
                      struct strbuf *out)
{
    vec_each(sample, samples) {
        struct otlp_event sum = {.stack = sample->stack,
                                 .thread = sample->thread,
                                 .labels = sample->labels,
                                 .value = sample->values[metric]};
        progress_step(&encoder->progress);
        if (sum.value)
            add_sample(encoder, &sum, out);
    }
    pack_head(encoder, metric, 0, out);
}

/* A Sample for each event, since Pyroscope refuses one that has several values. */
static void pack_cpu(struct encoder *encoder, struct otlp_events *events, struct strbuf *out)
{
    int64_t period = encoder->profile->period;
    if (!otlp_cpu_count_exactly(events, period))
        period = encoder->options->counts_cpu ? otlp_cpu_count(events, period) : 0;
    vec_each(event, events) {
        progress_step(&encoder->progress);
        if (event->value)
            add_sample(encoder, event, out);
    }
    pack_head(encoder, METRIC_CPU, period, out);
}

struct resource_attribute {
    Otlp__KeyValue pair;
    Otlp__AnyValue value;
};

struct encoded_resource {
    struct resource_attribute *attributes;
    Otlp__Resource message;
};

/* The first of a key wins. */
static void describe(struct encoded_resource *resource, const char *key, const char *text, int64_t number)
{
    size_t count = resource->message.n_attributes;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(resource->attributes[i].pair.key, key) == 0)
            return;
    }
    if (text ? !*text : !number)
        return;
    struct resource_attribute *added = &resource->attributes[count];
    *added = (struct resource_attribute){OTLP__KEY_VALUE__INIT, any_value(text, number)};
    added->pair.key = (char *)key;
    added->pair.value = &added->value;
    resource->message.attributes[resource->message.n_attributes++] = &added->pair;
}

static int describe_process(struct encoded_resource *resource, const struct encoder *encoder,
                            const struct process_event *process)
{
    const struct label_set *all_tags = encoder->options->tags;
    struct label_set tags = all_tags ? all_tags[process - encoder->profile->processes.items] : (struct label_set){0};
    size_t room = tags.count + OWN_RESOURCE_ATTRIBUTES;
    *resource = (struct encoded_resource){calloc(room, sizeof(*resource->attributes)), OTLP__RESOURCE__INIT};
    resource->message.attributes = (Otlp__KeyValue **)calloc(room, sizeof(Otlp__KeyValue *));
    if (!resource->attributes || !resource->message.attributes)
        return -ENOMEM;
    vec_each(tag, &tags)
        describe(resource, tag->key, tag->value, 0);
    describe(resource, "service.name", process->service ?: "ruby", 0);
    describe(resource, "host.name", encoder->profile->host, 0);
    describe(resource, "process.pid", NULL, process->pid);
    describe(resource, "process.title", process->command, 0);
    describe(resource, "process.runtime.name", "ruby", 0);
    describe(resource, "process.runtime.version", process->ruby_version, 0);
    describe(resource, "process.linux.cgroup", process->cgroup, 0);
    describe(resource, "container.id", process->container_id, 0);
    describe(resource, "k8s.pod.uid", process->pod_uid, 0);
    describe(resource, "k8s.pod.name", process->pod, 0);
    describe(resource, "k8s.namespace.name", process->namespace, 0);
    return 0;
}

static void put(const struct encoder *encoder, const Otlp__Request *piece)
{
    if (encoder->file)
        export_pack_to_file(encoder->file, &piece->base);
    else
        export_pack(encoder->out, &piece->base);
}

static int put_resource(struct encoder *encoder, const struct process_event *process, ProtobufCBinaryData *profiles,
                        size_t count)
{
    struct encoded_resource resource;
    int error = describe_process(&resource, encoder, process);
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    scope.name = "pf2-bpf";
    scope.version = PF2_VERSION;
    Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT, *all_scoped = &scoped;
    scoped.scope = &scope;
    scoped.n_profiles = count;
    scoped.profiles = profiles;
    Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT, *messages = &message;
    message.resource = &resource.message;
    message.n_scope_profiles = 1;
    message.scope_profiles = &all_scoped;
    Otlp__Request piece = OTLP__REQUEST__INIT;
    piece.n_resource_profiles = 1;
    piece.resource_profiles = &messages;
    if (error == 0)
        put(encoder, &piece);
    free(resource.attributes);
    free((void *)resource.message.attributes);
    return error;
}

static int add_process(struct encoder *encoder, const struct process_event *process,
                       const struct export_samples *samples, struct otlp_events *events)
{
    struct strbuf packed[METRIC_COUNT] = {0};
    ProtobufCBinaryData profiles[METRIC_COUNT];
    size_t count = 0;
    int error = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric == METRIC_CPU)
            pack_cpu(encoder, events, &packed[metric]);
        else
            pack_sums(encoder, samples, metric, &packed[metric]);
        error = packed[metric].failed ? -ENOMEM : error;
        if (packed[metric].length)
            profiles[count++] = (ProtobufCBinaryData){packed[metric].length, (uint8_t *)packed[metric].data};
    }
    if (error == 0)
        error = put_resource(encoder, process, profiles, count);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        strbuf_release(&packed[metric]);
    return error;
}

static int compare_by_process(const void *left, const void *right, void *context)
{
    const struct export_sample *a = left, *b = right;
    const struct thread_event *threads = ((const struct profile *)context)->threads.items;
    uint32_t a_process = threads[a->thread].process, b_process = threads[b->thread].process;
    return COMPARE(a_process, b_process);
}

/* The CPU samples among those that were gathered, one by one, with the stacks that add_stacks gave them. */
static int list_events(const struct encoder *encoder, struct otlp_events *events)
{
    const struct profile *profile = encoder->profile;
    const struct otlp_options *options = encoder->options;
    vec_each(sample, &profile->samples) {
        uint32_t process = profile->threads.items[sample->thread].process;
        if (sample->metric != METRIC_CPU || sample->weight <= 0 || (options->processes && !options->processes[process]))
            continue;
        uint32_t stack = export_gathered_stack(profile, options->frames, sample->stack);
        int64_t time = profile->unix_start + MAX(MIN(sample->time, profile->end - 1), profile->start);
        TRY(vec_push(events, (struct otlp_event){process, encoder->stacks[stack], sample->thread, sample->labels, time,
                                                 sample->weight, !(sample->flags & STACK_NO_SAMPLE)}));
    }
    otlp_cpu_sort(events);
    return 0;
}

static int add_processes(struct encoder *encoder, struct export_samples *samples, const struct otlp_events *events)
{
    const struct profile *profile = encoder->profile;
    if (samples->count)
        qsort_r(samples->items, samples->count, sizeof(*samples->items), compare_by_process, (void *)profile);
    for (size_t start = 0, end = 0, event = 0; start < samples->count; start = end) {
        uint32_t process = profile->threads.items[samples->items[start].thread].process;
        while (end < samples->count && profile->threads.items[samples->items[end].thread].process == process)
            end++;
        struct export_samples own = {.items = samples->items + start, .count = end - start};
        struct otlp_events own_events = {.items = event < events->count ? &events->items[event] : NULL};
        for (; event < events->count && events->items[event].process == process; event++)
            own_events.count++;
        TRY(add_process(encoder, &profile->processes.items[process], &own, &own_events));
    }
    return 0;
}

static int add_all(struct encoder *encoder, struct export_samples *samples, bool has_cpu)
{
    struct otlp_events events = {0};
    encoder->progress =
        (struct progress){.what = "writing", .total = samples->count * METRIC_COUNT + encoder->profile->samples.count};
    int error = add_stacks(encoder, samples);
    if (error == 0 && has_cpu)
        error = list_events(encoder, &events);
    if (error == 0)
        error = add_processes(encoder, samples, &events);
    vec_release(&events);
    return error;
}

static int encode(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const struct otlp_options *options = encoder->options;
    struct export_choice choice = {export_metrics(profile, options->metrics), options->processes, options->frames,
                                   false, .parts_waits = false};
    struct export_samples samples = {0};
    encoder->walker =
        (struct export_walker){profile, options->frames, options->max_depth, false, location, .context = encoder};
    encoder->locations = calloc(profile->frames.count + EXTRA_FRAMES, sizeof(uint32_t));
    encoder->stacks = calloc(profile->stacks.count, sizeof(uint32_t));

    add_zero_values(encoder);
    int error = encoder->locations && encoder->stacks ? export_gather(&samples, profile, &choice) : -ENOMEM;
    if (error == 0)
        error = add_all(encoder, &samples, choice.metrics & 1U << METRIC_CPU);
    if (error == 0 && encoder->dictionary.failed)
        error = -ENOMEM;
    Otlp__Request piece = OTLP__REQUEST__INIT;
    piece.dictionary = (ProtobufCBinaryData){encoder->dictionary.length, (uint8_t *)encoder->dictionary.data};
    if (error == 0)
        put(encoder, &piece);

    progress_end(&encoder->progress);
    vec_release(&samples);
    export_walker_release(&encoder->walker);
    strbuf_release(&encoder->dictionary);
    intern_release(&encoder->strings);
    intern_release(&encoder->functions);
    intern_release(&encoder->attributes);
    map_release(&encoder->mappings);
    free(encoder->locations);
    free(encoder->stacks);
    return error;
}

int otlp_encode(const struct profile *profile, const struct otlp_options *options, struct strbuf *out)
{
    TRY(encode(&(struct encoder){.profile = profile, .options = options, .out = out}));
    return out->failed ? -ENOMEM : 0;
}

int write_otlp(const struct profile *profile, const struct write_options *options, FILE *out)
{
    struct otlp_options chosen = {.frames = options->view.frames};
    return encode(&(struct encoder){.profile = profile, .options = &chosen, .file = out});
}
