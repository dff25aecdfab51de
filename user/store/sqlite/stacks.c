#include "store/sqlite/stacks.h"

#include <stdatomic.h>

/* Past these the table forgets, and what recurs is written again. They stand for about 3 MB and 10 MB. */
#define MAX_STACKS (1U << 18)
#define MAX_FRAMES (1U << 16)
#define MAX_RESOURCES (1U << 12)

static uint32_t new_generation(void)
{
    static atomic_uint last;
    return ++last;
}

int stack_table_init(struct stack_table *table, struct database *database)
{
    *table = (struct stack_table){.database = database, .generation = new_generation()};
    return trie_init(&table->stacks);
}

/* Returns 1 if the value is new. */
static int number(struct numbering *numbering, const void *bytes, size_t size, uint32_t *id)
{
    int is_new = intern_bytes(&numbering->known, bytes, size, id);
    *id += numbering->base + 1;
    return is_new;
}

static void forget(struct numbering *numbering)
{
    numbering->base += intern_count(&numbering->known);
    intern_release(&numbering->known);
}

static int forget_stacks(struct stack_table *table)
{
    if (table->stack_base > UINT32_MAX - 2 * MAX_STACKS)
        return -EFBIG;
    table->stack_base += table->stacks.count - 1;
    table->stacks.count = 1;
    map_clear(&table->stacks.branches);
    return 0;
}

static int bound_memory(struct stack_table *table)
{
    bool has_many_frames = intern_count(&table->frames.known) > MAX_FRAMES;
    if (has_many_frames) {
        forget(&table->strings);
        forget(&table->modules);
        forget(&table->frames);
        map_clear(&table->copied);
        table->generation = new_generation();
    }
    return has_many_frames || table->stacks.count > MAX_STACKS - STORE_MAX_DEPTH ? forget_stacks(table) : 0;
}

static int put_string(struct stack_table *table, const char *text, uint32_t *id)
{
    int is_new = number(&table->strings, text, strnlen(text, STORE_MAX_TEXT), id);
    return is_new > 0 ? database_insert(table->database, TABLE_STRING, &(struct string_row){*id, text}) : is_new;
}

static int put_module(struct stack_table *table, const struct module_info *module, uint32_t *id)
{
    uint64_t numbers[] = {module->start, module->end, module->file_offset, module->is_ruby};
    struct strbuf *key = &table->scratch;
    strbuf_truncate(key, 0);
    strbuf_add_bytes(key, numbers, sizeof(numbers));
    strbuf_add(key, module->build_id ? module->build_id : "");
    strbuf_add_char(key, '\0');
    strbuf_add(key, module->path ? module->path : "");

    int is_new = key->failed ? -ENOMEM : number(&table->modules, key->data, key->length, id);
    return is_new > 0
               ? database_insert(table->database, TABLE_MODULE, &(struct module_row){.event = *module, .id = *id})
               : is_new;
}

int stack_table_resource(struct stack_table *table, const struct resource *resource, uint32_t *id)
{
    uint32_t numbers[] = {resource->kind, resource->number, resource->end, !resource->name};
    struct strbuf *key = &table->scratch;
    strbuf_truncate(key, 0);
    strbuf_add_bytes(key, numbers, sizeof(numbers));
    if (resource->name)
        strbuf_add_bytes(key, resource->name, strnlen(resource->name, STORE_MAX_TEXT));
    if (intern_count(&table->resources.known) > MAX_RESOURCES)
        forget(&table->resources);

    int is_new = key->failed ? -ENOMEM : number(&table->resources, key->data, key->length, id);
    return is_new > 0
               ? database_insert(table->database, TABLE_RESOURCE, &(struct resource_row){.event = *resource, .id = *id})
               : is_new;
}

static int put_frame_row(struct stack_table *table, struct frame_row row, uint32_t *id)
{
    row.id = 0;
    int is_new = number(&table->frames, &row, sizeof(row), id);
    row.id = *id;
    return is_new > 0 ? database_insert(table->database, TABLE_FRAME, &row) : is_new;
}

static int put_frame(struct stack_table *table, struct frame *frame)
{
    struct frame_row row = {
        .address = frame->address,
        .line = frame->line,
        .first_line = frame->first_line,
        .kind = frame->kind,
        .flags = frame->flags,
    };
    TRY(put_string(table, frame->name, &row.name));
    if (frame->path)
        TRY(put_string(table, frame->path, &row.path));
    if (frame->module)
        TRY(put_module(table, frame->module, &row.module));
    TRY(put_frame_row(table, row, &frame->memo.id));
    frame->memo.writer = table->generation;
    return 0;
}

static uint32_t stack_id(const struct stack_table *table, uint32_t node)
{
    return node ? table->stack_base + node : 0;
}

/* Interns the frames in `ids`, root first. All the nodes that this adds form one run. */
static int put_stack(struct stack_table *table, uint32_t *stack)
{
    uint32_t node = 0, first_new = table->stacks.count;
    vec_each(id, &table->ids)
        TRY(trie_step(&table->stacks, &node, *id));
    *stack = stack_id(table, node);
    if (table->stacks.count == first_new)
        return 0;

    const struct trie_node *head = &table->stacks.items[first_new];
    run_format(&table->scratch, head, table->stacks.count - first_new);
    struct run_row row = {stack_id(table, first_new), stack_id(table, head->parent), table->scratch.data};
    return table->scratch.failed ? -ENOMEM : database_insert(table->database, TABLE_RUN, &row);
}

