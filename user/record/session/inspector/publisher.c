#include "record/session/inspector/publisher.h"

#include <string.h>

#include "base/log.h"
#include "inspect/proc/process.h"
#include "record/capture/unwind.h"

#define SWEEP_PERIOD (5 * NS_PER_S)
#define HURRIED_SWEEP_PERIOD (100 * NS_PER_MS)
#define COSTLIEST_EXEC (5 * NS_PER_MS)
#define SPARE_CODE_MAPS 64 /* each dlopen leaves one behind */

struct published {
    struct code_map *map;
    bool has_tables;
    bool is_in_use, was_in_use; /* a stack on its way may name a map that has only just gone out of use */
};

int publisher_init(struct publisher *publisher, struct session_state *state)
{
    *publisher = (struct publisher){state, .next_id = 1};
    return state->options.no_native ? 0 : unwind_publisher_new(programs_object(state->programs), &publisher->unwind);
}

static void withdraw(struct publisher *publisher, struct published *published)
{
    if (published->has_tables)
        unwind_retire(publisher->unwind, code_map_id(published->map));
    code_map_unref(published->map);
    free(published);
}

void publisher_release(struct publisher *publisher)
{
    map_each(entry, &publisher->code_maps)
        withdraw(publisher, entry->pointer);
    map_release(&publisher->code_maps);
    unwind_publisher_free(publisher->unwind);
    code_cache_release(&publisher->code);
}

/* The map lasts until a sweep finds it out of use. */
static int publish_code(struct publisher *publisher, pid_t reader, const struct mapping_vec *maps,
                        const struct mapping *ruby, struct code_map **out)
{
    TRY(code_map_build(&publisher->code, reader, maps, ruby, publisher->unwind != NULL, out));
    struct published *published = map_get(&publisher->code_maps, code_map_id(*out));
    if (published) {
        code_map_unref(*out);
    } else {
        published = calloc(1, sizeof(*published));
        if (!published || map_put(&publisher->code_maps, code_map_id(*out), published) < 0) {
            code_map_unref(*out);
            free(published);
            return -ENOMEM;
        }
        published->map = *out;
        published->has_tables = publisher->unwind && unwind_publish(publisher->unwind, code_map_describe(*out)) == 0;
    }
    published->is_in_use = true;
    return 0;
}

void publisher_prepare(struct publisher *publisher, const struct target *target)
{
    struct code_map *map;
    publish_code(publisher, target->reader, &target->maps, target->ruby, &map);
}

static void announce_code(struct publisher *publisher, uint32_t process, struct code_map *map)
{
    struct code_map_message message = {
        {.kind = MESSAGE_CODE_MAP, .process = process}, code_map_ref(map), code_map_id(map)};
    queue_put(&publisher->state->queue, &message.header, sizeof(message));
}

/* What an earlier program of the process used is not this one's, but for the making of the process. */
static int64_t starting_cpu(const struct publisher *publisher, const struct process_message *message, int64_t cpu)
{
    struct departure before;
    if (programs_find_departure(publisher->state->programs, message->pid, &before) == 0 && before.process &&
        before.start_time == message->start_time)
        cpu -= (int64_t)before.cpu;
    return MAX(MIN(cpu, message->found - (int64_t)message->header.time + COSTLIEST_EXEC), 0);
}

/* The description is read before the check, so that it is not of a program that has since taken the pid. */
static int announce(struct publisher *publisher, uint32_t id, const struct thread_identity *identity,
                    const struct target *target, int64_t born)
{
    const struct ruby_vm *vm = &target->vm;
    pid_t pid = (pid_t)identity->pid;
    struct process_message message = {
        .header = {MESSAGE_PROCESS, id, born},
        .pid = pid,
        .parent_pid = MAX(process_parent(pid), 0),
        .traits = {.main_ractor = vm->main_ractor,
                   .has_gvl = vm->has_gvl,
                   .has_gc = vm->objspace != 0,
                   .has_gc_time = vm->gc.mark_time != 0,
                   .has_gc_phase_times = vm->gc.sweep_time != 0,
                   .has_allocated = vm->objspace && vm->gc.allocated,
                   .has_mutexes = vm->has_thread_names,
                   .has_fibers = vm->fiber_pool != 0},
        .gc = born ? (struct gc_reading){.is_valid = true} : target->gc,
        .start_time = identity->start_time,
        .exec_count = identity->exec_count,
    };
    memcpy(message.traits.version, target->build.version_text, sizeof(message.traits.version));
    description_read(&message.description, pid);
    description_read_names(&message.description, pid, target->environment);
    process_read_size(pid, &message.size);

    struct thread_identity now;
    if (!tasks_is_still_there(publisher->state->programs, identity, &now)) {
        description_release(&message.description);
        return -ESRCH;
    }
    if (born && now.tid == now.pid) {
        message.found = clock_now();
        message.totals = now.totals;
        message.starting_cpu = starting_cpu(publisher, &message, (int64_t)now.totals.cpu);
    }
    message.header.time = born ?: clock_now();
    pump_add(publisher->pump, &message);
    return 0;
}

