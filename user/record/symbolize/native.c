#include "record/symbolize/native.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/containers/intern.h"
#include "base/containers/sorted.h"
#include "base/log.h"
#include "inspect/dwarf/source.h"
#include "inspect/elf/demangle.h"
#include "record/symbolize/interpreter.h"

/* Over months a leaf is seen at nearly every instruction, and a site takes about 200 bytes. */
#define SITE_LIMIT 32768
#define SOURCE_IDLE (20 * NS_PER_S)

struct names {
    const struct module *module;
    struct module_info info;
    struct elf_file *embedded;
    struct symbol_index symbols;
    struct source *source;
    struct interpreter interpreter;
    struct intern texts;
    struct map sites; /* by address in the file */
};

static void forget_sites(struct names *names)
{
    map_each(entry, &names->sites)
        free(entry->pointer);
    map_release(&names->sites);
}

static void free_names(void *pointer)
{
    struct names *names = pointer;

    forget_sites(names);
    intern_release(&names->texts);
    source_close(names->source);
    vec_release(&names->symbols);
    elf_file_close(names->embedded);
    free(names);
}

/* Releases `text`. NULL when out of memory. */
static const char *keep_text(struct names *names, struct strbuf *text)
{
    uint32_t id;
    bool is_kept = !text->failed && intern_string(&names->texts, strbuf_text(text), &id) >= 0;
    strbuf_release(text);
    return is_kept ? intern_value(&names->texts, id) : NULL;
}

static void warn_of_dwarf(const struct module *module, int error)
{
    const char *cause = error == -E2BIG     ? "it is too large"
                        : error == -EBADMSG ? "it is damaged, or compressed in a way that elfutils does not know"
                        : error == -ECHILD  ? "elfutils crashed on it, or ran out of time or memory"
                                            : strerror(-error);
    log_warn("%s: cannot read its DWARF, so frames will lack lines: %s", module->path, cause);
}

static int load_symbols(struct names *names, struct module *module)
{
    struct elf_file *debug = debug_files_main(&module->debug);
    names->embedded = debug ? NULL : debug_file_embedded(module->file);
    struct elf_file *files[] = {module->file, debug, names->embedded};

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        int result = files[i] ? symbol_index_add(&names->symbols, files[i]) : 0;
        if (result == -ENOMEM)
            return result;
        if (result < 0)
            log_warn("%s: its symbols are damaged or too many, so some of its frames will have no names", module->path);
    }

    bool is_trusted = debug_files_are_ours(&module->debug);
    int result = source_open(debug ? debug : module->file, module->debug.shared, is_trusted, &names->source);
    if (result < 0 && result != -ENOENT)
        warn_of_dwarf(module, result);
    return 0;
}

static int load_names(struct names *names, struct module *module, bool is_ruby)
{
    struct elf_code code = {.end = UINT32_MAX};
    struct strbuf path = {0};

    if (module->file)
        elf_file_code(module->file, &code);
    strbuf_add_utf8(&path, module->path, strlen(module->path));
    names->module = module;
    names->info = (struct module_info){
        .path = keep_text(names, &path),
        .build_id = module->file ? elf_file_build_id(module->file) : "",
        .start = code.start,
        .end = code.end,
        .file_offset = code.offset,
        .is_ruby = is_ruby,
    };
    if (!names->info.path)
        return -ENOMEM;
    if (!module->file)
        return 0;

    TRY(load_symbols(names, module));
    if (is_ruby)
        TRY(interpreter_find(module->file, &module->functions, &names->symbols, &names->interpreter));
    if (is_ruby && !names->interpreter.vm_exec)
        log_warn("cannot find rb_vm_exec in %s: only the native frames below the last Ruby frame are shown",
                 module->path);
    return 0;
}

static struct names *names_of(const struct code_map *map, struct module *module)
{
    if (module->names)
        return module->names;

    const struct code_range *ruby = code_map_ruby(map);
    struct names *names = calloc(1, sizeof(*names));
    if (names && load_names(names, module, ruby && ruby->module == module) < 0) {
        free_names(names);
        return NULL;
    }
    module->free_names = free_names;
    module->names = names;
    return names;
}

/* Where the function starts, by CFI or by symbol. Code that has neither counts from the end of what is before it. */
static uint64_t find_function(const struct names *names, uint64_t address, const struct function_symbol **symbol)
{
    const struct function *before = sorted_floor(&names->module->functions, address);
    const struct function_symbol *named = sorted_floor(&names->symbols, address);
    uint64_t start = names->info.start;

    if (before)
        start = address - before->start < before->size ? before->start : before->start + before->size;
    *symbol = symbol_index_find(&names->symbols, address);
    if (*symbol && (*symbol)->size == 0 && (*symbol)->start < start)
        *symbol = NULL;
    if (*symbol)
        return (*symbol)->start;
    return named ? MAX(start, named->start + named->size) : start;
}

