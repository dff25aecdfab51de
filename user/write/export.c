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
    uint32_t *first_rows; /* by stack: 1 + its first sample. Most have no other, and so stay out of the maps */
    struct map contexts;  /* a thread and a label set, to a number from 1 */
    struct map rows;      /* a context and a stack, to 1 + their sample */
};

static bool is_same_context(const struct gatherer *gatherer, uint32_t row, const struct weighted *item)
{
    const struct export_sample *sample = &gatherer->samples->items[row - 1];
    return sample->labels == item->labels && (gatherer->choice->merges_threads || sample->thread == item->thread);
}

/* Gives 1 + the index of an event's sample, which is one past the last if it is new. 0 if memory ran out. */
static uint32_t find_row(struct gatherer *gatherer, const struct weighted *item)
{
    uint32_t *first = &gatherer->first_rows[item->stack], next = gatherer->samples->count + 1;
    if (!*first)
        return *first = next;
    if (is_same_context(gatherer, *first, item))
        return *first;

    uint64_t thread = gatherer->choice->merges_threads ? 0 : item->thread;
    struct map_entry *context = map_insert(&gatherer->contexts, thread << 32 | item->labels);
    if (context && !context->number)
        context->number = gatherer->contexts.count;
    struct map_entry *row = context ? map_insert(&gatherer->rows, context->number << 32 | item->stack) : NULL;
    if (row && !row->number)
        row->number = next;
    return row ? row->number : 0;
}

static int gather(struct gatherer *gatherer, enum metric metric, struct weighted item)
{
    const struct profile *profile = gatherer->profile;
    const struct export_choice *choice = gatherer->choice;
    if (choice->processes && !choice->processes[profile->threads.items[item.thread].process])
        return 0;
    /* Stacks that differ only in hidden frames mostly do so at the leaf. */
    while (choice->frames == FRAMES_RUBY && item.stack &&
           !frame_set_shows(choice->frames, profile, profile->stacks.items[item.stack].value))
        item.stack = profile->stacks.items[item.stack].parent;

    uint32_t row = find_row(gatherer, &item);
    if (!row)
        return -ENOMEM;
    if (row > gatherer->samples->count)
        TRY(vec_push(gatherer->samples, (struct export_sample){item.stack, item.thread, item.labels, {0}}));
    gatherer->samples->items[row - 1].values[metric] += item.weight;
    return 0;
}

int export_gather(struct export_samples *samples, const struct profile *profile, const struct export_choice *choice)
{
    struct gatherer gatherer = {.samples = samples, .profile = profile, .choice = choice};
    struct weighted item;
    gatherer.first_rows = calloc(profile->stacks.count, sizeof(uint32_t));
    int error = gatherer.first_rows ? 0 : -ENOMEM;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        for (size_t cursor = 0;
             !error && choice->metrics & 1U << metric && profile_next(profile, metric, &cursor, &item);)
            error = gather(&gatherer, metric, item);
    }
    map_release(&gatherer.contexts);
    map_release(&gatherer.rows);
    free(gatherer.first_rows);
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
