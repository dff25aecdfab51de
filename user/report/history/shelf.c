#include "report/history/shelf.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text/units.h"
#include "report/load/load_stacks.h"
#include "store/sqlite/reader.h"

/* Opens a file and, with a loader, reads it. Returns 1 if the file is to blame for a failure, and notes that. */
static int visit(struct shelf *shelf, struct volume *volume, struct loader *loader)
{
    struct store_reader *reader = NULL;
    struct strbuf messages = {0};
    uint32_t id;

    struct strbuf *outer = log_divert(&messages);
    int error = store_open(volume->path, &reader) ?: loader ? loader_add(loader, reader) : 0;
    log_divert(outer);
    if (reader) {
        const struct store_info *info = store_reader_info(reader);
        *volume = (struct volume){volume->path, info->recording.unix_start, info->recording.unix_start + info->end,
                                  info->recording.grain, info->size};
    }
    store_reader_free(reader);

    bool is_bad = error < 0 && error != -ENOMEM && error != -E2BIG;
    strbuf_truncate(&messages, messages.length - (messages.length && messages.data[messages.length - 1] == '\n'));
    if (is_bad && !shelf->first_error) {
        shelf->first_error = error;
        strbuf_add(&shelf->complaint, strbuf_text(&messages));
    } else if (!is_bad && loader && messages.length) {
        log_warn("%s", strbuf_text(&messages));
    }
    strbuf_release(&messages);
    return is_bad ? intern_string(&shelf->bad, volume->path, &id) < 0 ? -ENOMEM : 1 : error;
}

int shelf_add(struct shelf *shelf, const char *folder, const char *name)
{
    struct volume volume = {0};
    uint32_t id;

    if (asprintf(&volume.path, "%s%s%s", folder ?: "", folder ? "/" : "", name) < 0)
        return -ENOMEM;
    int result = intern_find(&shelf->bad, volume.path, strlen(volume.path), &id) ? 1 : visit(shelf, &volume, NULL) ?: vec_push(&shelf->volumes, volume);
    if (result)
        free(volume.path);
    return result < 0 ? result : !result;
}

void shelf_truncate(struct shelf *shelf, size_t count)
{
    while (shelf->volumes.count > count)
        free(shelf->volumes.items[--shelf->volumes.count].path);
}

static int compare_volumes(const void *left, const void *right)
{
    return COMPARE(((const struct volume *)left)->start, ((const struct volume *)right)->start);
}

static int note_bad_files(const struct shelf *shelf, struct profile *profile)
{
    int64_t count = (int64_t)intern_count(&shelf->bad);
    const char *complaint = strbuf_text(&shelf->complaint);
    struct strbuf text = {0};

    strbuf_printf(&text, "%s %s passed over%s: ", units_exact(count).text, plural(count, "file was", "files were"),
                  plural(count, "", ". The first"));
    strbuf_add_utf8(&text, complaint, strcspn(complaint, "\n"));
    strbuf_add(&text, ".");
    log_warn("%s", strbuf_text(&text));

    struct note_event note = {PROFILE_NONE, NOTE_PASSED_OVER, strbuf_text(&text), 0};
    int error = text.failed ? -ENOMEM : profile_keep_text(profile, &note.text) ?: vec_push(&profile->notes, note);
    strbuf_release(&text);
    return error;
}

/* One file is open at a time: an agent may have left thousands. */
int shelf_load(struct shelf *shelf, const struct profile_filter *filter, const struct load_plan *plan,
               struct profile **out)
{
    struct loader *loader;
    int error = loader_new(filter, plan, &loader);

    vec_sort(&shelf->volumes, compare_volumes);
    vec_each(volume, &shelf->volumes)
        error = error ?: shelf->stop && *shelf->stop ? -ECANCELED : visit(shelf, volume, loader);
    TRY(loader_finish(loader, error > 0 ? -EAGAIN : error, out));
    if (!shelf->first_error || note_bad_files(shelf, *out) == 0)
        return 0;
    profile_free(*out);
    *out = NULL;
    return -ENOMEM;
}

int shelf_complain(const struct shelf *shelf)
{
    log_error("%s", strbuf_text(&shelf->complaint));
    return shelf->first_error;
}

void shelf_release(struct shelf *shelf)
{
    shelf_truncate(shelf, 0);
    vec_release(&shelf->volumes);
    intern_release(&shelf->bad);
    strbuf_release(&shelf->complaint);
}
