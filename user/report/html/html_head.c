/* Jansson's calls take NULL for a value that could not be made, and pass the failure on. */
#include "report/html/html_head.h"

#include "base/text/units.h"
#include "report/export/json_values.h"
#include "report/findings/advice.h"
#include "report/format/titles.h"
#include "report/html/html_data.h"
#include "report/html/html_endpoints.h"
#include "report/html/html_facts.h"
#include "report/html/html_heaps.h"
#include "report/load/names.h"

static json_t *list_metrics(const bool is_recorded[METRIC_COUNT])
{
    json_t *list = json_array();
    for (size_t i = 0; i < METRIC_COUNT; i++)
        list = json_with(list, json_pack("{ss ss ss ss sb sb}", "name", metrics[i].name, "title", metrics[i].title,
                                         "meaning", metrics[i].meaning, "unit", metrics[i].unit->name, "isExtra",
                                         metrics[i].kind > SAMPLE_ALLOC, "isRecorded", is_recorded[i]));
    return list;
}

static json_t *list_categories(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        list = json_with(list, json_string(category_names[i]));
    return list;
}

static json_t *initial_state(const struct view_options *options)
{
    struct strbuf by = {0};
    strbuf_printf(&by, "%s%s", group_names[options->by], options->by == BY_LABEL ? options->label_key : "");
    return json_pack("{ss ss ss ss so}", "view", options->inverted ? "inverted" : "flame", "metric",
                     metrics[options->metric].name, "frames", frame_sets[options->frames], "lines",
                     options->lines ? "1" : "0", "by", html_take_text(&by));
}

/* The name of the root that --by gives a thread's stacks. */
static json_t *group_name(const struct profile *profile, enum group_by by, uint32_t thread)
{
    struct strbuf name = {0};
    view_describe_group(profile, &(struct view_options){.by = by}, &(struct weighted){.thread = thread}, &name);
    return html_take_text(&name);
}

static json_t *pack_process(const struct profile *profile, const struct process_event *process,
                            const struct summary *summary)
{
    struct strbuf name = {0};
    strbuf_printf(&name, "%s (pid %d)", process->command, process->pid);
    static const char *const lengths[] = {[WAIT_EXACT] = "exact", [WAIT_ROUGH] = "rough", [WAIT_AT_LEAST] = "bound"};
    const char *length = lengths[profile_wait_length(profile, process)];
    return JSON_OBJECT_OF({"key", json_sprintf("%d.%u", process->pid, process->own_id)},
                          {"pid", json_integer(process->pid)}, {"end", json_integer(process->end)},
                          {"name", html_take_text(&name)},
                          {"facts", html_facts(profile, &summary->processes[process->id], 1)},
                          {"waitLength", json_string(length)}, {"isEstimated", json_boolean(process->is_estimated)});
}

static json_t *list_processes(const struct profile *profile, const struct summary *summary)
{
    json_t *list = json_array();
    vec_each(process, &profile->processes)
        list = json_with(list, pack_process(profile, process, summary));
    return list;
}

static json_t *pack_thread(const struct profile *profile, const struct thread_event *thread,
                           const struct summary *summary)
{
    bool is_estimated = thread->is_estimated || profile->processes.items[thread->process].is_estimated;
    return JSON_OBJECT_OF(
        {"key", json_sprintf("%d.%u", thread->tid ?: profile->processes.items[thread->process].pid, thread->own_id)},
        {"process", json_integer(thread->process)}, {"name", group_name(profile, BY_THREAD, thread->id)},
        {"cgroup", group_name(profile, BY_CGROUP, thread->id)},
        {"isIdle", json_boolean(summary->threads[thread->id].is_idle)}, {"isEstimated", json_boolean(is_estimated)});
}

static json_t *list_threads(const struct profile *profile, const struct summary *summary)
{
    json_t *list = json_array();
    vec_each(thread, &profile->threads)
        list = json_with(list, pack_thread(profile, thread, summary));
    return list;
}

static json_t *list_label_sets(const struct profile *profile)
{
    json_t *list = json_array();
    vec_each(set, &profile->label_sets) {
        json_t *pairs = json_array();
        vec_each(label, set)
            pairs = json_with(pairs, json_pack("[oo]", html_text(label->key), html_text(label->value)));
        list = json_with(list, pairs);
    }
    return list;
}

static json_t *list_waits(const struct profile *profile)
{
    json_t *list = json_array();
    vec_each(wait, &profile->waits)
        list = json_with(list, html_text(wait->title));
    return list;
}

static json_t *list_advice(const struct profile *profile, const struct summary *summary)
{
    struct advice_list advice = {0};
    json_t *list = advice_build(&advice, profile, summary) == 0 ? json_array() : NULL;
    vec_each(item, &advice)
        list = json_with(list, json_pack("{si sI ss so so}", "process", (int)item->process, "weight",
                                         (json_int_t)advice_weight(item, summary), "topic", item->topic, "finding",
                                         html_text(item->finding), "remedy", html_text(item->remedy)));
    advice_release(&advice);
    return list;
}

