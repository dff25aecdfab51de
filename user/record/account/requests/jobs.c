#include "record/account/requests/jobs.h"

#define WAIT_FOR_PROBE (2 * NS_PER_S)

struct job {
    struct request request; /* first, since request_free frees both */
    bool is_elsewhere;      /* a child runs it, and this thread only waits for that */
};

static void finish(struct books *books, struct account_process *process, struct jobs *jobs, uint64_t thread,
                   bool is_sure)
{
    struct job *job = map_remove(&jobs->open, thread);
    if (job && job->request.name)
        request_store(books, process, &job->request);
    else if (job && is_sure && job->request.came > jobs->probed_since)
        jobs->first_unnamed = jobs->first_unnamed ?: job->request.came;
    request_free(job ? &job->request : NULL);
}

void jobs_begin_probing(struct jobs *jobs, int64_t time)
{
    jobs->probed_since = time;
    jobs->first_unnamed = 0;
}

static int begin(struct books *books, struct account_process *process, struct jobs *jobs,
                 const struct socket_record *record)
{
    struct gvl_record who = {record->header, record->thread, record->thread_object, record->ractor, 0};
    struct account_thread *thread = thread_find_or_add(books, &process->threads, &who);
    if (!thread)
        return -ENOMEM;
    finish(books, process, jobs, record->thread, true);
    if (jobs->open.count >= REQUEST_MOST_OPEN)
        return 0;
    struct job *job = calloc(1, sizeof(*job));
    if (!job || map_put(&jobs->open, record->thread, job) < 0) {
        free(job);
        return -ENOMEM;
    }
    job->is_elsewhere = record->since;
    job->request.came = job->request.heard = (int64_t)record->header.time;
    job->request.interval =
        (struct interval_event){INTERVAL_JOB, thread->event.id, .id = ++books->request_count ?: ++books->request_count};
    thread->request = job->is_elsewhere ? 0 : job->request.interval.id;
    return 0;
}

int jobs_take(struct books *books, struct account_process *process, struct jobs *jobs, struct intern *names,
              const struct socket_record *record)
{
    if (record->step == STEP_JOB_BEGIN)
        return begin(books, process, jobs, record);
    struct job *job = map_get(&jobs->open, record->thread);
    if (!job)
        return 0;
    job->request.heard = MAX(job->request.heard, (int64_t)record->header.time);
    if (record->step == STEP_ROUND_TRIP)
        return job->request.name ? trips_take(&job->request.trips, record) : 0;
    if (record->step == STEP_JOB_NAME)
        return request_name(&job->request, names, &record->route);

    struct account_thread *thread = map_get(&process->threads.by_address, record->thread);
    if (thread)
        thread->request = 0;
    finish(books, process, jobs, record->thread, record->since);
    return 0;
}

int jobs_store(struct books *books, struct account_process *process, struct jobs *jobs, int64_t time, bool is_final)
{
    VEC(uint64_t) ended = {0};
    int result = 0;
    map_each(entry, &jobs->open) {
        const struct account_thread *thread = map_get(&process->threads.by_address, entry->key);
        const struct job *job = entry->pointer;
        if (result == 0 && !process->event.end && (!thread || thread->event.id != job->request.interval.thread))
            result = vec_push(&ended, entry->key);
    }
    vec_each(thread, &ended)
        finish(books, process, jobs, *thread, true);
    vec_release(&ended);
    if (jobs->first_unnamed && (is_final || time - jobs->first_unnamed > WAIT_FOR_PROBE)) {
        request_note_miss(
            books, process,
            "Some of its jobs used no socket, and no uprobe was there to read their class, so its jobs have no "
            "count. Record as root with --probes always.");
        jobs->first_unnamed = 0;
    }
    return result;
}

uint32_t jobs_current(const struct jobs *jobs, const struct stack_record *record)
{
    const struct job *job = map_get(&jobs->open, record->thread);
    return job && !job->is_elsewhere ? job->request.interval.id : 0;
}

void jobs_release(struct jobs *jobs)
{
    map_each(entry, &jobs->open)
        request_free(entry->pointer);
    map_release(&jobs->open);
}
