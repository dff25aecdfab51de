#include "base/containers/vec.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_ARRAY ((size_t)16 << 20)

/* The advice covers whole pages, since a mapping that it had split could not be grown in place. */
void *array_advise(void *items)
{
    size_t size = malloc_usable_size(items);
    size_t lead = size < HUGE_ARRAY ? 0 : (uintptr_t)items % getpagesize();
    if (size >= HUGE_ARRAY)
        madvise((char *)items - lead, size + lead, MADV_HUGEPAGE);
    return items;
}

int vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(wanted, MAX(8, *capacity + *capacity / 2));
    void *items;

    memcpy(&items, items_pointer, sizeof(items));
    items = array_advise(reallocarray(items, grown, item_size));
    if (!items)
        return -ENOMEM;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return 0;
}
