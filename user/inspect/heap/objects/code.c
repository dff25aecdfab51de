#include "inspect/heap/objects/code.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/objects/fields.h"
#include "inspect/heap/read/tables.h"

#define CLASS_WORDS 20
#define EXTENSION_SIZE 112
#define ID_TABLE_SIZE 24
#define DEFINITION_WORDS 6
#define BODY_WORDS 48
#define BODY_KEYWORDS 7
#define MOST_WORDS (1 << 24) /* of one part of an instruction sequence */

enum table_use {
    OF_METHODS,
    OF_CONSTANTS, /* an entry has flags, and then the value */
    OF_CACHES,    /* an entry has its sizes, a method, and a list of call sites */
};

static void decode_id_table(struct decoder *decoder, struct object *object, uint64_t table, enum table_use use)
{
    struct heap *heap = decoder->heap;
    uint32_t count = id_table_capacity(heap, table);
    object->bytes += count ? ID_TABLE_SIZE + count * sizeof(struct id_item) : 0;
    const struct id_item *items = decoder->edge ? id_table_items(heap, table, &count) : NULL;
    for (uint32_t i = 0; items && i < count; i++) {
        uint64_t value = items[i].value, id = id_of_serial(heap, items[i].serial);
        if (items[i].serial && use == OF_METHODS) {
            decoder_edge(decoder, value, TIER_CODE, (struct edge_name){EDGE_METHOD, id});
        } else if (items[i].serial && use == OF_CONSTANTS) {
            decoder_edge(decoder, space_word(heap->space, value + 8), TIER_DATA, (struct edge_name){EDGE_CONSTANT, id});
            decoder_edge(decoder, space_word(heap->space, value + 16), TIER_CODE, INNER);
        } else if (items[i].serial && decoder->makes_guesses) {
            uint64_t sites = space_word(heap->space, value + 16);
            decoder_edge(decoder, space_word(heap->space, value + 8), TIER_CODE, INNER);
            for (uint64_t word = 2 * MIN(space_word(heap->space, value) >> 32, UINT16_MAX); word-- > 0;)
                decoder_edge(decoder, space_word(heap->space, sites + word * 8), TIER_CODE, INNER);
        }
    }
}

/* An included module stands in the chain of ancestors with the module's own tables, unless it is what has them now. */
static bool has_own_methods(struct heap *heap, const struct object *object, uint64_t methods)
{
    uint64_t module = object->slot[1], extension = heap->vm->layout.class_extension;
    if ((object->slot[0] & RUBY_TYPE_MASK) != RUBY_TYPE_ICLASS)
        return true;
    module = extension ? space_word(heap->space, module + extension) : module;
    return space_word(heap->space, module + heap->layout->class_methods) != methods;
}

void code_decode_class(struct decoder *decoder, struct object *object)
{
    struct heap *heap = decoder->heap;
    const struct objects_layout *layout = heap->layout;
    uint64_t words[CLASS_WORDS] = {0};
    object->traits |= TRAIT_NAMESPACE | TRAIT_ESTIMATE;
    if (!heap->vm->layout.class_extension)
        memcpy(words, object->slot, MIN(object->slot_size, sizeof(words)));
    else if (space_peek(heap->space, object->slot[heap->vm->layout.class_extension / 8], words, EXTENSION_SIZE))
        object->bytes += EXTENSION_SIZE;

    if ((object->slot[0] & RUBY_TYPE_MASK) != RUBY_TYPE_ICLASS) {
        decode_id_table(decoder, object, words[layout->class_constants / 8], OF_CONSTANTS);
        fields_decode_class(decoder, object, words[layout->class_fields / 8]);
    }
    if (has_own_methods(heap, object, words[layout->class_methods / 8]))
        decode_id_table(decoder, object, words[layout->class_methods / 8], OF_METHODS);
    decode_id_table(decoder, object, words[layout->class_callables / 8], OF_METHODS);
    if (layout->class_caches)
        decode_id_table(decoder, object, words[layout->class_caches / 8], OF_CACHES);
    decoder_edges(decoder, object->slot + 1, 2, TIER_CODE, EDGE_INNER);
    decoder_edges(decoder, words + 2, CLASS_WORDS - 2, TIER_CODE, EDGE_INNER);
}

