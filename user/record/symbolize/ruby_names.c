#include "record/symbolize/ruby_names.h"

#include <string.h>

#include "abi/ruby.h"
#include "base/clock.h"
#include "base/containers/map.h"
#include "base/text/search.h"
#include "base/text/shared_text.h"
#include "base/text/strbuf.h"
#include "store/event/event.h"

#define DISPLACED_LIMIT 4096
#define AGEING_PERIOD (30 * NS_PER_S)
#define LABELS_PREFIX "pf2-bpf-labels:"
#define INTERNAL_PREFIX "<internal:"

struct name {
    uint64_t key;
    uint32_t stack_flags;
    uint32_t displaced_at; /* its place in `displaced_order`, which may also list its key from earlier times */
    bool is_hidden, is_rescue;
    uint8_t age; /* rounds of ageing since it was last defined or used */
    struct ruby_frame frame;
    struct shared_text *text; /* the name, then the path: the same for each line, and in each worker */
};

struct ruby_names {
    struct name_table sent;
    struct shared_texts texts;
    struct map displaced;
    uint64_t displaced_order[DISPLACED_LIMIT];
    size_t displaced_count;
    int64_t next_ageing;
    uint64_t removals;

    struct name other, ifunc, unknown;
    struct strbuf text;
    struct ruby_stack_item items[RUBY_MAX_FRAMES + 1];
    struct name *slots[]; /* as many as `sent` has */
};

struct ruby_names *ruby_names_new(struct name_table sent)
{
    struct ruby_names *names = calloc(1, sizeof(*names) + sent.slots * sizeof(struct name *));
    if (!names)
        return NULL;
    struct frame unknown = {.name = "[unknown]", .kind = FRAME_RUBY, .flags = FRAME_PLACEHOLDER};
    struct ruby_frame frame = {.plain = unknown, .jit = unknown, .type = RUBY_FRAME_OTHER};

    names->sent = sent;
    names->other.frame = names->ifunc.frame = names->unknown.frame = frame;
    names->ifunc.frame.type = RUBY_FRAME_IFUNC;
    names->other.is_hidden = names->ifunc.is_hidden = true;
    names->unknown.stack_flags = STACK_UNRESOLVED;
    return names;
}

static void discard(struct ruby_names *names, struct name *name)
{
    if (name) {
        shared_text_drop(&names->texts, name->text);
        free(name);
    }
}

/* Of one that stacks may have used. */
static void free_name(struct ruby_names *names, struct name *name)
{
    names->removals += name != NULL;
    discard(names, name);
}

uint64_t ruby_names_removals(const struct ruby_names *names)
{
    return names->removals;
}

void ruby_names_free(struct ruby_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < names->sent.slots; i++)
        free_name(names, names->slots[i]);
    map_each(entry, &names->displaced)
        free_name(names, entry->pointer);
    map_release(&names->displaced);
    map_release(&names->texts.by_hash);
    strbuf_release(&names->text);
    free(names);
}

struct definition {
    const struct frame_record *record;
    size_t byte_count;
    const struct code_map *files;
};

static bool add_text(struct strbuf *out, const struct definition *definition, enum frame_text which)
{
    const struct text *text = &definition->record->texts[which];
    char from_file[TEXT_LIMIT];

    if (text->state == TEXT_COPIED && (size_t)text->offset + text->length <= definition->byte_count)
        strbuf_add_utf8(out, definition->record->bytes + text->offset, text->length);
    else if (text->state == TEXT_ELSEWHERE && text->length <= TEXT_LIMIT && definition->files &&
             code_map_read(definition->files, text->address, from_file, text->length) == 0)
        strbuf_add_utf8(out, from_file, text->length);
    else
        return false;
    if (text->is_cut)
        strbuf_add(out, "…");
    return true;
}

/* Returns flags of enum stack_flag. */
static uint32_t add_label(struct strbuf *out, const struct definition *definition)
{
    const struct frame_record *record = definition->record;
    uint32_t flags = 0;

    if (record->block_depth == 1)
        strbuf_add(out, "block in ");
    else if (record->block_depth > 1)
        strbuf_printf(out, "block (%u levels) in ", record->block_depth);
    if (add_text(out, definition, FRAME_TEXT_CLASS))
        strbuf_add_char(out, record->is_singleton ? '.' : '#');
    else if (record->texts[FRAME_TEXT_CLASS].state != TEXT_NONE)
        flags = STACK_CLASS_MISSING;
    return add_text(out, definition, FRAME_TEXT_LABEL) ? flags : STACK_UNRESOLVED;
}

