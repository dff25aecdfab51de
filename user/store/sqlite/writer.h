/*
 * Writes a recording. One thread at a time may use a writer.
 *
 * The first failure (a full disk, say) is logged and kept: later calls do nothing and return it again, and what was
 * committed stays readable. So a caller may check store_commit alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "store/event/event.h"
#include "store/event/frame.h"
#include "store/event/heap.h"
#include "store/event/history.h"

struct store_writer;

/* Makes SQLite cheaper for the whole program. It has no effect once a recording has been opened. */
void store_set_up(void);

/*
 * Begins a recording that takes the name `path` at its first commit, with mode 0600 and the given owner. Fails now if
 * it could not be written there. With a NULL path it lives in memory, for a reader to take over. So it does
 * until the end if `path` is a pipe or a device.
 */
int store_create(const char *path, uid_t owner, gid_t group, struct store_writer **out);

/* Makes a writer in memory fail, as on a full disk, rather than grow past `size` bytes. */
int store_limit(struct store_writer *writer, size_t size);

/* Comes before any other event. */
int store_put_recording(struct store_writer *writer, const struct recording_event *recording);

/* Each replaces what was put under the same id. A commit must hold the processes and threads that its events name. */
int store_put_process(struct store_writer *writer, const struct process_event *process);
int store_put_thread(struct store_writer *writer, const struct thread_event *thread);

/*
 * Gives the id of a stack, root first. The frames need not outlive the call. An id is good for the writer's whole life.
 * Equal stacks get equal ids, but for this: to bound its memory, the writer now and then forgets what it has seen.
 */
int store_intern_stack(struct store_writer *writer, struct frame *const *frames, size_t count, uint32_t *stack);

/*
 * For stacks that are known to be new: adds one for each frame, each below the last and the first below `parent`. Gives
 * the id of the first, and the others follow it.
 */
int store_extend_stack(struct store_writer *writer, uint32_t parent, struct frame *const *frames, size_t count,
                       uint32_t *first);

/* Gives the id in `writer` of a stack that was interned in `from`. */
int store_copy_stack(struct store_writer *writer, const struct store_writer *from, uint32_t from_stack,
                     uint32_t *stack);

/* The same two for a resource. Copying replaces `id`, which may be 0. */
int store_intern_resource(struct store_writer *writer, const struct resource *resource, uint32_t *id);
int store_copy_resource(struct store_writer *writer, const struct store_writer *from, uint32_t *id);

int store_add_sample(struct store_writer *writer, const struct sample_event *sample);

/*
 * A span that only continues its thread's last one is merged into it, so an idle thread costs a row or two. Time that
 * is known without ticks stays apart from time that rests on them, since only the second is a matter of chance.
 */
int store_add_span(struct store_writer *writer, const struct span_event *span);

int store_add_interval(struct store_writer *writer, const struct interval_event *interval);
int store_add_gc(struct store_writer *writer, const struct gc_event *cycle);
int store_add_level(struct store_writer *writer, const struct level_event *level);
int store_add_gap(struct store_writer *writer, const struct gap_event *gap);
int store_add_trend(struct store_writer *writer, const struct trend_event *trend);

/* It numbers the snapshot itself. */
int store_add_snapshot(struct store_writer *writer, const struct heap_snapshot *snapshot);

int store_add_loss(struct store_writer *writer, enum loss_kind kind, uint64_t count);

/* Replaces the note of the same process, topic and subject. */
int store_put_note(struct store_writer *writer, const struct note_event *note);

/* Makes all that was added survive a kill -9. `end` is the time up to which the recording is complete. */
int store_commit(struct store_writer *writer, int64_t end);

/* Whether it tells of no process, not even a lost one. */
bool store_is_blank(const struct store_writer *writer);

/*
 * Marks the recording as ended cleanly and leaves it as one file, which with `syncs` is on the disk on return. What
 * came after the last commit is dropped. The writer can then only be closed or read. Returns its first failure.
 */
int store_finish(struct store_writer *writer, bool syncs);

/* Finishes it with a sync, unless that has been done, and frees it. It may be NULL. Without a commit it leaves no file.
 */
int store_close(struct store_writer *writer);
