#include "inspect/dwarf/steps.h"

#include <Zydis/Zydis.h>

#define SIGRETURN 15
#define LARGEST_CHANGE (1 << 20)

typedef const ZydisDecodedOperand operand;

static bool is_register(operand *given, ZydisRegister wanted)
{
    return given->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, given->reg.value) == wanted;
}

static bool is_offset_from(operand *given, ZydisRegister base)
{
    return given->type == ZYDIS_OPERAND_TYPE_MEMORY && given->mem.base == base &&
           given->mem.index == ZYDIS_REGISTER_NONE;
}

static bool writes(const ZydisDecodedInstruction *instruction, operand *operands, ZydisRegister wanted)
{
    for (int i = 0; i < instruction->operand_count; i++) {
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && is_register(&operands[i], wanted))
            return true;
    }
    return false;
}

static enum effect by_amount(struct step *step, enum effect effect, int64_t amount)
{
    step->value = (int32_t)amount;
    return amount > -LARGEST_CHANGE && amount < LARGEST_CHANGE ? effect : EFFECT_SET_SP;
}

static enum effect effect_on_sp(ZydisMnemonic mnemonic, operand *source, struct step *step)
{
    if ((mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD) &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return by_amount(step, EFFECT_GROW,
                         mnemonic == ZYDIS_MNEMONIC_SUB ? source->imm.value.s : -source->imm.value.s);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RSP))
        return by_amount(step, EFFECT_GROW, -source->mem.disp.value);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RBP))
        return by_amount(step, EFFECT_SP_FROM_FP, source->mem.disp.value);
    return mnemonic == ZYDIS_MNEMONIC_MOV && is_register(source, ZYDIS_REGISTER_RBP) ? EFFECT_SP_FROM_FP
                                                                                     : EFFECT_SET_SP;
}

static enum effect effect_of(const ZydisDecodedInstruction *instruction, operand *operands, struct step *step)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    bool is_on_fp = is_register(operands, ZYDIS_REGISTER_RBP),
         is_push = instruction->meta.category == ZYDIS_CATEGORY_PUSH;

    if ((is_push || instruction->meta.category == ZYDIS_CATEGORY_POP) && instruction->operand_width == 64 &&
        (is_push || !is_register(operands, ZYDIS_REGISTER_RSP)))
        return by_amount(step, !is_on_fp ? EFFECT_GROW : is_push ? EFFECT_PUSH_FP : EFFECT_POP_FP, is_push ? 8 : -8);
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return EFFECT_LEAVE;
    if (writes(instruction, operands, ZYDIS_REGISTER_RSP))
        return effect_on_sp(mnemonic, &operands[1], step);
    if (!writes(instruction, operands, ZYDIS_REGISTER_RBP))
        return EFFECT_NONE;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].reg.value == ZYDIS_REGISTER_RSP)
        return EFFECT_FP_FROM_SP;
    return mnemonic == ZYDIS_MNEMONIC_XOR && is_register(&operands[1], ZYDIS_REGISTER_RBP) ? EFFECT_CLEAR_FP
                                                                                           : EFFECT_SET_FP;
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return instruction->mnemonic == ZYDIS_MNEMONIC_HLT || instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
                       instruction->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? FLOW_STOP
                   : FLOW_ON;
    }
}

static void find_hint(const ZydisDecodedInstruction *instruction, operand *operands, struct step *step)
{
    operand *source = &operands[1];
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RIP)) {
        step->hint = HINT_ADDRESS;
        step->reg = operands->reg.value;
        step->target = step->start + instruction->length + source->mem.disp.value;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_MOVSXD && source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               source->mem.scale == 4) {
        step->hint = HINT_ENTRY;
        step->reg = source->mem.base;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && is_register(operands, ZYDIS_REGISTER_RAX) &&
               source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u == SIGRETURN) {
        step->hint = HINT_SIGRETURN_NUMBER;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
        step->hint = HINT_SYSTEM_CALL;
    }
}

int steps_decode(struct step_vec *steps, const uint8_t *code, size_t size, uint64_t address)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);

    for (size_t at = 0; at < size;) {
        ZydisDecodedInstruction instruction;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        struct step step = {address + at, .flow = FLOW_STOP};
        bool is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code + at, size - at, &instruction, operands));

        step.flow = is_valid ? flow_of(&instruction) : FLOW_STOP;
        if (step.flow == FLOW_ON) {
            step.effect = effect_of(&instruction, operands, &step);
            find_hint(&instruction, operands, &step);
        } else if (step.flow <= FLOW_JUMP && operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            step.target = step.start + instruction.length + operands->imm.value.u;
        }
        TRY(vec_push(steps, step));
        at += is_valid ? instruction.length : 1;
    }
    return 0;
}
