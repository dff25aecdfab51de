/* Classes, modules, and the objects that only the VM sees: instruction sequences, method entries, closures' locals. */
#pragma once

#include "inspect/heap/objects/decoder.h"

enum internal_kind {
    INTERNAL_LOCALS = 0,
    INTERNAL_METHOD = 6,
    INTERNAL_INSTRUCTIONS = 7,
    INTERNAL_BUFFER = 8,
    INTERNAL_FIELDS = 13, /* from Ruby 4.0 */
};

static inline enum internal_kind internal_kind_of(uint64_t flags)
{
    return flags >> 12 & 15;
}

void code_decode_class(struct decoder *decoder, struct object *object);
void code_decode_internal(struct decoder *decoder, struct object *object);

/* The ID of an EDGE_LOCAL, or 0. */
uint64_t code_local_id(struct decoder *decoder, const struct object *object, uint64_t index);
