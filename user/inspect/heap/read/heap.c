#include "inspect/heap/read/heap.h"

#include <string.h>

#include "base/common.h"

#define walk_read heap_walk_read
#include "walk/ruby_gc.h"

#define OBJSPACE_WORDS 256 /* the list of pages is among the first */
#define TESTED_PAGES 4
#define MOST_PAGES (UINT64_C(1) << 22)
#define ATTEMPTS 20
#define LONGEST_NAME 255

struct walk_memory {
    struct space *space;
};

long heap_walk_read(walk_source *source, void *buffer, __u32 size, __u64 address)
{
    return !space_peek(source->space, address, buffer, size);
}

#define READER(heap)                                                                                                   \
    (&(struct ruby_reader){&(struct walk_memory){(heap)->space}, (heap)->vm, &(struct ruby_object_scratch){.word = 0}})

/* A page's body begins with the address of its header. One that is in swap is taken on trust. */
static bool read_page(struct heap *heap, uint64_t header, struct page *page)
{
    const struct ruby_heap_layout *layout = &heap->vm->heap;
    uint64_t words[8], back;
    if (!heap_may_point(header) || !space_read(heap->space, header, words, sizeof(words)))
        return false;
    uint64_t body = words[4] & -(uint64_t)layout->page_size;
    *page = (struct page){words[layout->page_start / 8], header, .slot_size = words[0], words[0] >> 16};
    if (page->slot_size < RUBY_SMALLEST_SLOT || page->slot_size % RUBY_SMALLEST_SLOT || page->start % 8 ||
        page->start - body > layout->page_size ||
        page->start - body + (uint64_t)page->slot_size * page->slots > layout->page_size)
        *page = (struct page){body, header, .slots = 0};
    return space_read(heap->space, body, &back, sizeof(back)) ? back == header
                                                              : space_state(heap->space, body) & PAGE_SWAPPED;
}

static bool is_list(struct heap *heap, uint64_t entries, uint64_t count)
{
    struct page page;
    uint64_t last = 0;
    for (uint64_t i = 0; i < MIN(count, TESTED_PAGES); last = page.start, i++) {
        uint64_t header = space_word(heap->space, entries + i * (count - 1) / MAX(MIN(count, TESTED_PAGES) - 1, 1) * 8);
        if (!read_page(heap, header, &page) || page.start <= last)
            return false;
    }
    return count > 0;
}

/* Up to 3.3 the objspace has the list and then its length. Later it points to the length, the room and the list. */
static bool find_list(struct heap *heap, uint64_t *entries, uint64_t *count)
{
    space_forget(heap->space);
    for (uint64_t at = heap->vm->objspace; at < heap->vm->objspace + OBJSPACE_WORDS * 8ULL; at += 8) {
        uint64_t word = space_word(heap->space, at);
        bool is_inline = heap->layout->since < 304;
        if (!heap_may_point(word))
            continue;
        *entries = is_inline ? word : word + 16;
        *count = space_word(heap->space, is_inline ? at + 8 : word);
        if (*count < MOST_PAGES && is_list(heap, *entries, *count))
            return true;
    }
    return false;
}

/* Ruby may be moving the entries, so two reads must agree. */
static int read_list(struct heap *heap, uint64_t **list, uint64_t *count)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t entries, again, count_again;
        if (!find_list(heap, &entries, count))
            continue;
        free(*list);
        if (!(*list = malloc(*count * 8)))
            return -ENOMEM;
        const uint64_t *second = space_read(heap->space, entries, *list, *count * 8) &&
                                         find_list(heap, &again, &count_again) && again == entries &&
                                         count_again == *count
                                     ? space_words(heap->space, entries, *count)
                                     : NULL;
        if (second && memcmp(second, *list, *count * 8) == 0)
            return 0;
    }
    return -EPROTO;
}

static int add_page(struct heap *heap, uint64_t header)
{
    struct page page;
    if (!read_page(heap, header, &page) || (heap->pages.count && page.start <= vec_last(&heap->pages)->start))
        return 0;
    if (heap->slot_count + page.slots >= HEAP_MOST_SLOTS)
        return -E2BIG;
    page.first_slot = heap->slot_count;
    heap->slot_count += page.slots;
    struct map_entry *entry = map_insert(&heap->page_numbers, page.start / heap->vm->heap.page_size);
    if (!entry || vec_push(&heap->pages, page) < 0)
        return -ENOMEM;
    entry->number = heap->pages.count;
    return 0;
}

int heap_find_pages(struct heap *heap)
{
    uint64_t *list = NULL, count = 0;
    int result = read_list(heap, &list, &count);
    for (uint64_t i = 0; result == 0 && i < count; i++)
        result = add_page(heap, list[i]);
    free(list);
    return result;
}

void heap_release(struct heap *heap)
{
    vec_release(&heap->pages);
    map_release(&heap->page_numbers);
}

const struct page *heap_page_of(const struct heap *heap, uint64_t address)
{
    const struct map_entry *entry =
        heap->pages.count ? map_find(&heap->page_numbers, address >> __builtin_ctz(heap->vm->heap.page_size)) : NULL;
    return entry && entry->number ? &heap->pages.items[entry->number - 1] : NULL;
}

uint32_t heap_slot_of(const struct heap *heap, uint64_t address)
{
    const struct page *page = heap_may_point(address) ? heap_page_of(heap, address) : NULL;
    uint32_t offset = page ? address - page->start : 0;
    if (!page || offset >= (uint32_t)page->slots * page->slot_size || offset % page->slot_size)
        return HEAP_NO_SLOT;
    return page->first_slot + offset / page->slot_size;
}

uint64_t heap_address_of(const struct heap *heap, uint32_t slot)
{
    size_t low = 0, high = heap->pages.count;
    while (high - low > 1)
        *(heap->pages.items[(low + high) / 2].first_slot <= slot ? &low : &high) = (low + high) / 2;
    const struct page *page = &heap->pages.items[low];
    return page->start + (uint64_t)(slot - page->first_slot) * page->slot_size;
}

struct gc_reading heap_read_gc(struct heap *heap)
{
    struct gc_reading gc = {0};
    struct ruby_gc_scratch scratch = {0};
    for (int attempt = 0; attempt < ATTEMPTS && !gc.is_valid; attempt++) {
        space_forget(heap->space);
        ruby_read_gc(READER(heap), &scratch, &gc);
    }
    return gc;
}

/* Of the String in `word`. */
static bool add_name(struct ruby_reader *reader, struct strbuf *name)
{
    char bytes[LONGEST_NAME];
    if (ruby_find_string(reader, reader->object->word))
        return false;
    size_t length = MIN(reader->object->string_length, sizeof(bytes));
    if (!length || ruby_read(reader, bytes, length, reader->object->string_address))
        return false;
    strbuf_add_utf8(name, bytes, length);
    return true;
}

bool heap_name_id(struct heap *heap, uint64_t id, struct strbuf *name)
{
    struct ruby_reader *reader = READER(heap);
    return ruby_id_name(reader, id) == 0 && add_name(reader, name);
}

bool heap_name_class(struct heap *heap, uint64_t klass, struct strbuf *name)
{
    struct ruby_reader *reader = READER(heap);
    return ruby_class_name(reader, klass) == 0 && add_name(reader, name);
}