static struct frame frame_of(const struct frame_record *record, const char *label, const char *path)
{
    bool is_c = (record->flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_CFUNC || record->is_c_trace ||
                (record->internal_is_c && starts_with(path, INTERNAL_PREFIX));
    if (is_c)
        return (struct frame){.name = label, .kind = FRAME_CFUNC};
    if (starts_with(path, LABELS_PREFIX))
        return (struct frame){.name = path + strlen(LABELS_PREFIX), .kind = FRAME_LABELS};
    return (struct frame){label, path, record->line, record->first_line, .kind = FRAME_RUBY};
}

static struct name *make_name(struct ruby_names *names, const struct definition *definition)
{
    const struct frame_record *record = definition->record;
    struct strbuf *text = &names->text;

    strbuf_truncate(text, 0);
    uint32_t flags = add_label(text, definition);
    strbuf_add_char(text, '\0');
    size_t path_at = text->length;
    bool has_path = add_text(text, definition, FRAME_TEXT_PATH);
    struct name *name = text->failed ? NULL : calloc(1, sizeof(*name));
    if (!name || !(name->text = shared_text_get(&names->texts, text->data, text->length))) {
        free(name);
        return NULL;
    }

    uint32_t magic = record->flags & RUBY_MAGIC_MASK;
    name->key = record->key;
    name->stack_flags = flags;
    name->is_rescue = magic == RUBY_MAGIC_RESCUE;
    name->is_hidden = magic == RUBY_MAGIC_TOP && !record->has_pc; /* around an extension's Init function */

    struct frame frame = frame_of(record, name->text->bytes, has_path ? name->text->bytes + path_at : NULL);
    name->frame = (struct ruby_frame){
        .plain = flags & STACK_UNRESOLVED ? names->unknown.frame.plain : frame,
        .c_function = record->c_function,
        .type = magic == RUBY_MAGIC_CFUNC ? RUBY_FRAME_CFUNC : RUBY_FRAME_ISEQ,
        .has_finish = record->flags & RUBY_FLAG_FINISH,
        .has_pc = record->has_pc,
    };
    name->frame.jit = name->frame.plain;
    if (frame.kind != FRAME_LABELS && !(flags & STACK_UNRESOLVED)) {
        name->frame.jit.flags |= FRAME_JIT;
        name->frame.jit.memo.writer = 0;
    }
    return name;
}

static void move_to_line(struct frame *frame, int line)
{
    frame->memo.writer = 0;
    if (frame->kind == FRAME_RUBY && !(frame->flags & FRAME_PLACEHOLDER))
        frame->line = line;
}

/* The same name under another key, at the record's line. */
static struct name *copy_name(const struct name *from, uint64_t key, const struct frame_record *record)
{
    struct name *name = malloc(sizeof(*name));
    if (!name)
        return NULL;
    *name = *from;
    name->key = key;
    name->text = shared_text_hold(from->text);
    name->frame.has_pc = record->has_pc;
    move_to_line(&name->frame.plain, record->line);
    move_to_line(&name->frame.jit, record->line);
    return name;
}

/* Most records after a collection say what was known, and then the store need not look the frame up again. */
static bool says_the_same(const struct name *known, const struct name *name)
{
    return known->text == name->text && known->stack_flags == name->stack_flags &&
           known->frame.c_function == name->frame.c_function && known->frame.plain.line == name->frame.plain.line &&
           known->frame.plain.first_line == name->frame.plain.first_line;
}

static void displace(struct ruby_names *names, struct name *name)
{
    uint32_t place = names->displaced_count++ % DISPLACED_LIMIT;
    const struct name *oldest = map_get(&names->displaced, names->displaced_order[place]);
    if (oldest && oldest->displaced_at == place)
        free_name(names, map_remove(&names->displaced, oldest->key));
    names->displaced_order[place] = name->key;
    name->displaced_at = place;
    if (map_put(&names->displaced, name->key, name) < 0)
        free_name(names, name);
}

/* Takes `name`, which may be NULL. */
static int keep(struct ruby_names *names, struct name *name)
{
    if (!name)
        return -ENOMEM;
    struct name **slot = &names->slots[name->key & (names->sent.slots - 1)], *known = *slot;
    if (known && known->key != name->key) {
        displace(names, known);
        known = NULL;
    }
    known = known ?: map_remove(&names->displaced, name->key);
    bool keeps_known = known && says_the_same(known, name);
    *slot = keeps_known ? known : name;
    (*slot)->age = 0;
    if (keeps_known)
        discard(names, name);
    else
        free_name(names, known);
    return 0;
}

static struct name *find(struct ruby_names *names, uint64_t key)
{
    if (!(key & KEY_NAMED))
        return key == KEY_OTHER || key == KEY_RESUMED ? &names->other
               : key == KEY_IFUNC                     ? &names->ifunc
                                                      : &names->unknown;

