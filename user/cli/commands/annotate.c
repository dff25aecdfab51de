#include "report/text/annotate.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/run/outputs.h"
#include "cli/run/source_rights.h"

struct annotate_settings {
    struct text_vec outputs;
    struct text_vec source_maps;
    struct view_options view;
    struct filter_settings filter;
};

struct annotation {
    const struct annotate_settings *settings;
    const char *subject;
    struct profile *profile;
    struct source_rights rights;
};

static const struct option_spec annotate_options[] = {
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST,
     .offset = offsetof(struct annotate_settings, outputs)},
    {"source-map", 0, "FROM=TO", "look under TO for source that was under FROM; may repeat", OPTION_LIST,
     .offset = offsetof(struct annotate_settings, source_maps)},
    {0},
};

static const struct format *choose_text(__attribute__((unused)) const void *context,
                                        __attribute__((unused)) const char *path)
{
    return format_by_name("text");
}

static int write_output(const void *context, struct output *output)
{
    const struct annotation *annotation = context;
    const struct annotate_settings *settings = annotation->settings;
    struct source_map map = {settings->source_maps.items, settings->source_maps.count, source_rights_open,
                             &annotation->rights};

    output->options.view = settings->view;
    return write_annotation(annotation->profile, annotation->subject, &map, &output->options, output->file.stream);
}

static int run_annotate(void *argument, const struct invocation *call)
{
    const struct annotate_settings *settings = argument;
    vec_each(pair, &settings->source_maps) {
        if (!strchr(*pair, '=')) {
            log_error("--source-map takes FROM=TO, not '%s'", *pair);
            return EXIT_USAGE;
        }
    }

    struct annotation annotation = {.settings = settings,
                                    .subject = call->operands.count > 1 ? call->operands.items[1] : NULL};
    struct outputs outputs = {.choose_format = choose_text, .write = write_output, .context = &annotation};
    int status = outputs_open(&outputs, &settings->outputs, &call->operands);
    if (status == 0)
        status = report_load(call->operands.items, 1, &settings->filter, &annotation.profile);
    if (status == 0)
        status = format_require_metric(annotation.profile, settings->view.metric);
    if (status == 0)
        status = source_rights_init(&annotation.rights, annotation.profile, call->operands.items[0]);
    status = outputs_finish(&outputs, status);
    profile_free(annotation.profile);
    return status;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show source lines with their weights",
    .usage = "FILE|DIR [METHOD or PATH] [OPTIONS]",
    .description = "With no METHOD or PATH it shows the hottest methods. A part of either will do. For a C method it "
                   "shows the lines that call it. Source is read now, with your own rights; root reads it as "
                   "the user who ran sudo, or else as the user of the recorded process.\n"
                   "  pf2-bpf annotate app.pf2 'Issue#visible?'\n"
                   "  pf2-bpf annotate app.pf2 app/models/issue.rb --source-map /usr/src/app=.",
    .groups = {{"Output", annotate_options, 0},
               {"View", metric_options, offsetof(struct annotate_settings, view)},
               {"Filters", filter_options, offsetof(struct annotate_settings, filter)}},
    .min_operands = 1,
    .max_operands = 2,
    .settings_size = sizeof(struct annotate_settings),
    .run = run_annotate,
};
