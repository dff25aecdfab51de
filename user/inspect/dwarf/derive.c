#include "inspect/dwarf/derive.h"

#include <string.h>

#include "base/containers/map.h"
#include "base/containers/sorted.h"
#include "inspect/dwarf/steps.h"

#define MOST_CODE (2 << 20) /* musl has a fifth of that */
#define MOST_ROUNDS 32
#define MOST_WORK 4000000 /* in instructions and entries that the search for switches looks at */
#define SWITCH_STEPS 8    /* from the read of an entry to the jump */

/* Before an instruction. Distances are bytes below the CFA, and 0 where they are not known. */
struct state {
    enum {
        STATE_UNSEEN,
        STATE_KNOWN,
        STATE_ROOT,
        STATE_LOST,
    } kind;
    int32_t sp, fp;
    uint16_t saved_fp; /* a row's frame_slot */
};

struct tracer {
    struct elf_file *file;
    struct step_vec steps;
    struct map addresses; /* that some instruction loads. Each ends the table before it */
    struct state *states;
    VEC(uint32_t) pending;
    size_t work;
};

bool derive_suits(struct elf_file *file)
{
    struct elf_symbol symbol;
    return elf_file_header(file)->e_machine == EM_X86_64 && elf_file_dynamic_symbol(file, "__dls3", &symbol);
}

static struct step *step_at(const struct tracer *tracer, uint64_t address)
{
    struct step *step = (struct step *)sorted_floor(&tracer->steps, address);
    return step && step->start == address ? step : NULL;
}

static void mark_start(const struct tracer *tracer, uint64_t address)
{
    struct step *step = step_at(tracer, address);
    if (step)
        step->is_start = true;
}

static int find_starts(struct tracer *tracer)
{
    struct elf_symbol_table table = {0};
    struct elf_section relocations;
    struct elf_symbol symbol;
    Elf64_Rela relocation;

    mark_start(tracer, elf_file_header(tracer->file)->e_entry);
    for (size_t i = 0, count = elf_file_symbol_table(tracer->file, SHT_DYNSYM, &table) == 0 ? table.count : 0;
         i < count; i++) {
        if (elf_symbol_at(&table, i, &symbol) && symbol.type == STT_FUNC)
            mark_start(tracer, symbol.address);
    }
    for (size_t at = 0,
                size = elf_file_section(tracer->file, ".rela.dyn", &relocations) ? relocations.header.sh_size : 0;
         at + sizeof(relocation) <= size; at += sizeof(relocation)) {
        memcpy(&relocation, (const char *)relocations.data + at, sizeof(relocation));
        if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE)
            mark_start(tracer, relocation.r_addend);
    }
    vec_each(step, &tracer->steps) {
        if (step->flow == FLOW_CALL || step->hint == HINT_ADDRESS)
            mark_start(tracer, step->target);
        if (step->hint == HINT_ADDRESS && !map_insert(&tracer->addresses, step->target))
            return -ENOMEM;
    }
    return 0;
}

static bool leads_to_return(const struct tracer *tracer, const struct step *step)
{
    const struct step *target = step->flow == FLOW_ON ? NULL : step_at(tracer, step->target);
    bool does_target = !target || target->may_return, does_next = step < vec_last(&tracer->steps) && step[1].may_return;

    switch (step->flow) {
    case FLOW_ON:
        return does_next;
    case FLOW_CALL:
        return does_target && does_next;
    case FLOW_BRANCH:
        return does_target || does_next;
    case FLOW_JUMP:
        return does_target;
    default:
        return step->flow == FLOW_RETURN;
    }
}

/* What follows the call of a function that never returns is not reached that way. */
static void find_returns(const struct tracer *tracer)
{
    bool has_changed = true;
    for (int round = 0; has_changed && round < MOST_ROUNDS; round++) {
        has_changed = false;
        for (size_t i = tracer->steps.count; i-- > 0;) {
            struct step *step = &tracer->steps.items[i];
            if (!step->may_return && leads_to_return(tracer, step))
                has_changed = step->may_return = true;
        }
    }
}

