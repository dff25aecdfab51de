/*
 * Keeps what frame records say, and turns a stack's keys into frames named as Ruby 3.4 names them. For one thread.
 *
 * The table mirrors BPF's own, slot for slot, so its size is bounded. A name that loses its slot stays a while longer,
 * for stacks that were under way on another CPU.
 */
#pragma once

#include "abi/records.h"
#include "inspect/process/code_map.h"
#include "record/symbolize/ruby_frame.h"

struct ruby_names;

/* `sent` is BPF's table: a key that we do not know is struck from it, to be sent again. NULL when out of memory. */
struct ruby_names *ruby_names_new(struct name_table sent);
void ruby_names_free(struct ruby_names *names);

/* `files` is where text is read that BPF could not copy; it may be NULL. Returns 0, -EBADMSG or -ENOMEM. */
int ruby_names_define(struct ruby_names *names, const struct frame_record *record, size_t size,
                      const struct code_map *files);

/* Names the Ruby frames of a record. They are good until the next call. Returns flags of enum stack_flag. */
uint32_t ruby_names_resolve(struct ruby_names *names, const struct stack_record *record, struct ruby_stack *stack);

/* Forgets names that have gone unused for a minute or so. Every record from before `time` must have been taken. */
void ruby_names_age(struct ruby_names *names, int64_t time);

/* While this count stays the same, so does the name of every key that has one. */
uint64_t ruby_names_removals(const struct ruby_names *names);