static const char *name_function(struct names *names, const struct function_symbol *symbol, uint64_t start)
{
    struct strbuf name = {0};

    if (symbol)
        demangle(symbol->name, &name);
    else
        strbuf_printf(&name, "%s+0x%" PRIx64, basename(names->info.path), start);
    return keep_text(names, &name);
}

static enum native_role role_of(const struct names *names, uint64_t function, const char *name)
{
    const struct interpreter *interpreter = &names->interpreter;

    if (!names->info.is_ruby)
        return NATIVE_FOREIGN;
    if (function == interpreter->vm_exec)
        return NATIVE_VM_EXEC;
    if (function == interpreter->vm_exec_core)
        return NATIVE_VM_CORE;
    return interpreter_is_dispatch(interpreter, function, name) ? NATIVE_DISPATCH : NATIVE_INTERPRETER;
}

static struct native_site *make_site(struct names *names, uint64_t address)
{
    struct source_place places[SOURCE_DEPTH_LIMIT] = {0};
    int found = names->source ? source_find(names->source, address, places) : 0;
    if (found < 0)
        warn_of_dwarf(names->module, found);
    size_t count = MAX(found, 1);
    const struct function_symbol *symbol;
    uint64_t function = find_function(names, address, &symbol);
    const char *name = symbol || !places[0].name ? name_function(names, symbol, function) : places[0].name;
    if (unwind_table_kind(&names->module->table, address) == UNWIND_SIGNAL) {
        name = "[signal]";
        count = 1;
        places[0] = (struct source_place){0};
    }
    struct native_site *site = name ? malloc(sizeof(*site) + 2 * count * sizeof(struct frame)) : NULL;
    if (!site)
        return NULL;

    struct frame *frames = (struct frame *)(site + 1);
    bool may_compile =
        !symbol && function >= names->interpreter.compiler_start && function < names->interpreter.compiler_end;
    *site = (struct native_site){role_of(names, function, name), count, function, frames, frames + count, may_compile};
    places[0].name = name;
    for (size_t i = 0; i < count; i++) {
        site->shown[i] = (struct frame){
            .name = places[i].name ? places[i].name : "[inlined]",
            .path = places[i].path,
            .line = places[i].line,
            .first_line = places[i].first_line,
            .kind = FRAME_NATIVE,
            .flags = i > 0 ? FRAME_INLINED : 0,
            .module = &names->info,
            .address = address,
        };
        if (i == 0 && names->info.is_ruby && interpreter_is_compiler(name))
            site->shown[i].flags |= FRAME_COMPILER;
        site->hidden[i] = site->shown[i];
        site->hidden[i].flags |= FRAME_DISPATCH;
    }
    return site;
}

const struct native_site *native_site_of(const struct code_map *map, const struct code_range *range, uint64_t address)
{
    struct names *names = names_of(map, range->module);
    if (!names)
        return NULL;
    address -= range->bias;
    struct native_site *site = map_get(&names->sites, address);
    if (site)
        return site;

    site = make_site(names, address);
    if (site && map_put(&names->sites, address, site) < 0) {
        free(site);
        return NULL;
    }
    return site;
}

bool native_has_anchor(const struct code_map *map)
{
    const struct code_range *ruby = code_map_ruby(map);
    const struct names *names = ruby && ruby->module ? names_of(map, ruby->module) : NULL;
    return names && names->interpreter.vm_exec;
}

bool native_tidy(const struct code_map *map)
{
    size_t count;
    const struct code_range *ranges = code_map_ranges(map, &count);
    bool has_freed = false;

    for (size_t i = 0; i < count; i++) {
        struct names *names = ranges[i].module ? ranges[i].module->names : NULL;
        if (names && names->sites.count > SITE_LIMIT) {
            forget_sites(names);
            has_freed = true;
        }
    }
    return has_freed;
}

void native_rest(const struct code_map *map, int64_t now)
{
    size_t count;
    const struct code_range *ranges = code_map_ranges(map, &count);
    for (size_t i = 0; i < count; i++) {
        const struct names *names = ranges[i].module ? ranges[i].module->names : NULL;
        if (names && names->source)
            source_rest(names->source, now - SOURCE_IDLE);
    }
}