/* CPU time counts from here, and not from the first tick, which a pause of ours or a full ring can put off. */
static void announce_tasks(struct publisher *publisher, uint32_t id, pid_t pid)
{
    struct identity_vec threads = {0};
    tasks_identify(publisher->state->programs, pid, &threads);
    vec_each(thread, &threads) {
        struct task_record found = {
            {MESSAGE_TASK_FOUND, id, clock_now()}, .tid = thread->tid, .totals = thread->totals};
        queue_put(&publisher->state->queue, &found.header, sizeof(found));
    }
    vec_release(&threads);
}

void publisher_add_departed(struct publisher *publisher, pid_t pid, const struct departure *departure, int64_t born)
{
    struct process_message message = {
        .header = {MESSAGE_PROCESS, publisher->next_id, born},
        .pid = pid,
        .parent_pid = (pid_t)departure->parent,
        .start_time = departure->start_time,
        .exec_count = departure->exec_count,
        .found = (int64_t)departure->time,
        .totals = {.began = departure->start_time},
    };
    message.starting_cpu = starting_cpu(publisher, &message, (int64_t)departure->cpu);
    publisher->next_id += 2;
    pump_add(publisher->pump, &message);
    pump_remove(publisher->pump, message.header.process, message.found);
}

int publisher_add(struct publisher *publisher, const struct thread_identity *identity, const struct target *target,
                  int64_t born)
{
    struct session_state *state = publisher->state;
    pid_t pid = (pid_t)identity->pid;
    struct code_map *map;
    TRY(publish_code(publisher, (pid_t)identity->tid, &target->maps, target->ruby, &map));

    struct process process = {
        .id = publisher->next_id,
        .code_map = code_map_id(map),
        .start_time = identity->start_time,
        .exec_count = identity->exec_count,
        .ruby_text = target->ruby->start,
        .vm = target->vm,
    };
    publisher->next_id += 2;
    TRY(announce(publisher, process.id, identity, target, born));
    announce_code(publisher, process.id, map);

    /* An exit or exec from now on removes the entry. One just before would leave it behind. */
    int result = programs_add(state->programs, pid, &process);
    bool is_there = result == 0 && tasks_is_still_there(state->programs, identity, NULL);
    if (result == 0 && !is_there)
        programs_remove(state->programs, pid);
    if (is_there && !born)
        announce_tasks(publisher, process.id, pid);
    if (is_there) {
        pump_begin(publisher->pump, process.id);
        log_debug("process %d is being sampled", pid);
    } else {
        pump_remove(publisher->pump, process.id, clock_now());
    }
    return result;
}

int publisher_refresh(struct publisher *publisher, pid_t pid, pid_t reader)
{
    struct process process;
    TRY(programs_find(publisher->state->programs, pid, &process));

    struct mapping_vec maps = {0};
    struct code_map *map = NULL;
    int result = maps_read(reader, &maps);
    const struct mapping *ruby = result == 0 ? maps_find(&maps, process.ruby_text) : NULL;
    if (result == 0)
        result = ruby && ruby->executable ? publish_code(publisher, reader, &maps, ruby, &map) : -ESRCH;
    maps_release(&maps);
    TRY(result);

    if (code_map_id(map) == process.code_map || !programs_has(publisher->state->programs, pid, process.id, NULL))
        return 0;
    process.code_map = code_map_id(map);
    announce_code(publisher, process.id, map);
    return programs_update(publisher->state->programs, pid, &process);
}

void publisher_remove(struct publisher *publisher, pid_t pid)
{
    struct process process;
    if (programs_find(publisher->state->programs, pid, &process) == 0 &&
        programs_remove(publisher->state->programs, pid) == 0)
        pump_remove(publisher->pump, process.id, clock_now());
}

const struct code_map *publisher_code_map(const struct publisher *publisher, const struct process *process)
{
    const struct published *published = map_get(&publisher->code_maps, process->code_map);
    return published ? published->map : NULL;
}

static void withdraw_unused(struct publisher *publisher)
{
    VEC(uint32_t) unused = {0};
    publisher->in_use = 0;
    map_each(entry, &publisher->code_maps) {
        struct published *published = entry->pointer;
        publisher->in_use += published->is_in_use;
        if (!published->is_in_use && !published->was_in_use && vec_push(&unused, entry->key) < 0)
            break;
        published->was_in_use = published->is_in_use;
        published->is_in_use = false;
    }

    if (unused.count) /* stacks that use them may still be in the ring */
        pump_drain(publisher->pump, NULL, NULL);
    vec_each(id, &unused) {
        struct code_map_message message = {.header.kind = MESSAGE_CODE_MAP_GONE, .id = *id};
        queue_put(&publisher->state->queue, &message.header, sizeof(message));
        withdraw(publisher, map_remove(&publisher->code_maps, *id));
    }
    vec_release(&unused);
}

int64_t publisher_sweep(struct publisher *publisher, int64_t now)
{
    int64_t period =
        publisher->code_maps.count > publisher->in_use + SPARE_CODE_MAPS ? HURRIED_SWEEP_PERIOD : SWEEP_PERIOD;
    if (now - publisher->swept < period)
        return publisher->swept + period;

    struct listed_vec listed = {0};
    if (programs_list(publisher->state->programs, &listed) == 0) {
        vec_each(process, &listed) {
            struct published *published = map_get(&publisher->code_maps, process->code_map);
            if (published)
                published->is_in_use = true;
        }
        withdraw_unused(publisher);
    }
    vec_release(&listed);
    code_cache_sweep(&publisher->code, now);
    publisher->swept = now;
    return now + period;
}
