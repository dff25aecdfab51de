/* Private to store/: numbers a writer's strings, modules, frames, stacks and resources, and writes each when it is new.
 */
#pragma once

#include "base/containers/intern.h"
#include "store/sqlite/database.h"

/* An id in the recording is a number in memory plus a base, which rises whenever the table is forgotten. */
struct numbering {
    struct intern known;
    uint32_t base;
};

struct stack_table {
    struct database *database;
    uint32_t generation; /* in frames' memos; no other table, nor this one before it last forgot its frames, has it */
    struct numbering strings, modules, frames, resources;
    struct trie stacks;
    uint32_t stack_base;

    uint32_t source;   /* the generation of the table that stacks were last copied from */
    struct map copied; /* its frames' ids to ours */

    struct id_vec ids;
    struct strbuf scratch;
};

/* These return a negative errno without logging it, unless the database failed. */
int stack_table_init(struct stack_table *table, struct database *database);
int stack_table_intern(struct stack_table *table, struct frame *const *frames, size_t count, uint32_t *stack);
int stack_table_extend(struct stack_table *table, uint32_t parent, struct frame *const *frames, size_t count,
                       uint32_t *first);
int stack_table_copy(struct stack_table *table, const struct stack_table *from, uint32_t from_stack, uint32_t *stack);
int stack_table_resource(struct stack_table *table, const struct resource *resource, uint32_t *id);
int stack_table_copy_resource(struct stack_table *table, const struct stack_table *from, uint32_t *id);
void stack_table_release(struct stack_table *table);