static json_t *list_caveats(const struct profile *profile, const struct summary *summary)
{
    struct caveat_list caveats = {0};
    json_t *list = caveats_build(&caveats, profile, summary) == 0 ? json_array() : NULL;
    vec_each(caveat, &caveats)
        list = json_with(list, html_text(*caveat));
    caveats_release(&caveats);
    return list;
}

/* The last sample of a thread stands for a whole period, which may reach past the end of the recording. */
static int64_t end_of_events(const struct profile *profile)
{
    int64_t end = profile->end;
    vec_each(span, &profile->spans)
        end = MAX(end, span->start + MAX(span->duration, 1));
    return profile->grain           ? profile->end
           : profile->samples.count ? MAX(end, vec_last(&profile->samples)->time + 1)
                                    : end;
}

json_t *html_head(const struct profile *before, const struct profile *profile, const struct write_options *options)
{
    struct summary summary;
    if (summary_build(&summary, profile) < 0)
        return NULL;
    struct strbuf title = {0}, subtitle = {0};
    name_profile(&title, profile);
    describe_profile(&subtitle, profile);

    json_t *head = JSON_OBJECT_OF(
        {"title", html_take_text(&title)}, {"subtitle", html_take_text(&subtitle)}, {"isDiff", json_false()},
        {"diffSteps", json_array()}, {"isPartial", json_boolean(profile->is_partial)},
        {"start", json_integer(profile->start)}, {"end", json_integer(end_of_events(profile))},
        {"unixStart", json_sprintf("%lld", (long long)profile->unix_start)}, {"isSummed", json_boolean(profile->grain)},
        {"hasHistory", json_boolean(options->has_history)}, {"initial", initial_state(&options->view)},
        {"metrics", list_metrics(profile->has_metric)}, {"categories", list_categories()},
        {"processes", list_processes(profile, &summary)}, {"threads", list_threads(profile, &summary)},
        {"labelSets", list_label_sets(profile)}, {"heaps", html_heaps(before, profile)}, {"waits", list_waits(profile)},
        {"endpoints", html_endpoints(profile)},
        {"facts", html_facts(profile, summary.processes, summary.process_count)},
        {"advice", list_advice(profile, &summary)}, {"caveats", list_caveats(profile, &summary)});
    summary_release(&summary);
    return head;
}

#define ENDPOINT_FACTS 3

static json_t *add_each(json_t *facts, const struct diff *diff, const char *name, const struct endpoint_change *change)
{
    const struct unit *unit = metrics[diff->metric].unit;
    struct strbuf text = {0};
    strbuf_printf(&text, "%s: %s → %s%s.", name, unit->text((int64_t)change->each[DIFF_BEFORE]).text,
                  unit->text((int64_t)change->each[DIFF_AFTER]).text, endpoint_change_is_noise(change) ? " ~" : "");
    return json_with(facts, html_take_text(&text));
}

static json_t *diff_facts(const struct diff *diff)
{
    struct strbuf sides = {0};
    struct endpoint_change whole;

    describe_diff(&sides, diff);
    json_t *facts = json_with(json_array(), html_take_text(&sides));
    if (diff_each_request(diff, &whole))
        facts = add_each(facts, diff, "For each request", &whole);
    for (size_t i = 0;
         i < MIN(diff->endpoints.count, ENDPOINT_FACTS) && !endpoint_change_is_noise(&diff->endpoints.items[i]); i++)
        facts = add_each(facts, diff, diff->endpoints.items[i].name, &diff->endpoints.items[i]);
    return facts;
}

json_t *html_diff_head(const struct diff *diff, const struct view_options *view)
{
    const struct metric_info *metric = &metrics[diff->metric];
    const int64_t *total = diff->nodes[0].weights.total;
    bool is_recorded[METRIC_COUNT] = {0};
    is_recorded[diff->metric] = true;
    struct strbuf title = {0}, subtitle = {0};
    strbuf_printf(&title, "%s%s: %s → %s", metric->title, diff_per(diff), metric->unit->text(total[DIFF_BEFORE]).text,
                  metric->unit->text(total[DIFF_AFTER]).text);
    strbuf_add(&subtitle, "Red grew and blue shrank. ~ marks what chance could explain.");
    json_t *caveats = json_array();
    vec_each(caveat, &diff->caveats)
        caveats = json_with(caveats, html_text(*caveat));

    return JSON_OBJECT_OF(
        {"title", html_take_text(&title)}, {"subtitle", html_take_text(&subtitle)}, {"isDiff", json_true()},
        {"diffSteps", json_pack("[ff]", diff_step(diff, DIFF_BEFORE), diff_step(diff, DIFF_AFTER))},
        {"isPartial", json_false()}, {"start", json_integer(0)}, {"end", json_integer(0)},
        {"unixStart", json_string("0")}, {"initial", initial_state(view)}, {"metrics", list_metrics(is_recorded)},
        {"categories", list_categories()}, {"processes", json_array()},
        {"threads", json_pack("[{ss si}{ss si}]", "name", "before", "process", -1, "name", "after", "process", -1)},
        {"labelSets", json_pack("[[]]")}, {"facts", diff_facts(diff)}, {"advice", json_array()}, {"caveats", caveats});
}
