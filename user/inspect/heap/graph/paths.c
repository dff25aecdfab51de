#include "inspect/heap/graph/paths.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/objects/code.h"
#include "inspect/heap/objects/fields.h"
#include "inspect/heap/objects/object.h"

#define MOST_STEPS 48
#define LONGEST_PATH 300
#define ELLIPSIS "…"

static void note_edge(void *context, uint64_t value, enum tier tier, struct edge_name name)
{
    struct paths *paths = context;
    uint32_t slot = heap_slot_of(paths->decoder->heap, value);
    if (slot == HEAP_NO_SLOT || name.kind == EDGE_INNER)
        return;
    struct map_entry *entry = map_insert(&paths->of_edge, (uint64_t)paths->decoding << 32 | slot);
    if (entry && entry->number && paths->edges.items[entry->number - 1].tier <= tier)
        return;
    if (entry && vec_push(&paths->edges, (struct named_edge){name, tier}) == 0)
        entry->number = paths->edges.count;
    else
        paths->decoder->error = -ENOMEM;
}

static bool read_object(struct paths *paths, uint32_t node, struct object *object, uint64_t *slot)
{
    struct heap *heap = paths->decoder->heap;
    uint64_t address = node ? heap_address_of(heap, paths->graph->slot[node]) : 0;
    *object = (struct object){address, slot, .slot_size = node ? heap_page_of(heap, address)->slot_size : 0};
    return node && space_peek(heap->space, address, slot, object->slot_size);
}

/* The names of a node's edges are not kept while the graph is made, so it is decoded again, once. */
static struct edge_name name_edge(struct paths *paths, uint32_t from, uint32_t to)
{
    struct decoder *decoder = paths->decoder;
    uint64_t slot[LARGEST_SLOT_WORDS];
    struct object object;
    bool is_read = read_object(paths, from, &object, slot);
    if (is_read && paths->graph->traits[from] & TRAIT_COLLECTION && paths->graph->bytes[from] > SPACE_LINE_SIZE)
        return (struct edge_name){(slot[0] & RUBY_TYPE_MASK) == RUBY_TYPE_HASH ? EDGE_VALUE : EDGE_ELEMENT, 0};

    struct map_entry *entry = map_insert(&paths->of_edge, (uint64_t)from << 32 | HEAP_NO_SLOT);
    decoder->error = entry ? decoder->error : -ENOMEM;
    decoder->edge = note_edge;
    decoder->context = paths;
    decoder->makes_guesses = false;
    paths->decoding = from;
    if (entry && !entry->number++ && (is_read || !from))
        from ? object_decode(decoder, &object) : object_decode_roots(decoder);
    entry = map_find(&paths->of_edge, (uint64_t)from << 32 | paths->graph->slot[to]);
    struct edge_name name = entry && entry->number ? paths->edges.items[entry->number - 1].name : INNER;
    if (name.kind == EDGE_FIELD)
        name = (struct edge_name){EDGE_VARIABLE, fields_id(decoder, &object, name.id)};
    else if (name.kind == EDGE_LOCAL)
        name.id = code_local_id(decoder, &object, name.id);
    return name;
}

static void add_step(struct heap *heap, struct strbuf *path, struct edge_name name)
{
    static const char *const around[][2] = {
        [EDGE_CONSTANT] = {"::", ""}, [EDGE_VARIABLE] = {".", ""},       [EDGE_GLOBAL] = {"", ""},
        [EDGE_METHOD] = {"#", ""},    [EDGE_FIBER_LOCAL] = {"[:", "]"},  [EDGE_LOCAL] = {" local ", ""},
        [EDGE_ELEMENT] = {"[]"},      [EDGE_VALUE] = {"[" ELLIPSIS "]"}, [EDGE_KEY] = {".keys[]"},
        [EDGE_STACK] = {" stack"},    [EDGE_SELF] = {" self"},           [EDGE_LIBRARY] = {NULL},
    };
    size_t length = path->length;
    bool is_top_level = name.kind == EDGE_CONSTANT && strcmp(strbuf_text(path), "Object") == 0;
    if (name.kind == EDGE_MEMBER) {
        strbuf_printf(path, "[%u]", (unsigned)name.id);
    } else if (name.kind == EDGE_LIBRARY) {
        const struct region *region = space_region(heap->space, name.id);
        region -= !region->is_file;
        strbuf_add(path, "[C variable of ");
        strbuf_add_utf8(path, region->name, strlen(region->name));
        strbuf_add(path, "]");
    } else if (around[name.kind][1]) {
        strbuf_truncate(path, is_top_level ? 0 : length);
        strbuf_add(path, is_top_level ? "" : around[name.kind][0]);
        if (name.id && heap_name_id(heap, name.id, path))
            strbuf_add(path, around[name.kind][1]);
        else
            strbuf_truncate(path, length);
    } else {
        strbuf_add(path, around[name.kind][0] ?: "");
    }
}

/* Appends the name of a node that needs no way to it. */
static bool name_alone(struct paths *paths, uint32_t node, struct strbuf *path)
{
    struct heap *heap = paths->decoder->heap;
    const struct map_entry *known = map_find(&paths->of_node, node);
    if (known)
        strbuf_add(path, intern_value(&paths->texts, known->number - 1));
    else if (paths->graph->traits[node] & TRAIT_THREAD)
        strbuf_add(path, "Thread");
    else if (node)
        return paths->graph->traits[node] & TRAIT_NAMESPACE &&
               heap_name_class(heap, heap_address_of(heap, paths->graph->slot[node]), path);
    return true;
}

/* Returns whether the way is short enough to be named whole. */
static bool name_whole(struct paths *paths, uint32_t node, struct strbuf *path)
{
    uint32_t steps[MOST_STEPS], count = 0;
    for (; !name_alone(paths, node, path); node = paths->graph->via[node]) {
        if (count == MOST_STEPS)
            return false;
        steps[count++] = node;
    }
    while (count-- > 0 && path->length < LONGEST_PATH) {
        add_step(paths->decoder->heap, path, name_edge(paths, paths->graph->via[steps[count]], steps[count]));
        strbuf_add(path, !path->length ? "[VM]" : path->length >= LONGEST_PATH ? ELLIPSIS : "");
    }
    return true;
}

int paths_name(struct paths *paths, uint32_t node, const char **out)
{
    struct strbuf path = {0};
    uint32_t id = 0;
    if (!name_whole(paths, node, &path)) {
        name_whole(paths, paths->graph->anchor[node], &path);
        strbuf_add(&path, ELLIPSIS);
    }
    int result = path.failed ? -ENOMEM : paths->decoder->error ?: intern_string(&paths->texts, strbuf_text(&path), &id);
    strbuf_release(&path);
    TRY(result);
    struct map_entry *entry = map_insert(&paths->of_node, node);
    if (!entry)
        return -ENOMEM;
    entry->number = id + 1;
    *out = intern_value(&paths->texts, id);
    return 0;
}

void paths_release(struct paths *paths)
{
    intern_release(&paths->texts);
    map_release(&paths->of_node);
    map_release(&paths->of_edge);
    vec_release(&paths->edges);
}
