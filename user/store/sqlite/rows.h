/* Private to store/: the tables, and the rows that are no event. event/columns.h explains the lists of columns. */
#pragma once

#include "store/event/event.h"
#include "store/event/frame.h"
#include "store/event/heap.h"
#include "store/event/history.h"

/* An event with further columns. Its fields are also the row's own, so that its list of columns serves for the row. */
#define DECLARE_ROW(name, OWN_COLUMNS, type, COLUMNS)                                                                  \
    struct name {                                                                                                      \
        union {                                                                                                        \
            type event;                                                                                                \
            struct {                                                                                                   \
                COLUMNS(DECLARE_FIELD)                                                                                 \
            };                                                                                                         \
        };                                                                                                             \
        OWN_COLUMNS(DECLARE_FIELD)                                                                                     \
    }

#define SERIAL_ID(X) X(uint32_t, id, SERIAL_KEY)
#define SPAN_ID(X) X(int64_t, id, KEY)
#define RESOURCE_ID(X) X(uint32_t, resource, ID_OR_0(RESOURCE), .old_name = "lock")
#define RECORDING_STATE(X)                                                                                             \
    X(uint32_t, id, KEY, .about = "one row")                                                                           \
    X(int64_t, duration, TIME)                                                                                         \
    X(const char *, profiler)                                                                                          \
    X(bool, is_complete)
DECLARE_ROW(module_row, SERIAL_ID, struct module_info, MODULE_COLUMNS);
DECLARE_ROW(resource_row, SERIAL_ID, struct resource, RESOURCE_COLUMNS);
DECLARE_ROW(span_row, SPAN_ID, struct span_event, SPAN_COLUMNS);
DECLARE_ROW(interval_row, RESOURCE_ID, struct interval_event, INTERVAL_COLUMNS);
DECLARE_ROW(recording_row, RECORDING_STATE, struct recording_event, RECORDING_COLUMNS);

#define STRING_COLUMNS(X) SERIAL_ID(X) X(const char *, text)
DECLARE_STRUCT(string_row, STRING_COLUMNS);

/* It has no padding, since the writer interns its bytes. */
#define FRAME_COLUMNS(X)                                                                                               \
    X(uint32_t, id, SERIAL_KEY)                                                                                        \
    X(uint32_t, name, ID_OF(STRING), .about = "a string")                                                              \
    X(uint32_t, path, ID_OR_0(STRING), .about = "a string, or 0")                                                      \
    X(int32_t, line)                                                                                                   \
    X(int32_t, first_line)                                                                                             \
    X(uint32_t, kind, .max = FRAME_LABELS, .about = "0 Ruby, 1 C method, 2 native, 3 kernel, 4 GC, 5 labels")          \
    X(uint32_t, flags, .max = UINT8_MAX, .about = "1 JIT, 2 dispatch, 4 inlined, 8 JIT compiler, 16 placeholder")      \
    X(uint32_t, module, ID_OR_0(MODULE))                                                                               \
    X(uint64_t, address)
DECLARE_STRUCT(frame_row, FRAME_COLUMNS);

/* Stacks form a tree, and a run is a stretch of it without a fork. */
#define RUN_COLUMNS(X)                                                                                                 \
    X(uint32_t, id, KEY, .about = "the stack that its first frame ends. The next frame ends stack id + 1, and so on")  \
    X(uint32_t, parent, STACK, .about = "the stack that its first frame follows; 0 is the empty one")                  \
    X(const char *, frames, .is_json = true, .about = "a JSON array, callers first")
DECLARE_STRUCT(run_row, RUN_COLUMNS);

#define LOSS_COLUMNS(X) X(uint32_t, kind, KEY, .max = LOSS_KINDS - 1) X(int64_t, count)
DECLARE_STRUCT(loss_row, LOSS_COLUMNS);

/* T(ID, name, row, columns, options...), in the order of a scan. A table may have `.since` and `.old_name`. */
// clang-format off
#define TABLES(T, X) \
    T(RECORDING, recording, struct recording_row, RECORDING_STATE(X) RECORDING_COLUMNS(X)) \
    T(METRIC, metric, struct recorded_metric, METRIC_COLUMNS(X), .since = 2) \
    T(PROCESS, process, struct process_event, PROCESS_COLUMNS(X)) \
    T(THREAD, thread, struct thread_event, THREAD_COLUMNS(X)) \
    T(STRING, string, struct string_row, STRING_COLUMNS(X)) \
    T(MODULE, module, struct module_row, SERIAL_ID(X) MODULE_COLUMNS(X)) \
    T(FRAME, frame, struct frame_row, FRAME_COLUMNS(X)) \
    T(RUN, run, struct run_row, RUN_COLUMNS(X)) \
    T(RESOURCE, resource, struct resource_row, SERIAL_ID(X) RESOURCE_COLUMNS(X), .since = 2) \
    T(INTERVAL, interval, struct interval_row, INTERVAL_COLUMNS(X) RESOURCE_ID(X), .old_name = "gvl_interval") \
    T(SAMPLE, sample, struct sample_event, SAMPLE_COLUMNS(X)) \
    T(SPAN, span, struct span_row, SPAN_ID(X) SPAN_COLUMNS(X)) \
    T(GC, gc_cycle, struct gc_event, GC_COLUMNS(X)) \
    T(LEVEL, level, struct level_event, LEVEL_COLUMNS(X), .since = 2) \
    T(SNAPSHOT, snapshot, struct snapshot_event, SNAPSHOT_COLUMNS(X), .since = 2) \
    T(HEAP_ROW, heap_row, struct heap_row, HEAP_ROW_COLUMNS(X), .since = 2) \
    T(GAP, gap, struct gap_event, GAP_COLUMNS(X), .since = 2) \
    T(TREND, trend, struct trend_event, TREND_COLUMNS(X), .since = 2) \
    T(LOSS, loss, struct loss_row, LOSS_COLUMNS(X)) \
    T(NOTE, note, struct note_event, NOTE_COLUMNS(X))

#define TABLE_ID(ID, ...) TABLE_##ID,
enum table_id { TABLES(TABLE_ID, ) TABLE_COUNT };

/* Room for a row of any table. */
#define TABLE_ROW(ID, name, row, ...) row name;
union any_row { TABLES(TABLE_ROW, ) };
// clang-format on
