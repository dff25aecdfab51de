#include <criterion/criterion.h>
#include <stdio.h>

#include "abi/ruby.h"
#include "base/clock.h"
#include "record/symbolize/ruby_names.h"
#include "store/event/event.h"

static uint64_t sent[NAME_SLOTS];
static struct stack_record stack_record;

static void define(struct ruby_names *names, uint64_t key)
{
    struct frame_record record = {.key = key, .flags = RUBY_MAGIC_METHOD};
    int length = snprintf(record.bytes, sizeof(record.bytes), "%x", (unsigned)key);
    record.texts[FRAME_TEXT_LABEL] = (struct text){.length = length, .state = TEXT_COPIED};
    cr_assert_eq(ruby_names_define(names, &record, sizeof(record), NULL), 0);
}

Test(ruby_names, frames_that_share_a_slot_keep_their_names_however_often_they_displace_each_other)
{
    struct ruby_names *names = ruby_names_new((struct name_table){sent, NAME_SLOTS});
    struct ruby_stack stack;
    stack_record.ruby_count = 5;
    for (uint64_t i = 0; i < 5; i++)
        stack_record.words[i] = KEY_NAMED | (i * NAME_SLOTS + i / 3);

    for (int sample = 0; sample < 3000; sample++) {
        for (int i = 0; i < 5; i++)
            define(names, stack_record.words[i]);
        cr_assert_eq(ruby_names_resolve(names, &stack_record, &stack), 0, "sample %d", sample);
    }
    cr_assert_str_eq(stack.items[0].frame->plain.name, "20001");
    ruby_names_free(names);
}

Test(ruby_names, key_that_was_never_defined_is_unknown_and_is_asked_for_again)
{
    struct ruby_names *names = ruby_names_new((struct name_table){sent, NAME_SLOTS});
    struct ruby_stack stack;
    stack_record.ruby_count = 1;
    stack_record.words[0] = KEY_NAMED | 7;
    sent[7] = 1234;

    cr_assert_eq(ruby_names_resolve(names, &stack_record, &stack), STACK_UNRESOLVED);
    cr_assert_str_eq(stack.items[0].frame->plain.name, "[unknown]");
    cr_assert_eq(sent[7], 0);
    ruby_names_free(names);
}

static uint32_t resolve(struct ruby_names *names, uint64_t key)
{
    struct ruby_stack stack;
    stack_record.ruby_count = 1;
    stack_record.words[0] = key;
    return ruby_names_resolve(names, &stack_record, &stack);
}

Test(ruby_names, unused_name_is_struck_a_round_before_it_is_forgotten)
{
    struct ruby_names *names = ruby_names_new((struct name_table){sent, NAME_SLOTS});
    const uint64_t used = KEY_NAMED | 1, late = KEY_NAMED | 2, unused = KEY_NAMED | 3, displaced = unused + NAME_SLOTS;
    define(names, displaced);
    for (uint64_t key = used; key <= unused; key++) {
        define(names, key);
        sent[key % NAME_SLOTS] = key;
    }

    int64_t time = clock_now();
    for (int round = 0; round < 2; round++) {
        cr_assert_eq(resolve(names, used), 0);
        ruby_names_age(names, time += 60 * NS_PER_S);
    }
    cr_assert(sent[1] == used && sent[2] == 0 && sent[3] == 0);
    ruby_names_age(names, clock_now());
    cr_assert_eq(resolve(names, late), 0, "a stack that was under way when its name was struck");

    ruby_names_age(names, time + 60 * NS_PER_S);
    cr_assert(resolve(names, used) == 0 && resolve(names, late) == 0);
    cr_assert(resolve(names, unused) == STACK_UNRESOLVED && resolve(names, displaced) == STACK_UNRESOLVED);
    ruby_names_free(names);
}
