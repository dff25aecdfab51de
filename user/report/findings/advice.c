#include "report/findings/advice.h"

#include <string.h>

#include "report/findings/findings_memory.h"
#include "report/findings/findings_requests.h"
#include "report/findings/findings_threads.h"
#include "report/findings/findings_vm.h"
#include "report/findings/findings_waits.h"

/* In the order in which they are shown. */
static const struct {
    const char *topic;
    finding_function *find;
} findings[] = {
    {"oom", find_oom_kill},       {"stopped", find_stop},
    {"deadlock", find_deadlock},  {"round_trips", find_many_round_trips},
    {"peer", find_slow_peer},     {"tail", find_long_tail},
    {"queue", find_queueing},     {"gvl", find_gvl_wait},
    {"lock", find_lock_wait},     {"pool", find_pool_wait},
    {"fibers", find_slow_fibers}, {"wait", find_slow_call},
    {"cpu", find_lack_of_cpu},    {"heap", find_growing_heap},
    {"gc", find_costly_gc},       {"jit", find_costly_jit},
};

int advice_take(struct advice_list *list, struct advice advice, struct strbuf *text)
{
    advice.finding = advice.remedy ? strbuf_detach(text) : NULL;
    strbuf_release(text);
    if (!advice.remedy || (advice.finding && vec_push(list, advice) == 0))
        return 0;
    free(advice.finding);
    return -ENOMEM;
}

int advice_add(struct advice_list *list, const struct profile *profile, const struct process_event *process,
               const struct process_summary *sums, const bool *threads)
{
    struct subject subject = {profile, process, sums, .threads = threads};
    int error = profile->requests.count ? endpoints_build(&subject.endpoints, profile, threads) : 0;
    for (size_t i = 0; i < ARRAY_SIZE(findings) && error == 0; i++) {
        struct strbuf text = {0};
        struct advice advice = {process->id, findings[i].topic, .remedy = findings[i].find(&subject, &text)};
        error = advice_take(list, advice, &text);
    }
    endpoints_release(&subject.endpoints);
    return error;
}

static bool has_evidence(const struct process_summary *sums)
{
    return MAX(MAX(sums->total[METRIC_CPU], sums->total[METRIC_GVL_WAIT]), sums->gc.cpu) >= MIN_EVIDENCE ||
           MAX(summary_working_time(sums) - sums->working_idle, sums->stopped) >= MIN_EVIDENCE ||
           sums->total[METRIC_FIBER_WAIT] >= MIN_EVIDENCE || sums->sizes.growing_pid || sums->sizes.killed_pid;
}

int advice_build(struct advice_list *list, const struct profile *profile, const struct summary *summary)
{
    *list = (struct advice_list){0};
    bool *threads = calloc(profile->threads.count + 1, sizeof(*threads));
    int error = threads ? 0 : -ENOMEM;
    for (uint32_t process = 0; process < profile->processes.count && error == 0; process++) {
        /* A fork storm leaves far too many processes to go over all threads for each. */
        if (!has_evidence(&summary->processes[process]))
            continue;
        vec_each(thread, &profile->threads)
            threads[thread->id] = thread->process == process;
        error = advice_add(list, profile, &profile->processes.items[process], &summary->processes[process], threads);
    }
    free(threads);
    return error;
}

void advice_release(struct advice_list *list)
{
    vec_each(advice, list)
        free(advice->finding);
    vec_release(list);
}

int64_t advice_weight(const struct advice *advice, const struct summary *summary)
{
    const struct process_summary *process = &summary->processes[advice->process];
    const int64_t *working = process->working, blocked = working[THREAD_BLOCKED] - process->working_idle;
    const struct named_figure weights[] = {
        {"gvl", working[THREAD_GVL_WAIT]},
        {"gc", process->gc.cpu},
        {"jit", process->cpu.compiler},
        {"stopped", process->stopped},
        {"lock", process->total[METRIC_LOCK_WAIT]},
        {"fibers", process->total[METRIC_FIBER_WAIT]},
        {"wait", blocked},
        {"pool", blocked},
        {"peer", blocked},
        {"cpu", working[THREAD_RUN_QUEUE] + working[THREAD_THROTTLED]},
        {"heap", process->sizes.rss.last - process->sizes.rss.first},
    };
    for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
        if (strcmp(weights[i].name, advice->topic) == 0)
            return weights[i].value;
    }
    return summary_working_time(process) - process->working_idle;
}
