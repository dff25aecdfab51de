#include "cli/run/record_outputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text/parse.h"
#include "cli/run/outputs.h"
#include "store/sqlite/reader.h"

#define RECORDING_ENDING ".pf2"
#define EXPORT_MODE 0600
#define MAX_NAMESAKES 1000

static int refuse_ending(const char *path)
{
    struct strbuf endings = output_endings();

    log_error("cannot tell a format from the name %s\n  End it in one of: " RECORDING_ENDING "%s", path,
              strbuf_text(&endings));
    strbuf_release(&endings);
    return -EINVAL;
}

int record_outputs_plan(struct record_outputs *outputs, const struct text_vec *paths, const struct format *chosen)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        const struct format *format = parse_has_ending(path, RECORDING_ENDING) ? NULL : chosen ?: output_format_of(path);
        if (format) {
            outputs->takes_stdout |= strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
            TRY(vec_push(&outputs->exports, (struct export_file){.path = path, .format = format}));
        } else if (!parse_has_ending(path, RECORDING_ENDING)) {
            return refuse_ending(path);
        } else if (outputs->recording) {
            log_error("there are two recordings, %s and %s\n  Name one, and copy it afterwards.", outputs->recording,
                      path);
            return -EINVAL;
        } else {
            outputs->recording = path;
        }
    }
    if (!chosen || outputs->exports.count)
        return 0;
    outputs->takes_stdout = true;
    return vec_push(&outputs->exports, (struct export_file){.path = "-", .format = chosen});
}

void default_name_take(char name[DEFAULT_NAME_SIZE], const char *ending)
{
    time_t now = time(NULL);
    struct tm local;
    size_t stem = strftime(name, DEFAULT_NAME_SIZE, "pf2-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    int fd = -1;

    errno = EEXIST;
    for (int number = 1; fd < 0 && errno == EEXIST && number < MAX_NAMESAKES; number++) {
        if (number == 1)
            snprintf(name + stem, DEFAULT_NAME_SIZE - stem, "%s", ending);
        else
            snprintf(name + stem, DEFAULT_NAME_SIZE - stem, "-%d%s", number, ending);
        fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (fd >= 0) /* else the writer will say why it cannot write here */
        close(fd);
}

void default_name_release(const char *name)
{
    struct stat status;

    if (*name && lstat(name, &status) == 0 && status.st_size == 0)
        unlink(name);
}

static int close_export(struct export_file *export, int error)
{
    error = outfile_finish_durably(&export->file, error);
    export->is_written = error == 0;
    return error;
}

static int open_export(struct export_file *export, const struct user *owner)
{
    TRY(outfile_open(&export->file, export->path, EXPORT_MODE, owner->uid, owner->gid));
    return output_suits(export->format, export->file.stream) ? 0 : -EINVAL;
}

int record_outputs_open(struct record_outputs *outputs, const struct user *owner)
{
    vec_each(export, &outputs->exports)
        TRY(open_export(export, owner));
    if (!outputs->recording && outputs->exports.count == 0 && !outputs->needs_no_file) {
        default_name_take(outputs->default_name, RECORDING_ENDING);
        outputs->recording = outputs->default_name;
    }
    return store_create(outputs->recording, owner->uid, owner->gid, &outputs->writer);
}

bool record_outputs_go_on_in_memory(struct record_outputs *outputs)
{
    struct store_writer *next;

    if (!outputs->recording || outputs->exports.count == 0 || outputs->recording_error)
        return false;
    outputs->recording_error = store_finish(outputs->writer, true);
    if (!outputs->recording_error || store_create(NULL, 0, 0, &next) < 0)
        return false;
    store_open_writer(outputs->writer, &outputs->salvaged);
    outputs->writer = next;
    log_warn("recording goes on in memory for the other outputs, which will lack the last second or two");
    return true;
}

int record_outputs_close(struct record_outputs *outputs, struct profile **profile)
{
    struct store_writer *writer = outputs->writer;
    struct store_reader *readers[2] = {outputs->salvaged, NULL};
    size_t count = outputs->salvaged ? 1 : 0;

    outputs->writer = NULL;
    outputs->recording_error = outputs->recording_error ?: store_finish(writer, true);
    if (!profile)
        return store_close(writer);

    int result = store_open_writer(writer, &readers[count]);
    if (result == 0 || count > 0)
        result = profile_load(readers, count + (result == 0), NULL, profile);
    store_reader_free(readers[count]);
    return result;
}

int record_outputs_export(struct record_outputs *outputs, const struct profile *profile,
                          const struct write_options *options)
{
    int first_error = 0;

    vec_each(export, &outputs->exports) {
        int result = close_export(export, format_write(export->format, profile, options, export->file.stream));
        first_error = first_error ?: result;
    }
    return first_error;
}

void record_outputs_release(struct record_outputs *outputs)
{
    store_close(outputs->writer);
    store_reader_free(outputs->salvaged);
    default_name_release(outputs->default_name);
    vec_each(export, &outputs->exports)
        if (export->file.stream)
            close_export(export, -ECANCELED);
    vec_release(&outputs->exports);
}
