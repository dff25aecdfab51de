#include "report/export/json_diff.h"

#include "base/clock.h"
#include "report/export/json_values.h"
#include "report/ranking/changes.h"

static json_t *weight_json(const struct diff *diff, double weight)
{
    return json_real(metrics[diff->metric].unit == &unit_time ? weight / NS_PER_S : weight);
}

static json_t *figures_json(const struct diff *diff, double before, double after, double error, bool is_noise)
{
    return JSON_OBJECT_OF({"before", weight_json(diff, before)}, {"after", weight_json(diff, after)},
                          {"change", weight_json(diff, after - before)}, {"error", weight_json(diff, error)},
                          {"chance", json_boolean(is_noise)});
}

static json_t *change_json(const struct diff *diff, const struct view_frame *frame, bool is_total)
{
    struct change change = change_of(diff, frame, is_total);
    return figures_json(diff, (double)change.weights[DIFF_BEFORE], (double)change.weights[DIFF_AFTER],
                        (double)change.error, change.is_noise);
}

static json_t *each_json(const struct diff *diff, const struct endpoint_change *change)
{
    return endpoint_change_is_known(change)
               ? figures_json(diff, change->each[DIFF_BEFORE], change->each[DIFF_AFTER], endpoint_change_error(change),
                              endpoint_change_is_noise(change))
               : json_null();
}

static json_t *source_json(const struct diff *diff, enum diff_side side)
{
    const struct diff_source *source = &diff->sources[side];
    return JSON_OBJECT_OF({"name", json_text(source->name)}, {"start_unix_s", json_seconds(source->start)},
                          {"end_unix_s", json_seconds(source->end)}, {"duration_s", json_seconds(source->duration)},
                          {"requests", json_figure(source->requests)}, {"scale", json_real(diff->scales[side])});
}

static json_t *methods_json(const struct diff *diff)
{
    struct change_vec changes = {0};
    json_t *methods = changes_list(&changes, diff) == 0 ? json_array() : NULL;
    vec_each(change, &changes) {
        const struct view_frame *frame = change->frame;
        methods = json_with(
            methods,
            JSON_OBJECT_OF({"name", json_text(frame->label)}, {"path", json_text(*frame->path ? frame->path : NULL)},
                           {"line", json_figure(frame->line > 0 ? frame->line : FIGURE_UNKNOWN)},
                           {"self", change_json(diff, frame, false)}, {"total", change_json(diff, frame, true)}));
    }
    vec_release(&changes);
    return methods;
}

static json_t *endpoint_side_json(const struct endpoint_change *change, enum diff_side side)
{
    return JSON_OBJECT_OF({"count", json_figure(change->count[side])}, {"p50_s", json_seconds(change->p50[side])},
                          {"p99_s", json_seconds(change->p99[side])});
}

int write_diff_json(const struct diff *diff, const struct write_options *options, FILE *out)
{
    struct endpoint_change whole;
    json_t *endpoints = json_array(), *notes = json_array();

    diff_each_request(diff, &whole);
    vec_each(change, &diff->endpoints)
        endpoints = json_with(endpoints, JSON_OBJECT_OF({"name", json_text(change->name)},
                                                        {"kind", json_text(change->is_job ? "job" : "http")},
                                                        {"before", endpoint_side_json(change, DIFF_BEFORE)},
                                                        {"after", endpoint_side_json(change, DIFF_AFTER)},
                                                        {"per_request", each_json(diff, change)}));
    vec_each(caveat, &diff->caveats)
        notes = json_with(notes, json_text(*caveat));
    return json_print(JSON_OBJECT_OF({"metric", json_text(metrics[diff->metric].name)},
                                     {"before", source_json(diff, DIFF_BEFORE)},
                                     {"after", source_json(diff, DIFF_AFTER)}, {"total", change_json(diff, NULL, true)},
                                     {"per_request", each_json(diff, &whole)}, {"endpoints", endpoints},
                                     {"methods", methods_json(diff)}, {"notes", notes}),
                      options, out);
}
