#include "inspect/heap/objects/decoder.h"

#include "base/common.h"

#define LARGE_BUFFER_WORDS 512
#define BLOCK_WITHOUT_SIZE 256
#define LARGEST_BLOCK (UINT64_C(1) << 30)
#define CHUNK_FLAGS 7

void decoder_release(struct decoder *decoder)
{
    map_release(&decoder->claimed);
    map_release(&decoder->data_types);
    vec_release(&decoder->guesses);
}

void decoder_edges(struct decoder *decoder, const uint64_t *words, uint64_t count, enum tier tier, int kind)
{
    for (uint64_t i = 0; words && decoder->edge && i < count; i++)
        decoder_edge(decoder, words[i], tier, (struct edge_name){kind, i});
}

void decoder_edges_at(struct decoder *decoder, struct object *object, uint64_t address, uint64_t count, enum tier tier,
                      int kind)
{
    uint64_t offset = address - object->address;
    if (offset < object->slot_size)
        decoder_edges(decoder, object->slot + offset / 8, MIN(count, (object->slot_size - offset) / 8), tier, kind);
    else if (decoder->edge && count)
        decoder_edges(decoder, space_words(decoder->heap->space, address, count), count, tier, kind);
}

void decoder_check(struct decoder *decoder, struct object *object, uint64_t pointer, uint64_t buffer, uint64_t words)
{
    uint64_t now;
    if (decoder->edge && words >= LARGE_BUFFER_WORDS && space_read(decoder->heap->space, pointer, &now, sizeof(now)))
        object->has_changed |= now != buffer;
}

/* Memory that has appeared since the survey has no region. */
static bool may_be_block(const struct heap *heap, uint64_t address)
{
    if (!heap_may_point(address) || address % 16 || heap_page_of(heap, address))
        return false;
    const struct region *region = space_region(heap->space, address);
    return region && region->is_writable && !region->is_file && space_state(heap->space, address) & PAGE_PRESENT;
}

uint64_t decoder_block_size(struct decoder *decoder, uint64_t address)
{
    struct heap *heap = decoder->heap;
    if (!heap->has_chunks || !may_be_block(heap, address))
        return 0;
    uint64_t size = space_word(heap->space, address - 8) & ~(uint64_t)CHUNK_FLAGS;
    bool is_sound = size >= 32 && size % 16 == 0 && size < LARGEST_BLOCK &&
                    size - 16 <= space_region(heap->space, address)->end - address;
    return is_sound ? size - 8 : 0;
}

bool decoder_claim(struct decoder *decoder, uint64_t address)
{
    struct map_entry *entry = map_insert(&decoder->claimed, address);
    decoder->error = entry ? decoder->error : -ENOMEM;
    return entry && !entry->number++;
}

static void guess(struct decoder *decoder, const uint64_t *words, uint64_t count, enum tier tier, unsigned further)
{
    decoder_edges(decoder, words, count, tier, EDGE_INNER);
    for (uint64_t i = 0; words && further && i < count; i++) {
        if (may_be_block(decoder->heap, words[i]) && decoder_claim(decoder, words[i]) &&
            vec_push(&decoder->guesses,
                     (struct guess){words[i], tier < TIER_CODE ? TIER_CODE : TIER_GUESS, further - 1}) < 0)
            decoder->error = -ENOMEM;
    }
}

/* A block may end in pages that were never touched, and the last word of a mapped one lies past its end. */
static void guess_block(struct decoder *decoder, struct guess block)
{
    struct space *space = decoder->heap->space;
    uint64_t size = decoder->heap->has_chunks ? decoder_block_size(decoder, block.address) : BLOCK_WITHOUT_SIZE;
    for (uint64_t at = block.address, end = at + size, next; at < end && space->budget >= 0; at = next) {
        next = MIN((at | (SPACE_LINE_SIZE - 1)) + 1, end);
        if (at == block.address || space_state(space, at) & PAGE_PRESENT)
            guess(decoder, space_words(space, at, (next - at) / 8), (next - at) / 8, block.tier, block.further);
    }
}

static void follow_guesses(struct decoder *decoder)
{
    for (size_t i = 0; i < decoder->guesses.count; i++)
        guess_block(decoder, decoder->guesses.items[i]);
    decoder->guesses.count = 0;
}

void decoder_guess_block(struct decoder *decoder, uint64_t address, enum tier tier, unsigned further)
{
    if (!decoder->makes_guesses || !heap_may_point(address))
        return;
    guess_block(decoder, (struct guess){address, tier, further});
    follow_guesses(decoder);
}

void decoder_guess_words(struct decoder *decoder, const uint64_t *words, uint64_t count, enum tier tier,
                         unsigned further)
{
    if (!decoder->makes_guesses)
        return;
    guess(decoder, words, count, tier, further);
    follow_guesses(decoder);
}
