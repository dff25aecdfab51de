#include "inspect/heap/objects/object.h"

#include "base/common.h"
#include "inspect/heap/objects/code.h"
#include "inspect/heap/objects/data.h"
#include "inspect/heap/objects/fields.h"
#include "inspect/heap/read/tables.h"

#define ATTEMPTS 4
#define SMALL_HASH_PAIRS 8
#define BIGNUM_EMBEDDED 0x4000
#define LARGEST_BUFFER (UINT64_C(1) << 36)
#define MOST_THREADS 100000
#define VM_WORDS 1150
#define LARGEST_DATA (UINT64_C(16) << 20) /* of a library */

static void add_buffer(struct object *object, uint64_t count, uint64_t size)
{
    object->bytes += count < LARGEST_BUFFER ? count * size : 0;
}

static void decode_string(struct decoder *decoder, struct object *object)
{
    uint64_t flags = object->slot[0];
    if (flags & RUBY_STRING_ON_HEAP && flags & decoder->heap->vm->heap.shared_flag)
        decoder_edge(decoder, object->slot[4], TIER_DATA, INNER);
    else if (flags & RUBY_STRING_ON_HEAP && !(flags & RUBY_STRING_IS_STATIC))
        add_buffer(object, object->slot[4] + 1, 1);
}

static void decode_array(struct decoder *decoder, struct object *object)
{
    const struct ruby_vm *vm = decoder->heap->vm;
    const uint64_t *slot = object->slot;
    object->traits |= TRAIT_COLLECTION;
    if (slot[0] & RUBY_ARRAY_EMBEDDED) {
        decoder_edges_at(decoder, object, object->address + 16, slot[0] >> 15 & vm->layout.array_embedded_length_mask,
                         TIER_DATA, EDGE_ELEMENT);
    } else if (slot[0] & vm->heap.shared_flag) {
        object->traits &= ~TRAIT_COLLECTION;
        decoder_edge(decoder, slot[3], TIER_DATA, INNER);
    } else {
        add_buffer(object, slot[0] & vm->heap.shared_root_flag ? slot[2] : slot[3], 8);
        decoder_edges_at(decoder, object, slot[4], slot[2], TIER_DATA, EDGE_ELEMENT);
        decoder_check(decoder, object, object->address + 32, slot[4], slot[2]);
    }
}

static void add_pair(struct decoder *decoder, uint64_t key, uint64_t value)
{
    decoder_edge(decoder, key, TIER_DATA, (struct edge_name){EDGE_KEY, 0});
    decoder_edge(decoder, value, TIER_DATA, (struct edge_name){EDGE_VALUE, 0});
}

/* From Ruby 3.3 either kind of table lies in the slot. */
static void decode_hash(struct decoder *decoder, struct object *object)
{
    struct heap *heap = decoder->heap;
    uint64_t at = heap->vm->layout.hash_table, address = at ? object->address + at : object->slot[2];
    struct table table;
    object->traits |= TRAIT_COLLECTION;
    decoder_edge(decoder, object->slot[heap->layout->hash_default / 8], TIER_STRUCT, INNER);
    if (!(object->slot[0] & RUBY_HASH_IS_LARGE)) {
        uint64_t count = MIN(object->slot[0] >> 20 & 15, SMALL_HASH_PAIRS);
        object->bytes += !at && address ? SMALL_HASH_PAIRS * 16 : 0;
        const uint64_t *words = !decoder->edge ? NULL
                                : !at          ? space_words(heap->space, address, 2 * count)
                                : at + 8 + count * 16 <= object->slot_size ? object->slot + at / 8 + 1
                                                                           : NULL;
        for (uint64_t i = 0; words && i < count; i++)
            add_pair(decoder, words[2 * i], words[2 * i + 1]);
    } else if (st_table_read(heap, address, &table)) {
        object->bytes += table.bytes + (at ? 0 : TABLE_SIZE);
        const struct table_entry *entries = decoder->edge ? st_table_entries(heap, &table) : NULL;
        for (uint64_t i = 0; entries && i < table.count; i++) {
            if (table_entry_is_live(&entries[i]))
                add_pair(decoder, entries[i].key, entries[i].value);
        }
        decoder_check(decoder, object, address + TABLE_SIZE - 8, table.storage, table.count * 3);
    }
}

/* From Ruby 4.0 the word after its members may be the object that has its variables. */
static void decode_struct(struct decoder *decoder, struct object *object)
{
    const uint64_t *slot = object->slot;
    uint64_t count = slot[0] >> 13 & decoder->heap->layout->struct_embedded_mask, after = count ? 2 + count : 4;
    add_buffer(object, count || !slot[3] ? 0 : slot[2], 8);
    decoder_edges_at(decoder, object, count ? object->address + 16 : slot[3], count ?: slot[2], TIER_DATA, EDGE_MEMBER);
    if (decoder->heap->layout->has_fields_objects && after < object->slot_size / 8)
        decoder_edge(decoder, slot[after], TIER_STRUCT, INNER);
}

