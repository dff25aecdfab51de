#include "record/account/time/cpu_time.h"

static bool is_due(const struct account_process *process, const struct observation *sample, bool is_final)
{
    return sample->task && (is_final || sample->time <= process->observed || sample->task->end);
}

/* The part of what is due that the task's samples cannot stand for: those of that time were lost, or never taken. */
static int64_t unsampled(const struct books *books, int64_t due, int64_t weight)
{
    int64_t period = books->recording.period;
    int64_t by_chance = books->has_lost_samples ? 2 * period : weight / 2 + MANY_SAMPLES * period;
    return due - weight > by_chance ? due - weight : 0;
}

static int add_unknown(struct books *books, struct account_process *process, struct task *task, int64_t cpu)
{
    int64_t time = task->end ?: process->observed;
    struct account_thread *thread = process_thread_on(books, process, task, time);
    if (!thread)
        return -ENOMEM;
    struct observation unknown = {
        thread,    NULL, &task->life, books_placeholder(books, "[unknown]"), time, cpu, .state = THREAD_RUNNING_FREE,
        .cpu = cpu};
    if (books->recording.has_cpu)
        store_add_sample(books->writer, &(struct sample_event){SAMPLE_CPU, thread_use(thread), unknown.stack.id,
                                                               unknown.stack.flags, time, .weight = cpu});
    return task->life.birth && task->life.settled < task->life.observed ? vec_push(&process->observations, unknown) : 0;
}

static int gather_task(struct books *books, struct account_process *process, struct task *task, struct share *pool)
{
    int64_t period = books->recording.period, weight = task->cpu.weight, until = task->end ?: process->observed;
    int64_t total = task->has_totals && task->totals.cpu
                        ? (int64_t)(task->totals.cpu - MIN(task->cpu_settled, task->totals.cpu))
                        : weight;
    task->cpu_settled = MAX(task->cpu_settled, task->totals.cpu);
    process->event.cpu += total;
    process->is_stale |= total != 0;

    int64_t unknown = MIN(unsampled(books, task->cpu_owed + total, weight), total);
    if (unknown)
        TRY(add_unknown(books, process, task, unknown));
    total -= unknown;

    task->is_cpu_dense = weight && share_is_dense(total, until - task->cpu_settled_at, period);
    task->cpu_settled_at = until;
    if (task->is_cpu_dense) {
        task->cpu.amount = MAX(task->cpu_owed + total, total / 2);
        pool->balance += total - task->cpu.amount;
    } else {
        task->cpu.amount = share_of_few(weight, total, task->cpu_owed, period);
        pool->total += total;
        pool->weight += task->cpu.amount;
    }
    task->cpu_owed += total;
    return 0;
}

int cpu_time_gather(struct books *books, struct account_process *process, struct share *pool, bool is_final)
{
    vec_each(task, &process->tasks)
        (*task)->cpu = (struct portion){0};
    vec_each(sample, &process->observations) {
        if (is_due(process, sample, is_final))
            sample->task->cpu.weight += sample->weight;
    }
    vec_each(task, &process->tasks)
        TRY(gather_task(books, process, *task, pool));
    return 0;
}

void cpu_time_give(struct books *books, struct account_process *process, struct share *pool, bool is_final)
{
    vec_each(item, &process->tasks) {
        struct task *task = *item;
        if (!task->is_cpu_dense)
            task->cpu.amount = portion_take(&pool->portion, task->cpu.amount);
        task->cpu_owed -= task->cpu.amount;
    }
    vec_each(sample, &process->observations) {
        if (!is_due(process, sample, is_final))
            continue;
        sample->cpu = portion_take(&sample->task->cpu, sample->weight);
        sample->task = NULL;
        if (books->recording.has_cpu)
            store_add_sample(books->writer, &(struct sample_event){SAMPLE_CPU, thread_use(sample->thread),
                                                                   sample->stack.id, sample->stack.flags, sample->time,
                                                                   sample->cpu, .request = sample->request});
    }
}
