#include "cli/report.h"

#include "base/log.h"
#include "base/outfile.h"
#include "cli/commands.h"

struct report_settings {
    int format; /* in the table, or -1 */
    struct text_vec outputs;
    struct view_options view;
    struct filter_settings filter;
};

struct output {
    const struct format *format;
    struct outfile file;
    struct write_options options;
};

static const char *format_at(size_t index)
{
    return formats[index].name;
}

static const struct option_spec report_options[] = {
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE,
     offsetof(struct report_settings, format), .choice_at = format_at},
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST,
     .offset = offsetof(struct report_settings, outputs)},
    {0},
};

static const struct format *choose_format(const struct report_settings *settings, const char *path)
{
    const struct format *format = settings->format >= 0 ? &formats[settings->format] : report_format_of(path);
    if (format)
        return format;

    struct strbuf endings = {0};
    for (format = formats; format->name; format++) {
        for (const char *const *ending = format->endings; *ending; ending++)
            strbuf_printf(&endings, " %s", *ending);
    }
    log_error("cannot tell the format of %s from its ending\n  Give --format, or use one of:%s", path,
              strbuf_text(&endings));
    strbuf_release(&endings);
    return NULL;
}

static int open_output(struct output *output, const char *path, const struct report_settings *settings,
                       const struct text_vec *inputs)
{
    output->format = choose_format(settings, path);
    if (!output->format || report_check_output(path, inputs) < 0)
        return EXIT_USAGE;
    TRY(outfile_open(&output->file, path, 0666, OUTFILE_SAME_OWNER, OUTFILE_SAME_GROUP));
    output->options.view = settings->view;
    write_options_fit(&output->options, output->file.stream);
    if (!output->format->is_binary || !output->options.columns)
        return 0;
    log_error("%s is binary, and no use on a terminal\n  Write it to a file with -o.", output->format->name);
    return EXIT_USAGE;
}

static int write_output(struct output *output, const struct profile *profile)
{
    int error = format_write(output->format, profile, &output->options, output->file.stream);
    return outfile_finish(&output->file, error);
}

static int run_report(void *argument, const struct invocation *call)
{
    const struct report_settings *settings = argument;
    size_t count = MAX(settings->outputs.count, 1);
    struct output *outputs = calloc(count, sizeof(*outputs));
    struct profile *profile = NULL;
    if (!outputs)
        return -ENOMEM;

    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = open_output(&outputs[i], settings->outputs.count ? settings->outputs.items[i] : "-", settings,
                             &call->operands);
    if (status == 0)
        status = report_load(call->operands.items, call->operands.count, &settings->filter, &profile);
    for (size_t i = 0; i < count; i++) {
        if (status == 0)
            status = write_output(&outputs[i], profile);
        else if (outputs[i].file.stream)
            outfile_finish(&outputs[i].file, -ECANCELED);
    }
    profile_free(profile);
    free(outputs);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "turn recordings into a view or an export",
    .usage = "FILE... [OPTIONS]",
    .description = "Several recordings merge into one profile. No privileges are needed.\n"
                   "  pf2-bpf report app.pf2\n"
                   "  pf2-bpf report app.pf2 -o app.html\n"
                   "  pf2-bpf report app.pf2 --metric gvl-blame --frames ruby -f folded",
    .groups = {{"Output", report_options, 0},
               {"View", view_options, offsetof(struct report_settings, view)},
               {"Filters", filter_options, offsetof(struct report_settings, filter)}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .settings_size = sizeof(struct report_settings),
    .defaults = &(const struct report_settings){.format = -1},
    .run = run_report,
};
