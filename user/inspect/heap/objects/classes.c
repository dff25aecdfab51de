#include "inspect/heap/objects/classes.h"

#include "base/common.h"
#include "inspect/heap/objects/code.h"

#define MOST_ANCESTORS 256
#define MOST_NAMES 200000

static const char *hidden_name(const struct heap *heap, uint64_t flags)
{
    switch (flags & RUBY_TYPE_MASK) {
    case RUBY_TYPE_CLASS:
        return "Class";
    case RUBY_TYPE_ICLASS:
        return "[included module]";
    case RUBY_TYPE_STRING:
        return "[internal String]";
    case RUBY_TYPE_ARRAY:
        return "[internal Array]";
    case RUBY_TYPE_HASH:
        return "[internal Hash]";
    case RUBY_TYPE_IMEMO:
        break;
    default:
        return "[internal]";
    }
    enum internal_kind kind = internal_kind_of(flags);
    return kind == INTERNAL_LOCALS                                       ? "[captured locals]"
           : kind == INTERNAL_METHOD                                     ? "[method entry]"
           : kind == INTERNAL_INSTRUCTIONS                               ? "[instructions]"
           : kind == INTERNAL_FIELDS && heap->layout->has_fields_objects ? "[variables]"
           : kind > INTERNAL_BUFFER + 1                                  ? "[inline cache]"
                                                                         : "[internal]";
}

/* Returns whether the class itself has that name. */
static bool add_name(struct heap *heap, uint64_t klass, struct strbuf *name)
{
    bool is_anonymous = false;
    for (int i = 0; i < MOST_ANCESTORS && heap_page_of(heap, klass); i++) {
        uint64_t flags = space_word(heap->space, klass);
        if ((flags & (RUBY_TYPE_MASK | heap->vm->layout.singleton_flag)) == RUBY_TYPE_CLASS) {
            strbuf_add(name, is_anonymous ? "Class.new(" : "");
            if (heap_name_class(heap, klass, name)) {
                strbuf_add(name, is_anonymous ? ")" : "");
                return i == 0;
            }
            strbuf_truncate(name, 0);
            is_anonymous = true;
        }
        klass = space_word(heap->space, klass + heap->vm->layout.class_super);
    }
    strbuf_add(name, "[unknown]");
    return false;
}

static int learn(struct classes *classes, struct heap *heap, uint64_t key, bool is_hidden, uint64_t *answer)
{
    struct strbuf name = {0};
    uint32_t id = 0;
    bool is_plain = is_hidden || add_name(heap, key, &name);
    const char *text = is_hidden ? hidden_name(heap, key >> 1) : strbuf_text(&name);
    if (intern_count(&classes->names) >= MOST_NAMES && !intern_find(&classes->names, text, strlen(text), &id))
        text = "[other]";
    int result = name.failed ? -ENOMEM : vec_reserve(&classes->sums, classes->sums.count + 1) ?: intern_string(&classes->names, text, &id);
    strbuf_release(&name);
    TRY(result);
    if (result)
        classes->sums.items[classes->sums.count++] = (struct class_sum){0};
    *answer = (id + 1ULL) << 1 | is_plain;
    return 0;
}

int classes_find(struct classes *classes, struct heap *heap, const uint64_t slot[2], bool *is_plain)
{
    uint64_t type = slot[0] & RUBY_TYPE_MASK;
    bool is_hidden = !slot[1] || type == RUBY_TYPE_IMEMO || type == RUBY_TYPE_ICLASS || type == RUBY_TYPE_CLASS;
    uint64_t key =
        !is_hidden ? slot[1] & ~UINT64_C(1) : (type == RUBY_TYPE_IMEMO ? slot[0] & RUBY_IMEMO_MASK : type) << 1 | 1;
    if (key != classes->last_key || !classes->last_answer) {
        struct map_entry *entry = map_insert(&classes->by_address, key);
        if (!entry)
            return -ENOMEM;
        TRY(entry->number ? 0 : learn(classes, heap, key, is_hidden, &entry->number));
        classes->last_key = key;
        classes->last_answer = entry->number;
    }
    *is_plain = classes->last_answer & 1;
    return (int)(classes->last_answer >> 1) - 1;
}

void classes_release(struct classes *classes)
{
    intern_release(&classes->names);
    vec_release(&classes->sums);
    map_release(&classes->by_address);
}