int stack_table_intern(struct stack_table *table, struct frame *const *frames, size_t count, uint32_t *stack)
{
    struct frame cut = {.name = "[truncated]", .flags = FRAME_PLACEHOLDER};
    size_t kept = MIN(count, STORE_MAX_DEPTH);
    TRY(bound_memory(table));
    TRY(vec_reserve(&table->ids, kept));
    for (size_t i = 0; i < kept; i++) {
        struct frame *frame = i == 0 && kept < count ? &cut : frames[count - kept + i];
        if (frame->memo.writer != table->generation)
            TRY(put_frame(table, frame));
        table->ids.items[i] = frame->memo.id;
    }
    table->ids.count = kept;
    return put_stack(table, stack);
}

int stack_table_extend(struct stack_table *table, uint32_t parent, struct frame *const *frames, size_t count,
                       uint32_t *first)
{
    TRY(forget_stacks(table));
    for (size_t i = 0; i < count; i++) {
        if (frames[i]->memo.writer != table->generation)
            TRY(put_frame(table, frames[i]));
        TRY(vec_push(&table->stacks, (struct trie_node){.value = frames[i]->memo.id}));
    }
    *first = stack_id(table, 1);
    run_format(&table->scratch, table->stacks.items + 1, count);
    TRY(forget_stacks(table));
    return table->scratch.failed
               ? -ENOMEM
               : database_insert(table->database, TABLE_RUN, &(struct run_row){*first, parent, table->scratch.data});
}

/* Copying reads the other writer's database, since its memory may have forgotten the stack. */
struct source {
    struct database *database;
    struct row_text text;
    union any_row row;
    struct id_vec run;
};

static int fetch(struct source *source, enum table_id table, uint32_t id)
{
    return database_look_up(source->database, table, id, &source->row, &source->text);
}

static int copy_string(struct stack_table *table, struct source *source, uint32_t *id)
{
    if (*id == 0)
        return 0;
    TRY(fetch(source, TABLE_STRING, *id));
    return source->row.string.text ? put_string(table, source->row.string.text, id) : -EIO;
}

static int copy_frame(struct stack_table *table, struct source *source, uint32_t *id)
{
    struct map_entry *entry = map_insert(&table->copied, *id);
    if (!entry)
        return -ENOMEM;
    if (entry->number) {
        *id = entry->number;
        return 0;
    }
    TRY(fetch(source, TABLE_FRAME, *id));
    struct frame_row row = source->row.frame;
    TRY(copy_string(table, source, &row.name));
    TRY(copy_string(table, source, &row.path));
    if (row.module) {
        TRY(fetch(source, TABLE_MODULE, row.module));
        TRY(put_module(table, &source->row.module.event, &row.module));
    }
    TRY(put_frame_row(table, row, id));
    entry->number = *id;
    return 0;
}

/* Leaves the stack's frames in `ids`. */
static int copy_frames(struct stack_table *table, struct source *source, uint32_t stack)
{
    struct id_vec *ids = &table->ids;
    for (ids->count = 0; stack; stack = source->row.run.parent) {
        TRY(fetch(source, TABLE_RUN, stack));
        TRY(run_parse(source->row.run.frames, &source->run));
        size_t length = (size_t)stack - source->row.run.id + 1;
        if (length > source->run.count || ids->count + length > STORE_MAX_DEPTH)
            return -EIO;
        TRY(vec_reserve(ids, ids->count + length));
        memmove(ids->items + length, ids->items, ids->count * sizeof(*ids->items));
        memcpy(ids->items, source->run.items, length * sizeof(*ids->items));
        ids->count += length;
    }
    vec_each(id, ids)
        TRY(copy_frame(table, source, id));
    return 0;
}

int stack_table_copy(struct stack_table *table, const struct stack_table *from, uint32_t from_stack, uint32_t *stack)
{
    TRY(bound_memory(table));
    if (table->source != from->generation)
        map_clear(&table->copied);
    table->source = from->generation;

    struct source source = {.database = from->database};
    int error = copy_frames(table, &source, from_stack);
    row_text_release(&source.text);
    vec_release(&source.run);
    return error < 0 ? error : put_stack(table, stack);
}

int stack_table_copy_resource(struct stack_table *table, const struct stack_table *from, uint32_t *id)
{
    struct source source = {.database = from->database};
    int error = fetch(&source, TABLE_RESOURCE, *id) ?: stack_table_resource(table, &source.row.resource.event, id);
    row_text_release(&source.text);
    return error;
}

void stack_table_release(struct stack_table *table)
{
    intern_release(&table->strings.known);
    intern_release(&table->modules.known);
    intern_release(&table->frames.known);
    intern_release(&table->resources.known);
    trie_release(&table->stacks);
    map_release(&table->copied);
    vec_release(&table->ids);
    strbuf_release(&table->scratch);
}