    struct name *name = names->slots[key & (names->sent.slots - 1)];
    if (!name || name->key != key)
        name = map_get(&names->displaced, key);
    if (name)
        name->age = 0;
    if (!name || name->stack_flags)
        __atomic_store_n(NAME_WORD(names->sent, key), 0, __ATOMIC_RELAXED);
    return name ?: &names->unknown;
}

/* What was known under a key may be another frame's by now. */
static void forget(struct ruby_names *names, uint64_t key)
{
    struct name **slot = &names->slots[key & (names->sent.slots - 1)];
    free_name(names, map_remove(&names->displaced, key));
    if (*slot && (*slot)->key == key) {
        free_name(names, *slot);
        *slot = NULL;
    }
}

int ruby_names_define(struct ruby_names *names, const struct frame_record *record, size_t size,
                      const struct code_map *files)
{
    if (size < offsetof(struct frame_record, bytes) || size > sizeof(*record) || !(record->key & KEY_NAMED))
        return -EBADMSG;
    if (record->is_line_only) {
        const struct name *code = find(names, record->code_key);
        if (code->text)
            return keep(names, copy_name(code, record->key, record));
        forget(names, record->key);
        return 0;
    }

    struct name *name =
        make_name(names, &(struct definition){record, size - offsetof(struct frame_record, bytes), files});
    int result = name && (record->code_key & KEY_NAMED) ? keep(names, copy_name(name, record->code_key, record)) : 0;
    return keep(names, name) ?: result;
}

uint32_t ruby_names_resolve(struct ruby_names *names, const struct stack_record *record, struct ruby_stack *stack)
{
    size_t count = MIN(record->ruby_count, RUBY_MAX_FRAMES);
    *stack = (struct ruby_stack){
        .items = names->items,
        .count = count,
        .is_truncated = record->flags & SEEN_TRUNCATED,
        .is_at_any_point = record->source == SOURCE_TIMER || record->source == SOURCE_TICK,
    };
    if (record->flags & SEEN_UNREADABLE) {
        names->items[0] = (struct ruby_stack_item){&names->unknown.frame, false};
        stack->count = 1;
        return STACK_UNRESOLVED;
    }

    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&names->slots[record->words[i] & (names->sent.slots - 1)]);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(names->slots[record->words[i] & (names->sent.slots - 1)]);

    /* A rescue or ensure clause has a frame of its own, which stands in for the one that it is part of. */
    uint32_t flags = stack->is_truncated ? STACK_TRUNCATED : 0;
    flags |= record->flags & SEEN_OUT_OF_TIME ? STACK_OUT_OF_TIME : 0;
    bool is_stood_in_for = false;
    for (size_t i = 0; i < count; i++) {
        struct name *name = find(names, record->words[i]);
        names->items[count - 1 - i] = (struct ruby_stack_item){&name->frame, name->is_hidden || is_stood_in_for};
        is_stood_in_for = name->is_rescue;
        stack->resumers = stack->resumers ?: record->words[i] == KEY_RESUMED ? count - i : 0;
        flags |= name->stack_flags;
    }
    return flags;
}

/* One that has gone unused for a round is struck from BPF's table. A round later no stack can rely on it. */
static bool has_expired(struct ruby_names *names, struct name *name)
{
    if (++name->age == 2)
        __atomic_store_n(NAME_WORD(names->sent, name->key), 0, __ATOMIC_RELAXED);
    return name->age > 2;
}

void ruby_names_age(struct ruby_names *names, int64_t time)
{
    if (time < names->next_ageing)
        return;

    for (size_t i = 0; i < names->sent.slots; i++) {
        if (names->slots[i] && has_expired(names, names->slots[i])) {
            free_name(names, names->slots[i]);
            names->slots[i] = NULL;
        }
    }
    for (size_t place = 0; place < MIN(names->displaced_count, DISPLACED_LIMIT); place++) {
        struct name *name = map_get(&names->displaced, names->displaced_order[place]);
        if (name && name->displaced_at == place && has_expired(names, name))
            free_name(names, map_remove(&names->displaced, name->key));
    }
    /* Not from `time` alone, which may lag: what BPF sent before the striking must be taken before the next round. */
    names->next_ageing = MAX(clock_now(), time) + AGEING_PERIOD;
}
