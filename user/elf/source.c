#include "elf/source.h"

#include "base/clock.h"
#include "base/sorted.h"
#include "elf/dwarf_file.h"
#include "elf/source_unit.h"

enum {
    UNIT_LIMIT = 1 << 16,
    SPAN_LIMIT = 1 << 20,
    KEPT_LIMIT = 32 << 20, /* bytes of tables, past which no further unit is read */
};

struct unit {
    Dwarf_Off offset;
    bool is_read;
    struct source_unit tables;
};

/* A stretch of one unit's code. */
struct span {
    uint64_t start, end;
    size_t unit;
};

struct source {
    const struct elf_file *file, *shared_file;
    struct dwarf_file main, shared;
    VEC(struct unit) units;
    VEC(struct span) spans; /* by address */
    struct intern texts;
    size_t kept;
    int64_t last_read;
};

static int begin(struct source *source)
{
    if (!source->main.elf) {
        int result = dwarf_file_open(&source->main, source->file);
        if (result < 0) {
            dwarf_file_close(&source->main);
            return result;
        }
        if (source->shared_file && dwarf_file_open(&source->shared, source->shared_file) < 0)
            dwarf_file_close(&source->shared);
    }
    if (!dwarf_file_begin(&source->main))
        return -EBADMSG;
    if (dwarf_file_begin(&source->shared))
        dwarf_setalt(source->main.dwarf, source->shared.dwarf);
    return 0;
}

static void end(struct source *source)
{
    source->last_read = clock_now();
    dwarf_file_end(&source->main);
    dwarf_file_end(&source->shared);
}

/* It asks the units themselves, since clang writes no .debug_aranges. */
static int find_units(struct source *source)
{
    Dwarf *dwarf = source->main.dwarf;
    Dwarf_Off next;
    size_t header_size;
    size_t work = 0;

    for (Dwarf_Off offset = 0;
         source->units.count < UNIT_LIMIT && dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        struct span span = {.unit = source->units.count};
        Dwarf_Addr base;
        Dwarf_Die die;
        TRY(vec_push(&source->units, (struct unit){.offset = offset + header_size}));
        if (!dwarf_offdie(dwarf, offset + header_size, &die))
            break;
        for (ptrdiff_t at = 0; work++ < SPAN_LIMIT && (at = dwarf_ranges(&die, at, &base, &span.start, &span.end)) > 0;)
            if (span.start != 0 && span.start < span.end)
                TRY(vec_push(&source->spans, span));
    }
    vec_sort(&source->spans, sorted_compare);
    return source->spans.count ? 0 : -ENOENT;
}

int source_open(const struct elf_file *file, const struct elf_file *shared, struct source **out)
{
    struct source *source = calloc(1, sizeof(*source));
    if (!source)
        return -ENOMEM;
    source->file = file;
    source->shared_file = shared;

    int result = begin(source);
    if (result == 0)
        result = find_units(source);
    end(source);
    if (result < 0) {
        source_close(source);
        return result;
    }
    *out = source;
    return 0;
}

void source_rest(struct source *source, int64_t time)
{
    if (source->last_read > time)
        return;
    dwarf_file_close(&source->main);
    dwarf_file_close(&source->shared);
}

void source_close(struct source *source)
{
    if (!source)
        return;
    source_rest(source, INT64_MAX);
    vec_each(unit, &source->units)
        source_unit_release(&unit->tables);
    vec_release(&source->units);
    vec_release(&source->spans);
    intern_release(&source->texts);
    free(source);
}

static const struct source_unit *unit_at(struct source *source, uint64_t address)
{
    const struct span *span = sorted_floor(&source->spans, address);
    if (!span || address >= span->end)
        return NULL;

    struct unit *unit = &source->units.items[span->unit];
    struct source_unit *tables = &unit->tables;
    if (!unit->is_read && source->kept < KEPT_LIMIT && begin(source) == 0) {
        Dwarf_Die die;
        if (dwarf_offdie(source->main.dwarf, unit->offset, &die) && source_unit_read(&die, &source->texts, tables) < 0)
            source_unit_release(tables);
        source->kept +=
            tables->lines.count * sizeof(struct source_line) + tables->scopes.count * sizeof(struct source_scope);
        end(source);
    }
    unit->is_read = true;
    return tables;
}

static const char *text_at(const struct source *source, uint32_t id)
{
    return id == SOURCE_NO_TEXT ? NULL : intern_value(&source->texts, id);
}

/* Fills in the scope of each depth, and one more. Going back from the address, the function itself comes last. */
static void find_scopes(const struct source_unit *unit, uint64_t address, const struct source_scope **scopes)
{
    const struct source_scope *last = sorted_floor(&unit->scopes, address);

    for (size_t i = last ? last - unit->scopes.items + 1 : 0; i-- > 0;) {
        const struct source_scope *scope = &unit->scopes.items[i];
        if (address - scope->start < scope->size && scope->depth <= SOURCE_DEPTH_LIMIT && !scopes[scope->depth])
            scopes[scope->depth] = scope;
        if (scope->depth == 0)
            return;
    }
}

size_t source_find(struct source *source, uint64_t address, struct source_place places[SOURCE_DEPTH_LIMIT])
{
    const struct source_unit *unit = unit_at(source, address);
    const struct source_scope *scopes[SOURCE_DEPTH_LIMIT + 1] = {0};
    if (!unit)
        return 0;
    const struct source_line *line = sorted_floor(&unit->lines, address);
    find_scopes(unit, address, scopes);

    /* Assembly has lines and no functions. */
    for (size_t depth = 0;; depth++) {
        const struct source_scope *scope = scopes[depth];
        const struct source_scope *call = scope ? scopes[depth + 1] : NULL;
        struct source_place *place = &places[depth];
        *place = (struct source_place){0};
        if (scope) {
            place->name = text_at(source, scope->name);
            place->first_line = scope->first_line;
        }
        if (call || line) {
            place->path = text_at(source, call ? call->call_path : line->path);
            place->line = call ? call->call_line : line->line;
        }
        if (!call || depth + 1 == SOURCE_DEPTH_LIMIT)
            return depth + 1;
    }
}
