/* Instance variables: of plain objects, of classes, and of those that have no room for any. */
#pragma once

#include "inspect/heap/objects/decoder.h"

/* For a plain object, or one that only holds another's variables. */
void fields_decode(struct decoder *decoder, struct object *object);

/* `pointer` is the class's word for them. */
void fields_decode_class(struct decoder *decoder, struct object *object, uint64_t pointer);

void fields_decode_outside(struct decoder *decoder, struct object *object);

/* The ID of an EDGE_FIELD, or 0. */
uint64_t fields_id(struct decoder *decoder, const struct object *object, uint64_t index);
