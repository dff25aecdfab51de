/*
 * Linked into the program with --wrap for each function here, it replays every record of a process $PF2_COPIES times as
 * it is queued, each time as another process's. Each copy has keys of its own for its frames, in a part of the table
 * of names that is its own, as on a host with that many times the CPUs.
 */
#include <err.h>
#include <string.h>

#include "record/account/account.h"
#include "record/session/queue.h"

#define IDS_OF_A_COPY (1U << 20)
#define MOST_COPIES (MOST_NAME_SLOTS / NAME_SLOTS)

typeof(queue_offer) __real_queue_offer, __wrap_queue_offer;
typeof(queue_put) __real_queue_put, __wrap_queue_put;
typeof(account_new) __real_account_new, __wrap_account_new;

union any_record {
    struct record_header header;
    struct frame_record frame;
    struct stack_record stack;
    struct lock_record lock;
    struct fork_record fork;
    struct process_message process;
    struct code_map_message code;
};

static uint32_t copies(void)
{
    static uint32_t count;
    count = count ?: strtoul(getenv("PF2_COPIES") ?: "", NULL, 10);
    if (count < 1 || count > MOST_COPIES)
        errx(1, "PF2_COPIES must be from 1 to %d", MOST_COPIES);
    return count;
}

static void move_key(__u64 *key, uint64_t copy)
{
    if (*key & KEY_NAMED)
        *key = (*key & ~(uint64_t)(MOST_NAME_SLOTS - NAME_SLOTS)) | copy * NAME_SLOTS;
}

static const struct record_header *copy_of(const struct record_header *record, size_t size, uint32_t copy)
{
    static __thread union any_record made;
    memcpy(&made, record, size);
    made.header.process += copy * IDS_OF_A_COPY;
    for (size_t i = 0; record->kind == RECORD_STACK && i < made.stack.ruby_count; i++)
        move_key(&made.stack.words[i], copy);
    if (record->kind == RECORD_FRAME) {
        move_key(&made.frame.key, copy);
        move_key(&made.frame.code_key, copy);
    }
    if (record->kind == RECORD_FORK)
        made.fork.parent += copy * IDS_OF_A_COPY;
    if (record->kind == MESSAGE_CODE_MAP && copy)
        code_map_ref(made.code.map);
    if (record->kind == MESSAGE_PROCESS && copy) {
        made.process.description = (struct description){0};
        description_copy(&made.process.description, &((const struct process_message *)record)->description);
    }
    return &made.header;
}

/* The original comes last, since the recorder frees what it owns. */
bool __wrap_queue_offer(struct queue *queue, const struct record_header *record, size_t size)
{
    bool fits = true;
    for (uint32_t copy = record->process ? copies() : 1; copy-- > 0;)
        fits &= __real_queue_offer(queue, copy_of(record, size, copy), size);
    return fits;
}

void __wrap_queue_put(struct queue *queue, const struct record_header *record, size_t size)
{
    for (uint32_t copy = record->process ? copies() : 1; copy-- > 0;)
        __real_queue_put(queue, copy_of(record, size, copy), size);
}

/* The account cannot strike a name from BPF's table here, so a run must end before names age: within a minute. */
struct account *__wrap_account_new(const struct recording_event *recording, const struct account_links *links,
                                   struct store_writer *writer)
{
    static uint64_t unused[MOST_NAME_SLOTS];
    struct account_links larger = *links;
    larger.sent_names = (struct name_table){unused, NAME_SLOTS};
    while (larger.sent_names.slots < copies() * NAME_SLOTS)
        larger.sent_names.slots *= 2;
    return __real_account_new(recording, &larger, writer);
}
