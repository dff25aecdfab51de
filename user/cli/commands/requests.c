#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/run/outputs.h"
#include "report/export/json_requests.h"
#include "report/text/text_requests.h"

struct requests_settings {
    enum {
        REQUESTS_BY_ENDING = -1,
        REQUESTS_TEXT,
        REQUESTS_JSON,
    } format;
    struct text_vec outputs;
    int slowest;
    struct filter_settings filter;
};

struct listing {
    const struct requests_settings *settings;
    struct profile *profile;
};

#define FIELD(name) .offset = offsetof(struct requests_settings, name)

static const struct option_spec requests_options[] = {
    {"slowest", 0, "N", "list that many single requests, with their ids", OPTION_COUNT, FIELD(slowest)},
    {"format", 'f', "FORMAT", "what to write (text, or as the output's ending says)", OPTION_CHOICE, FIELD(format),
     .choices = (const char *const[]){[REQUESTS_TEXT] = "text", [REQUESTS_JSON] = "json", NULL}},
    {"output", 'o', "FILE", "where to write it (standard output); may repeat", OPTION_LIST, FIELD(outputs)},
    {0},
};

static const struct format *choose_format(const void *context, const char *path)
{
    const struct format *json = format_by_name("json");
    int chosen = ((const struct listing *)context)->settings->format;
    return chosen == REQUESTS_JSON || (chosen == REQUESTS_BY_ENDING && output_format_of(path) == json)
               ? json
               : format_by_name("text");
}

static int write_output(const void *context, struct output *output)
{
    const struct listing *listing = context;
    write_function *write = output->format == format_by_name("json") ? write_requests_json : write_requests_text;
    output->options.slowest = listing->settings->slowest;
    return write(listing->profile, &output->options, output->file.stream);
}

static int run_requests(void *argument, const struct invocation *call)
{
    const struct requests_settings *settings = argument;
    struct listing listing = {.settings = settings};
    struct outputs outputs = {.choose_format = choose_format, .write = write_output, .context = &listing};

    int status = outputs_open(&outputs, &settings->outputs, &call->operands);
    if (status == 0)
        status = report_load(call->operands.items, call->operands.count, &settings->filter, &listing.profile);
    if (status == 0 && !listing.profile->has_requests)
        log_warn("requests were not recorded\n  Record with this release, and without --no-requests.");
    status = outputs_finish(&outputs, status);
    profile_free(listing.profile);
    return status;
}

const struct command requests_command = {
    .name = "requests",
    .summary = "list endpoints and jobs, and the slowest requests",
    .usage = "FILE|DIR... [OPTIONS]",
    .description = "For each endpoint it gives the count, the percentiles, and where the time went.\n"
                   "  pf2-bpf requests app.pf2\n"
                   "  pf2-bpf requests app.pf2 --label 'endpoint=issues#show' --slowest 5",
    .groups = {{"Output", requests_options, 0},
               {"Filters", filter_options, offsetof(struct requests_settings, filter)}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .settings_size = sizeof(struct requests_settings),
    .defaults = &(const struct requests_settings){.format = REQUESTS_BY_ENDING},
    .run = run_requests,
};
