#include "inspect/dwarf/source_loader.h"

#include "base/clock.h"
#include "inspect/elf/cursor.h"

#define MEMORY_LIMIT ((size_t)256 << 20) /* for one request */
#define CPU_LIMIT (10 * NS_PER_S)        /* for all of a file's */

struct unit_request {
    Dwarf *dwarf;
    uint64_t offset;
    struct intern *texts;
};

void source_loader_init(struct source_loader *loader, const struct elf_file *file, const struct elf_file *shared,
                        bool is_trusted)
{
    *loader = (struct source_loader){
        .file = file, .shared_file = shared, .budget = {MEMORY_LIMIT, .cpu = CPU_LIMIT}, .is_trusted = is_trusted};
}

void source_loader_rest(struct source_loader *loader, int64_t time)
{
    if (loader->last_read > time)
        return;
    dwarf_file_close(&loader->main);
    dwarf_file_close(&loader->shared);
}

static int open_files(struct source_loader *loader)
{
    loader->last_read = clock_now();
    if (!loader->main.dwarf)
        TRY(dwarf_file_open(&loader->main, loader->file));
    if (loader->shared_file && (loader->shared.dwarf || dwarf_file_open(&loader->shared, loader->shared_file) == 0))
        dwarf_setalt(loader->main.dwarf, loader->shared.dwarf);
    return 0;
}

static int run(struct source_loader *loader, confined_work *work, void *context, struct strbuf *reply)
{
    if (!loader->is_trusted)
        return confined_run(work, context, &loader->budget, reply);

    int result = work(context, reply);
    dwarf_file_forget(&loader->main);
    dwarf_file_forget(&loader->shared);
    return reply->failed ? -ENOMEM : result;
}

/* A reply is a row of arrays, each after its size in bytes. */
static void put_array(struct strbuf *reply, const void *items, uint64_t size)
{
    strbuf_add_bytes(reply, &size, sizeof(size));
    if (size)
        strbuf_add_bytes(reply, items, size);
}

static struct cursor next_array(struct cursor *reply)
{
    return cursor_take(reply, cursor_number(reply, sizeof(uint64_t)));
}

/* The copy has no room to spare, since it is kept. */
static void *take_array(struct cursor *reply, size_t item_size, size_t *count)
{
    struct cursor array = next_array(reply);
    size_t size = array.end - array.at;
    void *items = size ? malloc(size) : NULL;

    *count = items ? size / item_size : 0;
    reply->failed |= size && !items;
    return items ? memcpy(items, array.at, size) : NULL;
}

#define PUT_VEC(reply, vec) put_array(reply, (vec)->items, (vec)->count * sizeof(*(vec)->items))
#define TAKE_VEC(reply, vec)                                                                                           \
    ((vec)->items = take_array(reply, sizeof(*(vec)->items), &(vec)->count), (vec)->capacity = (vec)->count)

static struct cursor cursor_of(const struct strbuf *reply)
{
    const uint8_t *bytes = (const uint8_t *)strbuf_text(reply);
    return (struct cursor){.at = bytes, .end = bytes + reply->length};
}

static int send_spans(void *dwarf, struct strbuf *reply)
{
    struct source_span_vec spans = {0};
    int result = source_spans_read(dwarf, &spans);

    PUT_VEC(reply, &spans);
    vec_release(&spans);
    return result;
}

int source_loader_spans(struct source_loader *loader, struct source_span_vec *spans)
{
    struct strbuf reply = {0};

    TRY(open_files(loader));
    int result = run(loader, send_spans, loader->main.dwarf, &reply);
    struct cursor cursor = cursor_of(&reply);
    TAKE_VEC(&cursor, spans);
    strbuf_release(&reply);
    return result ?: cursor.failed ? -ENOMEM : 0;
}

/* The texts that are new follow the tables in the order of their numbers, so the parent gives them the same. */
static int send_unit(void *context, struct strbuf *reply)
{
    const struct unit_request *request = context;
    size_t known = intern_count(request->texts);
    struct source_unit unit = {0};
    int result = source_unit_read(request->dwarf, request->offset, request->texts, &unit);

    PUT_VEC(reply, &unit.lines);
    PUT_VEC(reply, &unit.scopes);
    for (size_t id = known; id < intern_count(request->texts); id++)
        put_array(reply, intern_value(request->texts, id), strlen(intern_value(request->texts, id)));
    source_unit_release(&unit);
    return result;
}

int source_loader_unit(struct source_loader *loader, uint64_t offset, struct intern *texts, struct source_unit *unit)
{
    struct strbuf reply = {0};
    uint32_t id;

    TRY(open_files(loader));
    struct unit_request request = {loader->main.dwarf, offset, texts};
    int result = run(loader, send_unit, &request, &reply);
    struct cursor cursor = cursor_of(&reply);
    TAKE_VEC(&cursor, &unit->lines);
    TAKE_VEC(&cursor, &unit->scopes);
    while (result >= 0 && !cursor_is_done(&cursor)) {
        struct cursor text = next_array(&cursor);
        result = intern_bytes(texts, text.at, text.end - text.at, &id);
    }
    strbuf_release(&reply);
    return result < 0 ? result : cursor.failed ? -ENOMEM : 0;
}
