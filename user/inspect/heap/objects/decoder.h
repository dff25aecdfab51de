/*
 * Decoding an object gives its size, and its references, which are called edges. An edge has a tier, which says how
 * surely it is what keeps its object alive. One counts only if no surer way leads to that object.
 *
 * The structs of C code are not known, so any word in them that is an object's address is taken for an edge, as Ruby
 * does with machine stacks. This file has those guesses, and what the decoders of each type share.
 */
#pragma once

#include "base/containers/intern.h"
#include "inspect/heap/read/statics.h"

enum tier {
    TIER_DATA,   /* variables, constants and elements */
    TIER_STRUCT, /* a word in the struct of a C object */
    TIER_STACK,
    TIER_CODE,  /* methods and their caches; also what such a struct points to */
    TIER_GUESS, /* what lies further, and the variables of C code */
    TIERS,
};

/* What an edge is to the object that has it. */
struct edge_name {
    enum {
        EDGE_INNER, /* nothing that Ruby code can see */
        EDGE_CONSTANT,
        EDGE_VARIABLE,
        EDGE_GLOBAL,
        EDGE_METHOD,
        EDGE_FIBER_LOCAL, /* up to here, `id` is an ID */
        EDGE_FIELD,       /* a variable, by its index */
        EDGE_LOCAL,       /* likewise */
        EDGE_MEMBER,      /* likewise */
        EDGE_ELEMENT,
        EDGE_VALUE,
        EDGE_KEY,
        EDGE_STACK,
        EDGE_SELF,
        EDGE_LIBRARY, /* `id` is an address in it */
    } kind;
    uint64_t id;
};

enum object_trait {
    TRAIT_NAMESPACE = 1,  /* a class, a thread or a piece of code: what it holds stands on its own */
    TRAIT_COLLECTION = 2, /* an Array or a Hash */
    TRAIT_THREAD = 4,
    TRAIT_ESTIMATE = 8, /* its size */
    TRAIT_OLD = 16,
    TRAIT_SHADY = 32, /* it has no write barrier, and never gets old */
};

struct object {
    uint64_t address;
    const uint64_t *slot;
    uint32_t slot_size;

    /* The results. */
    uint64_t bytes;
    uint8_t traits;
    bool has_changed; /* a buffer moved while it was read */
};

struct guess {
    uint64_t address;
    uint8_t tier, further;
};

/* Set the first group, and zero the rest. */
struct decoder {
    struct heap *heap;
    const struct statics *statics;
    void (*edge)(void *context, uint64_t value, enum tier tier, struct edge_name name); /* NULL for sizes alone */
    void *context;
    bool makes_guesses;

    struct map claimed; /* blocks that have been guessed at */
    VEC(struct guess) guesses;
    struct map data_types;
    int error;
};

void decoder_release(struct decoder *decoder);

static inline void decoder_edge(struct decoder *decoder, uint64_t value, enum tier tier, struct edge_name name)
{
    if (decoder->edge && heap_may_point(value))
        decoder->edge(decoder->context, value, tier, name);
}

#define INNER ((struct edge_name){EDGE_INNER, 0})

/* An edge for each word, whose name has its index. `words` may be NULL. */
void decoder_edges(struct decoder *decoder, const uint64_t *words, uint64_t count, enum tier tier, int kind);

/* The same for words in the target, within the object's slot or not. */
void decoder_edges_at(struct decoder *decoder, struct object *object, uint64_t address, uint64_t count, enum tier tier,
                      int kind);

/* Says so in `has_changed` if a large buffer that was just read is no longer the one whose address is at `pointer`. */
void decoder_check(struct decoder *decoder, struct object *object, uint64_t pointer, uint64_t buffer, uint64_t words);

/* The size of the block that malloc gave at that address; 0 if there is none, or that cannot be told. */
uint64_t decoder_block_size(struct decoder *decoder, uint64_t address);

/* Keeps guesses out of a block. Returns whether nothing had it yet. */
bool decoder_claim(struct decoder *decoder, uint64_t address);

/* Guesses at the words of a block, and of the blocks that lie up to `further` pointers from it. */
void decoder_guess_block(struct decoder *decoder, uint64_t address, enum tier tier, unsigned further);

/* The same for words that have been read. */
void decoder_guess_words(struct decoder *decoder, const uint64_t *words, uint64_t count, enum tier tier,
                         unsigned further);
