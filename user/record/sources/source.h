/*
 * A source is one way to learn what a process does. Each has a file that fills in this struct, and a row in table.c.
 *
 * The pump drives the timer and the tick. The others are set in one process at a time, by the prober: at the sites that
 * `uprobes` lists, under the budget that all of a process's uprobes share (abi/probes.h), or by hooks of their own.
 */
#pragma once

#include "inspect/ruby/probe_sites.h"
#include "record/session/state.h"
#include "record/session/worker.h"

#define SOURCE_PROGRAMS 4

struct source_uprobes {
    enum probe_set set;
    struct {
        const char *program; /* NULL ends the list */
        enum site_kind kind;
        enum stack_source stack; /* which the program finds in its cookie */
    } sites[SOURCE_PROGRAMS + 1];
    const char *only_use; /* what sampling cannot make up for, to begin a note of `topic` with; or NULL */
    enum note_topic topic;
    const char *command; /* they are only for processes that have this in theirs; NULL for all */
};

struct source {
    const char *name;
    bool (*is_wanted)(const struct session_options *options); /* NULL for always */
    const char *programs[SOURCE_PROGRAMS + 1];                /* NULL ends the list */
    int64_t stacks_a_second; /* on each CPU, that the ring needs room for beside CPU samples */

    /* What it sends, a bit for each enum stack_source and each other enum record_kind, and how losses of that count. */
    uint32_t stacks, records;
    enum counter counter;
    enum loss_kind ring_loss, queue_loss;

    const struct source_uprobes *uprobes;

    /* For one that serves every process: it is attached before the first is found. A failure is said in a note. */
    void (*start)(struct session_state *state);

    /* Hooks, all or none. `attach` returns false to be asked again after a detach. Close it even if `open` fails. */
    int (*open)(struct session_state *state, void **out);
    bool (*attach)(void *context, const struct job *job, bool has_waited);
    void (*detach)(void *context, uint32_t id);
    void (*close)(void *context);
};
