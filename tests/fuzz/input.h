/* Hands out a fuzzer's input a field at a time, and zeros once it is used up. */
#pragma once

#include <string.h>

#include "base/common.h"

struct input {
    const uint8_t *data;
    size_t size;
};

static inline void input_fill(struct input *input, void *to, size_t size)
{
    size_t count = MIN(size, input->size);
    memset(to, 0, size);
    if (count)
        memcpy(to, input->data, count);
    input->data += count;
    input->size -= count;
}

/* A little-endian number of at most 8 bytes. */
static inline uint64_t input_number(struct input *input, size_t size)
{
    uint64_t number = 0;
    input_fill(input, &number, size);
    return number;
}

/* A trap, not a call, so that the report has the line. */
#define REQUIRE(condition) ((condition) ? (void)0 : __builtin_trap())