static void decode_part(struct decoder *decoder, struct object *object, uint64_t address, uint64_t words)
{
    if (!address || words > MOST_WORDS)
        return;
    object->bytes += words * 8;
    decoder_edges_at(decoder, object, address, words, TIER_CODE, EDGE_INNER);
}

/* After the count of locals come those of the inline caches, and that of the call sites. Each has two words. */
static void decode_instructions(struct decoder *decoder, struct object *object)
{
    struct space *space = decoder->heap->space;
    const struct objects_layout *layout = decoder->heap->layout;
    union {
        uint64_t words[BODY_WORDS];
        uint32_t halves[BODY_WORDS * 2];
    } body;
    if (!space_peek(space, object->slot[RUBY_ISEQ_BODY], &body, layout->body_size))
        return;
    const uint32_t *counts = &body.halves[layout->body_local_count / 4];
    uint64_t caches = 0, catches = body.words[layout->body_catches / 8], keywords = body.words[BODY_KEYWORDS];
    for (unsigned i = 1; i <= layout->body_cache_counts; i++)
        caches += counts[i];
    object->bytes += layout->body_size + MIN(counts[0], MOST_WORDS) * 8ULL +
                     MIN(body.halves[decoder->heap->vm->layout.body_line_count / 4], MOST_WORDS) * 12ULL;
    decoder_edges(decoder, body.words, layout->body_size / 8, TIER_CODE, EDGE_INNER);
    decode_part(decoder, object, body.words[RUBY_BODY_CODE], body.halves[1]);
    decode_part(decoder, object, body.words[layout->body_caches / 8], 2 * caches);
    decode_part(decoder, object, body.words[layout->body_caches / 8 + 1], 2ULL * counts[layout->body_cache_counts + 1]);
    if (catches) /* which is packed: a count of four bytes, and four words for each */
        decode_part(decoder, object, catches + 4, 4ULL * (uint32_t)space_word(space, catches));
    uint64_t numbers = keywords ? space_word(space, keywords) : 0; /* of all, and of those without a default */
    if (keywords)
        decode_part(decoder, object, space_word(space, keywords + 24), (uint32_t)numbers - (numbers >> 32));
}

/* The locals are followed by the method, the locals around them or a block, flags, and the object itself. */
static void decode_locals(struct decoder *decoder, struct object *object)
{
    struct space *space = decoder->heap->space;
    uint64_t ep = object->slot[2], count = (uint32_t)object->slot[4] % MOST_WORDS;
    object->bytes += count * 8;
    if (!decoder->edge)
        return;
    decoder_edge(decoder, object->slot[1], TIER_CODE, INNER);
    decoder_edges_at(decoder, object, object->slot[3], count > 4 ? count - 4 : 0, TIER_DATA, EDGE_LOCAL);
    decoder_edge(decoder, space_word(space, ep - 16), TIER_CODE, INNER);
    uint64_t outer = space_word(space, ep - 8);
    if (!(space_word(space, ep) & RUBY_ENV_LOCAL))
        outer = space_word(space, (outer & ~UINT64_C(3)) + 8);
    decoder_edge(decoder, outer, TIER_DATA, INNER);
}

void code_decode_internal(struct decoder *decoder, struct object *object)
{
    enum internal_kind kind = internal_kind_of(object->slot[0]);
    object->traits |= TRAIT_NAMESPACE;
    if (kind == INTERNAL_FIELDS && decoder->heap->layout->has_fields_objects) {
        fields_decode(decoder, object);
        return;
    }
    if (kind == INTERNAL_LOCALS) {
        decode_locals(decoder, object);
        return;
    }
    object->traits |= TRAIT_ESTIMATE;
    decoder_edges(decoder, object->slot + 1, 4, TIER_CODE, EDGE_INNER);
    if (kind == INTERNAL_METHOD)
        decode_part(decoder, object, object->slot[RUBY_METHOD_DEFINITION], DEFINITION_WORDS);
    else if (kind == INTERNAL_INSTRUCTIONS)
        decode_instructions(decoder, object);
}

uint64_t code_local_id(struct decoder *decoder, const struct object *object, uint64_t index)
{
    struct space *space = decoder->heap->space;
    const struct objects_layout *layout = decoder->heap->layout;
    uint64_t body = space_word(space, object->slot[1] + RUBY_ISEQ_BODY * 8ULL);
    if (index >= (uint32_t)space_word(space, body + layout->body_local_count))
        return 0;
    return space_word(space, space_word(space, body + layout->body_locals) + index * 8);
}