static struct state pop_fp(struct state state)
{
    state.saved_fp = state.sp && state.sp == state.saved_fp * 8 ? UNWIND_SLOT_LIVE : state.saved_fp ?: UNWIND_SLOT_LOST;
    state.sp -= state.sp ? 8 : 0;
    state.fp = 0;
    return state;
}

static struct state apply(struct state state, const struct step *step)
{
    if (state.kind != STATE_KNOWN)
        return state;
    switch (step->effect) {
    case EFFECT_PUSH_FP:
    case EFFECT_GROW:
        state.sp += state.sp ? step->value : 0;
        if (step->effect == EFFECT_PUSH_FP && state.saved_fp == UNWIND_SLOT_LIVE && state.sp % 8 == 0 &&
            state.sp / 8 < UNWIND_SLOT_AT_FP)
            state.saved_fp = state.sp / 8;
        break;
    case EFFECT_SP_FROM_FP:
    case EFFECT_LEAVE:
        state.sp = state.fp ? state.fp - step->value : 0;
        state = step->effect == EFFECT_LEAVE ? pop_fp(state) : state;
        break;
    case EFFECT_POP_FP:
        state = pop_fp(state);
        break;
    case EFFECT_SET_SP:
        state.sp = 0;
        break;
    case EFFECT_NONE:
        break;
    default:
        if (step->effect == EFFECT_CLEAR_FP && state.saved_fp == UNWIND_SLOT_LIVE)
            return (struct state){.kind = STATE_ROOT}; /* only the first code of a thread may do that */
        state.fp = step->effect == EFFECT_FP_FROM_SP ? state.sp : 0;
        state.saved_fp = state.saved_fp ?: UNWIND_SLOT_LOST;
    }
    bool is_sound = state.sp >= 0 && state.sp < UNWIND_OFFSET_LIMIT * 8 && (state.sp || state.fp);
    return is_sound ? state : (struct state){.kind = STATE_LOST};
}

static struct state join(struct state known, struct state other)
{
    if (known.kind == STATE_UNSEEN)
        return other;
    struct state both = {known.kind, known.sp == other.sp ? known.sp : 0, known.fp == other.fp ? known.fp : 0,
                         known.saved_fp == other.saved_fp ? known.saved_fp : UNWIND_SLOT_LOST};
    return known.kind == other.kind && (both.kind != STATE_KNOWN || both.sp || both.fp)
               ? both
               : (struct state){.kind = STATE_LOST};
}

/* A state only ever loses facts, so an instruction is looked at a few times at most. */
static int reach(struct tracer *tracer, const struct step *step, struct state state)
{
    if (!step || step->is_start)
        return 0;
    uint32_t index = step - tracer->steps.items;
    struct state known = tracer->states[index], both = tracer->states[index] = join(known, state);
    bool is_same =
        both.kind == known.kind && both.sp == known.sp && both.fp == known.fp && both.saved_fp == known.saved_fp;
    return is_same ? 0 : vec_push(&tracer->pending, index);
}

/* A table holds offsets from itself, which lead into the function. */
static int reach_cases(struct tracer *tracer, uint64_t table, uint64_t start, uint64_t end, struct state state)
{
    int32_t offset;
    for (uint64_t at = table; tracer->work++ < MOST_WORK && (at == table || !map_find(&tracer->addresses, at));
         at += sizeof(offset)) {
        if (elf_file_read(tracer->file, at, &offset, sizeof(offset)) < 0 || !step_at(tracer, table + offset))
            break;
        if (table + offset > start && table + offset <= end)
            TRY(reach(tracer, step_at(tracer, table + offset), state));
    }
    return 0;
}

static int follow_switch(struct tracer *tracer, const struct step *jump, struct state state)
{
    const struct step *first = jump, *last = jump, *entry = NULL;
    for (; first > tracer->steps.items && !first->is_start && tracer->work++ < MOST_WORK; first--)
        entry = entry ?: jump - first <= SWITCH_STEPS && first->hint == HINT_ENTRY ? first : NULL;
    while (entry && last < vec_last(&tracer->steps) && !last[1].is_start && tracer->work++ < MOST_WORK)
        last++;
    for (const struct step *step = first; entry && step <= last; step++) {
        if (step->hint == HINT_ADDRESS && step->reg == entry->reg)
            TRY(reach_cases(tracer, step->target, first->start, last->start, state));
    }
    return 0;
}

