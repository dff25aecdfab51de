/* Decodes an object of any type, and the roots from which all are reached. */
#pragma once

#include "inspect/heap/objects/decoder.h"

#define LARGEST_SLOT_WORDS (UINT16_MAX / 8 + 1)

static inline bool object_is_in_use(uint64_t flags)
{
    uint64_t type = flags & RUBY_TYPE_MASK;
    return type && type != RUBY_TYPE_ZOMBIE && type != RUBY_TYPE_MOVED;
}

/* Sets its results, and gives its edges but the one to its class. If it changes meanwhile, some are given twice. */
void object_decode(struct decoder *decoder, struct object *object);

void object_decode_roots(struct decoder *decoder);
