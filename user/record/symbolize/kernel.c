#include "record/symbolize/kernel.h"

#include "base/containers/intern.h"
#include "base/log.h"
#include "base/text/search.h"
#include "inspect/elf/demangle.h"

#define SITE_LIMIT 65536

struct site {
    struct frame frame;
    bool is_scheduler, is_interrupt;
};

struct kernel_names {
    struct kernel_lookup lookup;
    struct intern symbols;
    VEC(struct site *) sites; /* one for each of them */
    struct map by_address;
    struct site unknown, whole, cut;
    size_t deepest;
    bool has_warned;
};

struct kernel_names *kernel_names_new(struct kernel_lookup lookup, size_t deepest)
{
    struct kernel_names *names = calloc(1, sizeof(*names));
    if (!names)
        return NULL;
    names->lookup = lookup;
    names->deepest = deepest;
    names->cut.frame = (struct frame){.name = "[truncated]", .kind = FRAME_KERNEL, .flags = FRAME_PLACEHOLDER};
    names->unknown.frame = (struct frame){.name = "[unknown]", .kind = FRAME_KERNEL, .flags = FRAME_PLACEHOLDER};
    names->whole.frame = (struct frame){.name = "[kernel]", .kind = FRAME_KERNEL};
    return names;
}

static void forget(struct kernel_names *names)
{
    vec_each(site, &names->sites)
        free(*site);
    vec_release(&names->sites);
    intern_release(&names->symbols);
    map_release(&names->by_address);
}

void kernel_names_free(struct kernel_names *names)
{
    if (names)
        forget(names);
    free(names);
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

static struct site *make_site(const char *symbol)
{
    static const char *const schedulers[] = {"__schedule", "preempt_schedule", "__switch_to", "finish_task_switch",
                                             "context_switch"};
    static const char *const interrupts[] = {"asm_sysvec_", "asm_common_interrupt", "asm_spurious_interrupt",
                                             "fred_extint"};
    static const char *const exact_interrupts[] = {"el0t_64_irq", "el1h_64_irq"};
    struct strbuf name = {0};

    demangle(symbol, &name);
    struct site *site = name.failed ? NULL : malloc(sizeof(*site) + name.length + 1);
    if (site) {
        const char *text = memcpy(site + 1, strbuf_text(&name), name.length + 1);
        *site = (struct site){
            .frame = {.name = text, .kind = FRAME_KERNEL},
            .is_scheduler = !strcmp(text, "schedule") || starts_with_any(text, schedulers, ARRAY_SIZE(schedulers)),
            .is_interrupt = starts_with_any(text, interrupts, ARRAY_SIZE(interrupts)),
        };
        for (size_t i = 0; i < ARRAY_SIZE(exact_interrupts); i++)
            site->is_interrupt |= !strcmp(text, exact_interrupts[i]);
    }
    strbuf_release(&name);
    return site;
}

static struct site *site_of(struct kernel_names *names, uint64_t address)
{
    struct site *site = map_get(&names->by_address, address);
    if (site)
        return site;

    const char *name;
    uint32_t id;
    if (!names->lookup.find(names->lookup.context, address, &name) || starts_with(name, "0x"))
        return &names->unknown;
    if (vec_reserve(&names->sites, names->sites.count + 1) < 0)
        return NULL;
    int is_new = intern_bytes(&names->symbols, name, strcspn(name, " "), &id);
    if (is_new > 0)
        names->sites.items[names->sites.count++] = make_site(intern_value(&names->symbols, id));
    if (is_new < 0 || !(site = names->sites.items[id]))
        return NULL;
    return map_put(&names->by_address, address, site) == 0 ? site : NULL;
}

int kernel_add_frames(struct kernel_names *names, const uint64_t *addresses, size_t count, bool is_off_cpu,
                      struct frame_vec *out)
{
    if (count == 0)
        return 0;
    if (!names->lookup.find) {
        if (!names->has_warned)
            log_warn("kernel frames show as one [kernel]: /proc/kallsyms gives no addresses without CAP_SYSLOG and "
                     "kernel.kptr_restrict below 2");
        names->has_warned = true;
        return vec_push(out, &names->whole.frame);
    }
    if (names->by_address.count >= SITE_LIMIT)
        forget(names);

    bool is_cut = count >= names->deepest;
    TRY(vec_reserve(out, out->count + count + is_cut));
    if (is_cut)
        out->items[out->count++] = &names->cut.frame;
    for (size_t i = count; i-- > 0;) {
        /* All but an interrupted instruction are return addresses, which may lie past a function's end. */
        struct site *site = site_of(names, addresses[i] - (i > 0 || is_off_cpu));
        if (!site)
            return -ENOMEM;
        if (is_off_cpu && (site->is_scheduler || site->is_interrupt))
            break;
        out->items[out->count++] = &site->frame;
    }
    return is_cut;
}
