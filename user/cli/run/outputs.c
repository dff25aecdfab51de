#include "cli/run/outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system/same_file.h"
#include "base/text/search.h"
#include "report/history/save.h"

const struct format *output_format_of(const char *path)
{
    const struct format *format = format_by_path(path);
    bool is_stream = strcmp(path, "-") == 0 || starts_with(path, "/dev/");
    return !format && is_stream ? format_by_name("text") : format;
}

struct strbuf output_endings(void)
{
    struct strbuf endings = {0};
    for (const struct format *format = formats; format->name; format++)
        for (size_t i = 0; i < ARRAY_SIZE(format->endings) && format->endings[i]; i++)
            strbuf_printf(&endings, " %s", format->endings[i]);
    return endings;
}

bool output_suits(const struct format *format, FILE *stream)
{
    if (!format->is_binary || !isatty(fileno(stream)))
        return true;
    log_error("%s is binary, and no use on a terminal\n  Write it to a file with -o.", format->name);
    return false;
}

static bool would_destroy(const char *path, const struct text_vec *inputs)
{
    struct stat target, source;
    if (stat(path, &target) != 0)
        return false;
    vec_each(input, inputs) {
        if (stat(*input, &source) == 0 && same_file(&source, &target)) {
            log_error("cannot write %s: it is the recording to be read\n  Give -o another name.", path);
            return true;
        }
    }
    return false;
}

static int open_output(struct outputs *outputs, const char *path, const struct text_vec *inputs)
{
    struct output *output = &outputs->opened.items[outputs->opened.count];

    *output = (struct output){.format = outputs->choose_format(outputs->context, path)};
    if (!output->format || would_destroy(path, inputs))
        return EXIT_USAGE;
    TRY(outfile_open(&output->file, path, output->format == &recording_format ? 0600 : 0666, OUTFILE_SAME_OWNER,
                     OUTFILE_SAME_GROUP));
    outputs->opened.count++;
    write_options_fit(&output->options, output->file.stream);
    return output_suits(output->format, output->file.stream) ? 0 : EXIT_USAGE;
}

int outputs_open(struct outputs *outputs, const struct text_vec *paths, const struct text_vec *inputs)
{
    size_t count = MAX(paths->count, 1);

    TRY(vec_reserve(&outputs->opened, count));
    for (size_t i = 0; i < count; i++) {
        int status = open_output(outputs, paths->count ? paths->items[i] : "-", inputs);
        if (status == EXIT_USAGE)
            return status;
        outputs->error = outputs->error ?: status;
    }
    return outputs->opened.count ? 0 : outputs->error;
}

int outputs_finish(struct outputs *outputs, int status)
{
    /* Files go first: a pipe whose reader has left ends the program. */
    for (int streams = 0; streams <= 1; streams++) {
        vec_each(output, &outputs->opened) {
            if (!output->file.stream || (!streams && output->file.directory < 0))
                continue;
            int error = outfile_finish(&output->file, status ? -ECANCELED : outputs->write(outputs->context, output));
            outputs->error = outputs->error ?: error;
        }
    }
    vec_release(&outputs->opened);
    return status ?: outputs->error;
}
