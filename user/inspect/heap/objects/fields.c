#include "inspect/heap/objects/fields.h"

#include "inspect/heap/read/tables.h"

#define MOST_FIELDS 65536
#define FIELDS_IN_A_SLOT 3 /* of Ruby 3.1, which has no shapes */
#define MOST_ANCESTORS 64

static struct shape shape_of(struct decoder *decoder, const struct object *object)
{
    struct shape shape = shape_read(decoder->heap, decoder->statics->shapes, object->slot[0] >> 32);
    return shape.count <= MOST_FIELDS && shape.capacity <= 2 * MOST_FIELDS ? shape : (struct shape){0};
}

/* The first releases of Ruby 3.2 have this kind. */
static void decode_id_table(struct decoder *decoder, struct object *object, uint64_t address)
{
    uint32_t count = 0;
    const struct id_item *items =
        decoder->heap->layout->since == 302 ? id_table_items(decoder->heap, address, &count) : NULL;
    object->bytes += count * sizeof(*items);
    for (uint32_t i = 0; i < count; i++) {
        if (items[i].serial)
            decoder_edge(decoder, items[i].value, TIER_DATA,
                         (struct edge_name){EDGE_VARIABLE, id_of_serial(decoder->heap, items[i].serial)});
    }
}

static void decode_table(struct decoder *decoder, struct object *object, uint64_t address)
{
    struct table table;
    if (!st_table_read(decoder->heap, address, &table)) {
        decode_id_table(decoder, object, address);
        return;
    }
    object->bytes += TABLE_SIZE + table.bytes;
    const struct table_entry *entries = decoder->edge ? st_table_entries(decoder->heap, &table) : NULL;
    for (uint64_t i = 0; entries && i < table.count; i++) {
        if (table_entry_is_live(&entries[i]))
            decoder_edge(decoder, entries[i].value, TIER_DATA, (struct edge_name){EDGE_VARIABLE, entries[i].key});
    }
}

void fields_decode(struct decoder *decoder, struct object *object)
{
    const struct objects_layout *layout = decoder->heap->layout;
    const uint64_t *slot = object->slot;
    bool is_embedded = layout->fields_apart ? !(slot[0] & layout->fields_apart) : slot[0] & layout->fields_embedded;
    if (is_embedded && !decoder->edge)
        return;
    uint32_t room = is_embedded ? FIELDS_IN_A_SLOT : (uint32_t)slot[2] % MOST_FIELDS;
    struct shape shape = layout->shape_size ? shape_of(decoder, object) : (struct shape){.count = room, room};
    if (shape.has_table) {
        decode_table(decoder, object, slot[2]);
        return;
    }
    object->bytes += is_embedded ? 0 : shape.capacity * 8ULL;
    decoder_edges_at(decoder, object, is_embedded ? object->address + 16 : slot[layout->shape_size ? 2 : 3],
                     shape.count, TIER_DATA, EDGE_FIELD);
}

void fields_decode_class(struct decoder *decoder, struct object *object, uint64_t pointer)
{
    const struct objects_layout *layout = decoder->heap->layout;
    struct shape shape = layout->shape_size ? shape_of(decoder, object) : (struct shape){.has_table = true};
    if (layout->has_fields_objects) {
        decoder_edge(decoder, pointer, TIER_DATA, INNER);
    } else if (shape.has_table) {
        decode_table(decoder, object, pointer);
    } else {
        object->bytes += shape.count * 8ULL;
        decoder_edges_at(decoder, object, pointer, shape.count, TIER_DATA, EDGE_FIELD);
    }
}

void fields_decode_outside(struct decoder *decoder, struct object *object)
{
    const struct objects_layout *layout = decoder->heap->layout;
    bool has_some = layout->has_fields_objects
                        ? object->slot[0] >> 32 & layout->shape_mask || object->slot[0] >> 32 & layout->shape_table_flag
                        : object->slot[0] & HAS_OUTSIDE_VARIABLES;
    const struct map_entry *entry = has_some ? map_find(&decoder->statics->outside, object->address) : NULL;
    if (!entry)
        return;
    if (layout->has_fields_objects) {
        decoder_edge(decoder, entry->number, TIER_DATA, INNER);
        return;
    }
    uint64_t first = space_word(decoder->heap->space, entry->number), count = (uint32_t)first % MOST_FIELDS;
    if (layout->shape_size && shape_of(decoder, object).has_table) {
        decode_table(decoder, object, first);
        return;
    }
    object->bytes += 8 + count * 8;
    decoder_edges_at(decoder, object, entry->number + 8, count, TIER_DATA, EDGE_FIELD);
}

/* Ruby 3.1 has a table in the class, from each ID to a struct that begins with its index. */
static uint64_t id_in_class(struct heap *heap, uint64_t klass, uint64_t index)
{
    struct table table;
    for (int i = 0; i < MOST_ANCESTORS; i++, klass = space_word(heap->space, klass + 16)) {
        uint64_t flags = space_word(heap->space, klass);
        if ((flags & (RUBY_TYPE_MASK | heap->vm->layout.singleton_flag)) == RUBY_TYPE_CLASS)
            break;
    }
    uint64_t extension = space_word(heap->space, klass + heap->vm->layout.class_extension);
    const struct table_entry *entries =
        st_table_read(heap, space_word(heap->space, extension), &table) ? st_table_entries(heap, &table) : NULL;
    for (uint64_t i = 0; entries && i < table.count; i++) {
        if (table_entry_is_live(&entries[i]) && (uint32_t)space_word(heap->space, entries[i].value) == index)
            return entries[i].key;
    }
    return 0;
}

/* Shapes that add no variable have the count of their parent, so the highest one with that count has the name. */
uint64_t fields_id(struct decoder *decoder, const struct object *object, uint64_t index)
{
    if (!decoder->heap->layout->shape_size)
        return id_in_class(decoder->heap, object->slot[1], index);
    uint64_t id = 0;
    struct shape shape = shape_of(decoder, object);
    for (int i = 0; i < MOST_FIELDS && shape.count > index && shape.parent != UINT32_MAX; i++) {
        id = shape.count == index + 1 ? shape.name : 0;
        shape = shape_read(decoder->heap, decoder->statics->shapes, shape.parent);
    }
    return id;
}
