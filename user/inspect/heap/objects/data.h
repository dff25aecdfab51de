/* Objects that wrap a struct of C code. Threads, fibers, procs and bindings are decoded, and the others guessed at. */
#pragma once

#include "inspect/heap/objects/decoder.h"

void data_decode(struct decoder *decoder, struct object *object);
