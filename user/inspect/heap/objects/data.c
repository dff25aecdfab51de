#include "inspect/heap/objects/data.h"

#include <string.h>

#include "base/common.h"
#include "inspect/heap/read/tables.h"

#define IS_TYPED 0x40 /* a flag, from Ruby 4.0 */
#define FIBER_SEARCH_WORDS 32
#define MOST_STACK_WORDS (UINT64_C(1) << 22)
#define FURTHER 2

enum data_kind {
    DATA_OTHER = 1,
    DATA_LEAF, /* it has no references, or only weak ones */
    DATA_BLOCK,
    DATA_THREAD,
    DATA_FIBER,
};

/* A type has its name, and then the function that marks. */
static enum data_kind read_kind(struct space *space, uint64_t type)
{
    static const struct {
        const char *name;
        enum data_kind kind;
    } kinds[] = {
        {"proc", DATA_BLOCK},
        {"binding", DATA_BLOCK},
        {"VM/thread", DATA_THREAD},
        {"fiber", DATA_FIBER},
        {"weakmap", DATA_LEAF},
        {"weakkeymap", DATA_LEAF},
        {"VM/concurrent_set", DATA_LEAF},
        {"VM", DATA_LEAF},
        {"_id2ref_table", DATA_LEAF},
    };
    char name[24] = "";
    if (!space_word(space, type + 8))
        return DATA_LEAF;
    space_peek(space, space_word(space, type), name, sizeof(name) - 1);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    }
    return DATA_OTHER;
}

static enum data_kind kind_of(struct decoder *decoder, uint64_t type)
{
    struct map_entry *entry = map_insert(&decoder->data_types, type);
    if (!entry)
        decoder->error = -ENOMEM;
    return entry ? (entry->number = entry->number ?: read_kind(decoder->heap->space, type)) : DATA_LEAF;
}

static void decode_words(struct decoder *decoder, uint64_t start, uint64_t end, enum tier tier)
{
    uint64_t count = start && start < end ? MIN((end - start) / 8, MOST_STACK_WORDS) : 0;
    decoder_edges(decoder, space_words(decoder->heap->space, start, count), count, tier, EDGE_STACK);
}

/* An execution context. Values grow up from the start of its stack, and frames down from the end. */
static void decode_context(struct decoder *decoder, uint64_t ec)
{
    struct heap *heap = decoder->heap;
    struct space *space = heap->space;
    uint32_t count;
    const struct id_item *items = id_table_items(heap, space_word(space, ec + heap->layout->ec_locals), &count);
    for (uint32_t i = 0; i < count; i++) {
        if (items[i].serial)
            decoder_edge(decoder, items[i].value, TIER_DATA,
                         (struct edge_name){EDGE_FIBER_LOCAL, id_of_serial(heap, items[i].serial)});
    }
    if (heap->layout->ec_storage)
        decoder_edge(decoder, space_word(space, ec + heap->layout->ec_storage), TIER_DATA, INNER);

    uint64_t stack = space_word(space, ec), frame = space_word(space, ec + RUBY_EC_CFP * 8ULL);
    if (!stack)
        return;
    decode_words(decoder, stack, space_word(space, frame + RUBY_CFP_SP * 8ULL), TIER_STACK);
    decode_words(decoder, frame, stack + space_word(space, ec + RUBY_EC_STACK_SIZE * 8ULL) * 8, TIER_STACK);
    decode_words(decoder, space_word(space, ec + heap->layout->ec_machine + 8),
                 space_word(space, ec + heap->layout->ec_machine), TIER_GUESS);
}

/* A fiber's context lies within it, and points back to it. */
static void decode_fiber(struct decoder *decoder, uint64_t fiber)
{
    for (uint64_t at = fiber; fiber && at < fiber + FIBER_SEARCH_WORDS * 8ULL; at += 8) {
        if (space_word(decoder->heap->space, at) == fiber) {
            decode_context(decoder, at - decoder->heap->vm->layout.ec_fiber);
            return;
        }
    }
}

static void decode_thread(struct decoder *decoder, uint64_t thread)
{
    struct space *space = decoder->heap->space;
    const struct ruby_layout *layout = &decoder->heap->vm->layout;
    decode_context(decoder, space_word(space, thread + layout->thread_ec));
    decode_fiber(decoder, space_word(space, thread + layout->thread_root_fiber));
    decoder_edges(decoder, space_words(space, thread, layout->thread_size / 8), layout->thread_size / 8, TIER_STACK,
                  EDGE_INNER);
}

/* It has self, a pointer into its locals, its code, and a type: 0 and 1 have those, and others only the first. */
static void decode_block(struct decoder *decoder, uint64_t block)
{
    uint64_t words[5];
    if (!space_peek(decoder->heap->space, block, words, sizeof(words)))
        return;
    decoder_edge(decoder, words[0], TIER_STRUCT, (struct edge_name){EDGE_SELF, 0});
    if ((uint32_t)words[3] > 1)
        return;
    decoder_edge(decoder, space_word(decoder->heap->space, words[1] + 8), TIER_DATA, INNER);
    decoder_edge(decoder, words[2], TIER_CODE, INNER);
}

void data_decode(struct decoder *decoder, struct object *object)
{
    const uint64_t *slot = object->slot;
    bool is_new = decoder->heap->layout->has_fields_objects;
    bool is_typed = is_new ? slot[0] & IS_TYPED : slot[3] == 1 || slot[3] == 3;
    bool is_embedded = is_typed && slot[3] & decoder->heap->vm->layout.data_embedded_flag;
    uint64_t data = is_embedded ? object->address + 32 : slot[4];
    enum data_kind kind = is_typed  ? kind_of(decoder, is_new ? slot[3] & ~UINT64_C(1) : slot[2])
                           : slot[2] ? DATA_OTHER
                                    : DATA_LEAF;
    object->traits |= TRAIT_ESTIMATE | (kind == DATA_THREAD ? TRAIT_THREAD | TRAIT_NAMESPACE : 0);
    object->bytes += is_embedded ? 0 : decoder_block_size(decoder, data);
    if (is_new && is_typed)
        decoder_edge(decoder, slot[2], TIER_DATA, INNER);
    if (!decoder->edge || !data || kind == DATA_LEAF)
        return;

    if (kind == DATA_BLOCK)
        decode_block(decoder, data);
    else if (kind == DATA_THREAD)
        decode_thread(decoder, data);
    else if (kind == DATA_FIBER)
        decode_fiber(decoder, data);
    else if (is_embedded)
        decoder_guess_words(decoder, slot + 4, object->slot_size / 8 - 4, TIER_STRUCT, FURTHER);
    else
        decoder_guess_block(decoder, data, TIER_STRUCT, FURTHER);
    if (kind == DATA_FIBER)
        decoder_guess_block(decoder, data, TIER_CODE, 0);
}