static void decode_once(struct decoder *decoder, struct object *object)
{
    object->bytes = object->slot_size;
    object->traits = 0;
    object->has_changed = false;
    switch (object->slot[0] & RUBY_TYPE_MASK) {
    case RUBY_TYPE_OBJECT:
        fields_decode(decoder, object);
        return;
    case RUBY_TYPE_CLASS:
    case RUBY_TYPE_MODULE:
    case RUBY_TYPE_ICLASS:
        code_decode_class(decoder, object);
        return;
    case RUBY_TYPE_IMEMO:
        code_decode_internal(decoder, object);
        return;
    case RUBY_TYPE_STRING:
        decode_string(decoder, object);
        break;
    case RUBY_TYPE_ARRAY:
        decode_array(decoder, object);
        break;
    case RUBY_TYPE_HASH:
        decode_hash(decoder, object);
        break;
    case RUBY_TYPE_STRUCT:
        decode_struct(decoder, object);
        break;
    case RUBY_TYPE_DATA:
        data_decode(decoder, object);
        break;
    case RUBY_TYPE_BIGNUM:
        add_buffer(object, object->slot[0] & BIGNUM_EMBEDDED ? 0 : object->slot[2], 8);
        break;
    case RUBY_TYPE_FLOAT:
        break;
    case RUBY_TYPE_FILE:
        decoder_guess_block(decoder, object->slot[2], TIER_STRUCT, 0);
        __attribute__((fallthrough));
    case RUBY_TYPE_REGEXP:
        object->bytes += decoder_block_size(decoder, object->slot[2]);
        __attribute__((fallthrough));
    case RUBY_TYPE_MATCH:
        object->traits |= TRAIT_ESTIMATE;
        __attribute__((fallthrough));
    default:
        decoder_edges(decoder, object->slot + 2, 3, TIER_STRUCT, EDGE_INNER);
    }
    fields_decode_outside(decoder, object);
}

void object_decode(struct decoder *decoder, struct object *object)
{
    const uint64_t *given = object->slot;
    uint64_t fresh[LARGEST_SLOT_WORDS];
    decode_once(decoder, object);
    for (int attempt = 1; attempt < ATTEMPTS && object->has_changed; attempt++) {
        space_forget(decoder->heap->space);
        if (!space_read(decoder->heap->space, object->address, fresh, object->slot_size) || fresh[1] != given[1])
            break;
        object->slot = fresh;
        decode_once(decoder, object);
    }
    object->slot = given;
}

/* An entry points to its variable, which has its value in the second word, or a pointer to that. */
static void decode_globals(struct decoder *decoder)
{
    struct heap *heap = decoder->heap;
    uint32_t count;
    const struct id_item *items = id_table_items(heap, decoder->statics->globals, &count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t value = items[i].serial ? space_word(heap->space, space_word(heap->space, items[i].value) + 8) : 0;
        if (heap_may_point(value) && !heap_page_of(heap, value))
            value = space_word(heap->space, value);
        decoder_edge(decoder, value, TIER_DATA, (struct edge_name){EDGE_GLOBAL, id_of_serial(heap, items[i].serial)});
    }
}

static void decode_threads(struct decoder *decoder)
{
    const struct ruby_vm *vm = decoder->heap->vm;
    struct space *space = decoder->heap->space;
    uint64_t ractors = vm->address + vm->layout.vm_ractors, steps = 0;
    for (uint64_t node = space_word(space, ractors); node && node != ractors && steps++ < MOST_THREADS;
         node = space_word(space, node)) {
        uint64_t threads = node - vm->layout.ractor_node + vm->layout.ractor_threads;
        for (uint64_t thread = space_word(space, threads); thread && thread != threads && steps++ < MOST_THREADS;
             thread = space_word(space, thread))
            decoder_edge(decoder, space_word(space, thread + vm->layout.thread_self), TIER_DATA, INNER);
    }
}

static void decode_variable(void *decoder, uint64_t address, uint64_t word)
{
    decoder_edge(decoder, word, TIER_GUESS, (struct edge_name){EDGE_LIBRARY, address});
}

/* The VM's object is of the class RubyVM, above which is Object. */
void object_decode_roots(struct decoder *decoder)
{
    const struct ruby_vm *vm = decoder->heap->vm;
    struct space *space = decoder->heap->space;
    uint64_t klass = space_word(space, space_word(space, vm->address) + 8);
    for (int i = 0; i < 2; i++, klass = space_word(space, klass + vm->layout.class_super))
        decoder_edge(decoder, klass, TIER_DATA, INNER);
    decode_globals(decoder);
    decode_threads(decoder);

    if (decoder->makes_guesses) { /* the collector points to objects, and keeps none alive */
        decoder_claim(decoder, vm->objspace);
        decoder_claim(decoder, vm->address);
        decoder_guess_words(decoder, space_words(space, vm->address, VM_WORDS), VM_WORDS, TIER_GUESS, 2);
    }
    vec_each(region, space->regions) {
        if (region->is_data && region->end - region->start <= LARGEST_DATA)
            space_each_word(space, region, decode_variable, decoder);
    }
}
