/* Private to derive.c: x86-64 code as a list of instructions, with only what they do to the flow and to the frame. */
#pragma once

#include "base/containers/vec.h"

enum flow {
    FLOW_ON,
    FLOW_CALL,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_STOP,
};

enum effect {
    EFFECT_NONE,
    EFFECT_GROW, /* the frame, by `value` bytes */
    EFFECT_PUSH_FP,
    EFFECT_POP_FP,
    EFFECT_FP_FROM_SP,
    EFFECT_SP_FROM_FP, /* plus `value` */
    EFFECT_LEAVE,
    EFFECT_SET_SP,
    EFFECT_SET_FP,
    EFFECT_CLEAR_FP,
};

/* What tells a switch, or the return from a signal handler. */
enum hint {
    HINT_NONE,
    HINT_ADDRESS, /* it loads `target` into the register `reg` */
    HINT_ENTRY,   /* it reads an entry of a table at `reg` */
    HINT_SIGRETURN_NUMBER,
    HINT_SYSTEM_CALL,
};

struct step {
    uint64_t start;
    uint64_t target; /* 0 if it is not in the instruction */
    int32_t value;
    uint16_t reg;
    uint8_t flow, effect, hint;
    bool is_start, may_return; /* for the caller to find */
};

struct step_vec {
    VEC_OF(struct step);
};

/* Goes straight through the code. A byte that is no instruction gives a FLOW_STOP. Returns 0 or -ENOMEM. */
int steps_decode(struct step_vec *steps, const uint8_t *code, size_t size, uint64_t address);