static int follow(struct tracer *tracer, uint32_t index)
{
    const struct step *step = &tracer->steps.items[index], *next = index + 1 < tracer->steps.count ? step + 1 : NULL;
    const struct step *target = step->flow == FLOW_ON ? NULL : step_at(tracer, step->target);
    struct state state = apply(tracer->states[index], step);

    if (step->flow == FLOW_JUMP && !step->target)
        return follow_switch(tracer, step, state);
    if (step->flow == FLOW_JUMP || step->flow == FLOW_BRANCH)
        TRY(reach(tracer, target, state));
    bool goes_on = step->flow == FLOW_CALL ? !target || target->may_return : step->flow <= FLOW_BRANCH;
    return goes_on ? reach(tracer, next, state) : 0;
}

static int trace(struct tracer *tracer)
{
    if (!(tracer->states = calloc(tracer->steps.count + 1, sizeof(*tracer->states))))
        return -ENOMEM;
    TRY(find_starts(tracer));
    find_returns(tracer);
    for (uint32_t i = 0; i < tracer->steps.count; i++) {
        if (!tracer->steps.items[i].is_start)
            continue;
        tracer->states[i] = (struct state){STATE_KNOWN, .sp = 8};
        TRY(vec_push(&tracer->pending, i));
        while (tracer->pending.count)
            TRY(follow(tracer, tracer->pending.items[--tracer->pending.count]));
    }
    return 0;
}

static union unwind_row row_of(struct state state)
{
    int32_t offset = state.sp ?: state.fp;
    if (state.kind != STATE_KNOWN || offset % 8)
        return (union unwind_row){.kind = state.kind == STATE_ROOT ? UNWIND_ROOT : UNWIND_UNSUPPORTED};
    return (union unwind_row){.kind = UNWIND_OFFSET,
                              .base = state.sp ? UNWIND_BASE_SP : UNWIND_BASE_FP,
                              .offset = offset / 8,
                              .return_slot = 1,
                              .frame_slot = state.saved_fp};
}

static bool is_sigreturn(const struct tracer *tracer, size_t index)
{
    const struct step *step = &tracer->steps.items[index];
    return index + 1 < tracer->steps.count && step->is_start && step->hint == HINT_SIGRETURN_NUMBER &&
           step[1].hint == HINT_SYSTEM_CALL;
}

/* The walker looks up the byte before a return address, so a signal's row begins there. */
static int list_rows(const struct tracer *tracer, struct derived_vec *rows)
{
    for (size_t i = 0; i < tracer->steps.count; i++) {
        const struct step *step = &tracer->steps.items[i];
        struct derived_row row = {step->start, row_of(tracer->states[i]), step->is_start};

        if (is_sigreturn(tracer, i) || (i && is_sigreturn(tracer, i - 1)))
            row = (struct derived_row){step->start - (i && step->is_start), {.kind = UNWIND_SIGNAL}, step->is_start};
        rows->count -= rows->count && vec_last(rows)->start == row.start;
        if (!rows->count || row.begins_function || row.row.bits != vec_last(rows)->row.bits)
            TRY(vec_push(rows, row));
    }
    return 0;
}

int derive_rows(struct elf_file *file, struct derived_vec *rows)
{
    struct tracer tracer = {.file = file};
    struct elf_section text;
    Elf64_Shdr header;

    if (!elf_file_section_header(file, ".text", &header) || header.sh_size > MOST_CODE ||
        header.sh_addr > UINT64_MAX - MOST_CODE || !elf_file_section(file, ".text", &text))
        return 0;
    int error = steps_decode(&tracer.steps, text.data, header.sh_size, header.sh_addr) ?: trace(&tracer) ?: list_rows(&tracer, rows);
    vec_release(&tracer.steps);
    map_release(&tracer.addresses);
    free(tracer.states);
    vec_release(&tracer.pending);
    return error
               ?: vec_push(rows,
                           (struct derived_row){header.sh_addr + header.sh_size, {.kind = UNWIND_UNSUPPORTED}, true});
}
