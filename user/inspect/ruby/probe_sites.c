#include "inspect/ruby/probe_sites.h"

#include <string.h>

#include "inspect/elf/usdt.h"

#define MAX_FUNCTION_SIZE 65536
#define MAX_SITES 8

static int add_site(const struct elf_file *file, enum site_kind kind, uint64_t address, struct probe_sites *sites)
{
    uint64_t offset;
    return elf_file_offset(file, address, &offset) ? vec_push(sites, (struct probe_site){kind, offset, 0}) : -ENOENT;
}

/* A probe on a part that the compiler has split off would miss calls. */
static bool find_function(struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
    return elf_file_symbol(file, name, symbol) && symbol->type == STT_FUNC && !strstr(symbol->name, ".part");
}

static int add_entry(struct elf_file *file, enum site_kind kind, const char *name, struct probe_sites *sites)
{
    struct elf_symbol symbol;
    return find_function(file, name, &symbol) ? add_site(file, kind, symbol.address, sites) : -ENOENT;
}

/*
 * A breakpoint in the middle of an instruction would break the process, and x86 code cannot be read from just anywhere.
 * So take only the epilogue that restores every saved register, which no run of other instructions spells.
 */
static bool is_return(const struct ruby_build *build, const uint8_t *code, size_t at)
{
    static const char epilogues[][12] = {"\x5b\x5d\x41\x5c\x41\x5d\x41\x5e\x41\x5f\xc3",
                                         "\x5b\x41\x5c\x41\x5d\x41\x5e\x41\x5f\x5d\xc3"};
    if (build->is_arm64)
        return at % 4 == 0 && memcmp(code + at, "\xc0\x03\x5f\xd6", 4) == 0;
    return at >= 10 && (memcmp(code + at - 10, epilogues[0], 11) == 0 || memcmp(code + at - 10, epilogues[1], 11) == 0);
}

/* A return probe would put its own address on the stack, where no unwinder gets past it. So probe the instructions. */
static int add_returns(struct elf_file *file, const struct ruby_build *build, enum site_kind kind, const char *name,
                       struct probe_sites *sites)
{
    struct elf_symbol symbol;
    if (!find_function(file, name, &symbol) || symbol.size > MAX_FUNCTION_SIZE)
        return 0;
    uint8_t *code = calloc(symbol.size + 4, 1);
    if (!code)
        return -ENOMEM;

    int result = 0;
    size_t size = elf_file_read(file, symbol.address, code, symbol.size) == 0 ? symbol.size : 0,
           limit = sites->count + MAX_SITES;
    for (size_t at = 0; result == 0 && at < size && sites->count < limit; at++) {
        if (is_return(build, code, at))
            result = add_site(file, kind, symbol.address + at, sites);
    }
    free(code);
    return result;
}

static int add_usdt(struct elf_file *file, enum site_kind kind, const char *name, struct probe_sites *sites)
{
    struct usdt_site_vec found = {0};
    int result = usdt_find(file, "ruby", name, &found);
    if (result == 0 && (found.count == 0 || found.count > MAX_SITES))
        result = -ENOENT;
    for (size_t i = 0; result == 0 && i < found.count; i++)
        result = vec_push(sites, (struct probe_site){kind, found.items[i].offset, found.items[i].semaphore_offset});
    vec_release(&found);
    return result;
}

int ruby_probe_sites(struct elf_file *file, const struct ruby_build *build, struct probe_sites *sites)
{
    *sites = (struct probe_sites){0};
    int result = add_entry(file, SITE_GVL_READY, "thread_sched_to_ready_common", sites)
                     ?: add_entry(file, SITE_GVL_SWITCH, "thread_sched_setup_running_threads", sites);
    if (result < 0) {
        bool is_old = build->version.major * 100 + build->version.minor < 303;
        sites->no_gvl = is_old ? "they need Ruby 3.3 or later" : "this build lacks the symbols of Ruby's scheduler";
        sites->count = 0;
    }

    size_t gvl_count = sites->count;
    if (result != -ENOMEM)
        result = add_entry(file, SITE_GC_BEGIN, "gc_start", sites)
                     ?: add_returns(file, build, SITE_GC_END, "gc_start", sites);
    if (result == -ENOENT) {
        sites->count = gvl_count;
        result = add_usdt(file, SITE_GC_BEGIN, "gc__mark__begin", sites)
                     ?: add_usdt(file, SITE_GC_END, "gc__mark__end", sites);
    }
    if (result < 0) {
        sites->no_gc = "this build has neither the collector's symbols nor USDT probes";
        sites->count = gvl_count;
    }

    /* Extensions may call it, so a stripped build has it too. */
    if (result != -ENOMEM && (result = add_entry(file, SITE_CONSTANT_LOOKUP, "rb_check_id_cstr", sites)) < 0)
        sites->no_jobs = "this build lacks rb_check_id_cstr";
    return result == -ENOMEM ? result : 0;
}
