#include "write/export.h"

#define MAX_VARINT_32 5

unsigned export_metrics(const struct profile *profile, unsigned wanted)
{
    unsigned recorded = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        recorded |= (unsigned)profile->has_metric[metric] << metric;
    return wanted ? wanted : recorded ? recorded : 1U << METRIC_CPU;
}

struct gatherer {
    struct export_samples *samples;
    const struct profile *profile;
    const struct export_choice *choice;
    struct map contexts; /* a thread and a label set, to a number from 1 */
    struct map rows;     /* a context and a stack, to 1 + their sample */
};

static int gather(struct gatherer *gatherer, enum metric metric, struct weighted item)
{
    const struct profile *profile = gatherer->profile;
    const struct export_choice *choice = gatherer->choice;
    if (choice->processes && !choice->processes[profile->threads.items[item.thread].process])
        return 0;
    while (item.stack && !frame_set_shows(choice->frames, profile, profile->stacks.items[item.stack].value))
        item.stack = profile->stacks.items[item.stack].parent;

    uint64_t thread = choice->merges_threads ? 0 : item.thread;
    struct map_entry *context = map_insert(&gatherer->contexts, thread << 32 | item.labels);
    if (context && !context->number)
        context->number = gatherer->contexts.count;
    struct map_entry *row = context ? map_insert(&gatherer->rows, context->number << 32 | item.stack) : NULL;
    if (!row)
        return -ENOMEM;
    if (!row->number) {
        TRY(vec_push(gatherer->samples, (struct export_sample){item.stack, item.thread, item.labels, {0}}));
        row->number = gatherer->samples->count;
    }
    gatherer->samples->items[row->number - 1].values[metric] += item.weight;
    return 0;
}

static int compare_samples(const void *left, const void *right)
{
    const struct export_sample *a = left, *b = right;
    if (a->stack != b->stack)
        return COMPARE(a->stack, b->stack);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->labels, b->labels);
}

int export_gather(struct export_samples *samples, const struct profile *profile, const struct export_choice *choice)
{
    struct gatherer gatherer = {.samples = samples, .profile = profile, .choice = choice};
    struct weighted item;
    int error = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        for (size_t cursor = 0;
             !error && choice->metrics & 1U << metric && profile_next(profile, metric, &cursor, &item);)
            error = gather(&gatherer, metric, item);
    }
    map_release(&gatherer.contexts);
    map_release(&gatherer.rows);
    vec_sort(samples, compare_samples);
    return error;
}

int export_walk(struct export_walker *walker, uint32_t stack)
{
    const struct profile *profile = walker->profile;
    struct id_vec *path = &walker->path;
    if (!walker->is_shown) {
        walker->is_shown = calloc(profile->frames.count + 1, sizeof(bool));
        if (!walker->is_shown)
            return -ENOMEM;
        for (uint32_t frame = 0; frame < profile->frames.count; frame++)
            walker->is_shown[frame] = frame_set_shows(walker->frames, profile, frame);
    }

    TRY(trie_path(&profile->stacks, stack, path));
    size_t kept = 0;
    vec_each(frame, path) {
        path->items[kept] = *frame;
        kept += walker->is_shown[*frame];
    }
    path->count = kept;
    if (walker->max_depth && kept > walker->max_depth) {
        path->count = walker->max_depth;
        *vec_last(path) = profile->frames.count + EXTRA_TRUNCATED;
    }
    return kept ? 0 : vec_push(path, profile->frames.count + EXTRA_PLACEHOLDER);
}

void export_walker_release(struct export_walker *walker)
{
    vec_release(&walker->path);
    free(walker->is_shown);
    walker->is_shown = NULL;
}

void export_describe(const struct export_walker *walker, uint32_t index, struct profile_frame *frame,
                     struct profile_function *function)
{
    const struct profile *profile = walker->profile;
    if (index < profile->frames.count) {
        *frame = profile->frames.items[index];
        *function = profile->functions.items[frame->function];
        return;
    }
    *frame = (struct profile_frame){.function = PROFILE_NONE, .path = ""};
    *function = (struct profile_function){
        .name =
            index == profile->frames.count + EXTRA_TRUNCATED ? "[truncated]" : frame_set_placeholder(walker->frames),
        .path = "",
        .module = PROFILE_NONE,
    };
}

void export_pack_ids(struct strbuf *out, const struct id_vec *ids)
{
    strbuf_truncate(out, 0);
    for (size_t next = 0; next < ids->count;) {
        uint8_t chunk[1024], *end = chunk;
        for (; next < ids->count && end + MAX_VARINT_32 <= chunk + sizeof(chunk); next++) {
            uint32_t value = ids->items[next];
            for (; value >= 0x80; value >>= 7)
                *end++ = value | 0x80;
            *end++ = value;
        }
        strbuf_add_bytes(out, chunk, end - chunk);
    }
}

struct destination {
    ProtobufCBuffer base;
    void *out;
};

static void append_to_buffer(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    strbuf_add_bytes(((struct destination *)buffer)->out, bytes, size);
}

static void append_to_file(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    if (size)
        fwrite(bytes, 1, size, ((struct destination *)buffer)->out);
}

void export_pack(struct strbuf *out, const ProtobufCMessage *message)
{
    protobuf_c_message_pack_to_buffer(message, &(&(struct destination){{append_to_buffer}, out})->base);
}

void export_pack_to_file(FILE *out, const ProtobufCMessage *message)
{
    protobuf_c_message_pack_to_buffer(message, &(&(struct destination){{append_to_file}, out})->base);
}
