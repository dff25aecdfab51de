/* What the rest of a session tells the account. Messages travel among BPF's records, so that all come in order. */
#pragma once

#include "abi/records.h"
#include "inspect/proc/process.h"
#include "inspect/process/code_map.h"
#include "record/account/process/description.h"
#include "store/event/event.h"

enum message_kind {
    MESSAGE_PROCESS = RECORD_KINDS,
    MESSAGE_CODE_MAP,      /* the process now has it; the message holds a reference */
    MESSAGE_CODE_MAP_GONE, /* no process has had it for a while */
    MESSAGE_PROBES_ON,     /* struct probes_record */
    MESSAGE_NOTE,
    MESSAGE_LOSS,
    MESSAGE_EXITS_LOST, /* a bare header: the exits of some of the process's tasks may not have come */
    MESSAGE_AT_REST,    /* a bare header: the process has not run from its last tick until then */
    MESSAGE_CLOCK,      /* a bare header: all that happened before its time has come */
    MESSAGE_TASK_FOUND, /* struct task_record: one that was there before the process was found, and its totals then */
    MESSAGE_KINDS,
};

/* What a build of Ruby lets us see. A forked child has its parent's. */
struct ruby_traits {
    char version[16]; /* empty if its VM was never read */
    uint64_t main_ractor;
    bool has_gvl, has_gc, has_gc_time, has_gc_phase_times, has_allocated, has_mutexes, has_fibers;
};

/* The header's time is when the process began, or when it was found if it was running before. */
struct process_message {
    struct record_header header;
    pid_t pid, parent_pid;
    struct ruby_traits traits;
    struct gc_reading gc;           /* from which its figures count */
    struct description description; /* the message owns it */
    uint64_t start_time, exec_count;
    struct process_size size; /* 0 if it could not be read */

    /* One that began while we looked: when its VM could be read, its first task's totals then, and its CPU time so far.
     */
    int64_t found;
    struct task_totals totals;
    int64_t starting_cpu;
};

struct code_map_message {
    struct record_header header;
    struct code_map *map;
    uint32_t id;
};

struct note_message {
    struct record_header header;
    enum note_topic topic;
    char text[400];
    int64_t subject;
};

struct loss_message {
    struct record_header header;
    enum loss_kind kind;
    uint64_t count;
};
