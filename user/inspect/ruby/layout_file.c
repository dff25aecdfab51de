#include "inspect/ruby/layout_file.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text/search.h"

#define LARGEST_FILE 65536
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define PUNCTUATION " \t\r\n{},"
#define FIELD(name)                                                                                                    \
    {                                                                                                                  \
#name, offsetof(struct ruby_layout, name)                                                                      \
    }

static const struct {
    const char *name;
    size_t offset;
} fields[] = {FIELD(nil),
              FIELD(last_operator_id),
              FIELD(singleton_flag),
              FIELD(old_flags),
              FIELD(moved_destination),
              FIELD(string_embedded_bytes),
              FIELD(array_embedded_length_mask),
              FIELD(vm_main_thread),
              FIELD(vm_main_ractor),
              FIELD(vm_ractors),
              FIELD(vm_lock_owner),
              FIELD(vm_objspace),
              FIELD(vm_shapes),
              FIELD(ractor_node),
              FIELD(ractor_threads),
              FIELD(ractor_owner),
              FIELD(ractor_queue),
              FIELD(ractor_is_running),
              FIELD(ractor_mn_enabled),
              FIELD(ractor_cache),
              FIELD(cache_is_pointer),
              FIELD(cache_page),
              FIELD(cache_stride),
              FIELD(thread_size),
              FIELD(thread_self),
              FIELD(thread_ractor),
              FIELD(thread_vm),
              FIELD(thread_ec),
              FIELD(thread_name),
              FIELD(thread_queue_node),
              FIELD(thread_native),
              FIELD(thread_id),
              FIELD(thread_wait_flags),
              FIELD(thread_wait_fd),
              FIELD(thread_wanted_mutex),
              FIELD(thread_held_mutexes),
              FIELD(thread_scheduler),
              FIELD(thread_root_fiber),
              FIELD(thread_blocking),
              FIELD(ec_thread),
              FIELD(ec_fiber),
              FIELD(frame_size),
              FIELD(data_embedded_flag),
              FIELD(hash_table),
              FIELD(mutex_owner),
              FIELD(mutex_names_fiber),
              FIELD(body_first_line),
              FIELD(first_line_is_fixnum),
              FIELD(body_parent),
              FIELD(body_lines),
              FIELD(body_line_count),
              FIELD(body_line_index),
              FIELD(line_entry_size),
              FIELD(body_attributes),
              FIELD(c_trace_attribute),
              FIELD(internal_is_c_method),
              FIELD(class_path),
              FIELD(class_attached),
              FIELD(class_permanent),
              FIELD(class_permanent_mask),
              FIELD(class_extension),
              FIELD(class_table),
              FIELD(class_variables),
              FIELD(class_super)};

_Static_assert(ARRAY_SIZE(fields) * sizeof(uint16_t) == sizeof(struct ruby_layout), "each field needs its name here");

/* Braces and commas say nothing that the order of the words does not. */
static const char *next_word(const char *text)
{
    for (text += strspn(text, PUNCTUATION); starts_with(text, "/*") && after(text, "*/");)
        text = after(text, "*/") + strspn(after(text, "*/"), PUNCTUATION);
    return text;
}

static bool take_number(const char **text, unsigned *number)
{
    char *end;
    unsigned long value = strtoul(*text, &end, 10);
    if (!isdigit((unsigned char)**text) || value > UINT16_MAX || isalpha((unsigned char)*end))
        return false;
    *number = value;
    *text = next_word(end);
    return true;
}

static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    bool is_there =
        strncasecmp(*text, word, length) == 0 && !isalnum((unsigned char)(*text)[length]) && (*text)[length] != '_';
    *text = is_there ? next_word(*text + length) : *text;
    return is_there;
}

static const char *take_field(const char **text, struct ruby_layout *layout)
{
    size_t i = 0;
    unsigned value;

    for (++*text; i < ARRAY_SIZE(fields) && !take_word(text, fields[i].name);)
        i++;
    if (i == ARRAY_SIZE(fields))
        return "the name of a field";
    *text = **text == '=' ? next_word(*text + 1) : *text;
    if (!take_number(text, &value))
        return "a number below 65536";
    memcpy((char *)layout + fields[i].offset, &(uint16_t){value}, sizeof(uint16_t));
    return NULL;
}

const char *layout_file_parse(const char **text, struct layout_row *row)
{
    static const char *const platforms[] = {"RUBY_ON_X86_64", "RUBY_ON_ARM64", "RUBY_ON_MUSL"};
    const char *start = *text = next_word(*text), *problem = NULL;

    *row = (struct layout_row){0};
    if (!take_number(text, &row->version.major) || !take_number(text, &row->version.minor) ||
        !take_number(text, &row->version.patch))
        return "a version such as {{4, 0, 7}";
    while (row->platform < ARRAY_SIZE(platforms) && !take_word(text, platforms[row->platform]))
        row->platform++;
    if (row->platform == ARRAY_SIZE(platforms))
        return "RUBY_ON_X86_64, RUBY_ON_ARM64 or RUBY_ON_MUSL";
    while (!problem && **text == '.')
        problem = take_field(text, &row->layout);
    if (problem || (ruby_gc_layout_of(row->version) && row->layout.frame_size && row->layout.thread_size &&
                    row->layout.line_entry_size))
        return problem;
    *text = start;
    return ruby_gc_layout_of(row->version) ? "a whole row"
                                           : "a minor release that pf2-bpf knows: a new one needs a new pf2-bpf";
}

static int add_rows(const char *path, const char *text)
{
    const char *at = text + (starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0), *problem;
    struct layout_row row;
    int line = 1;

    do {
        problem = layout_file_parse(&at, &row) ?: ruby_layout_add(&row) ? NULL : "no further row";
    } while (!problem && *at);
    for (; problem && text < at; text++)
        line += *text == '\n';
    if (problem)
        log_error("%s:%d: expected %s", path, line, problem);
    return problem ? -EINVAL : 0;
}

int layout_file_load(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(1, LARGEST_FILE + 1) : NULL;
    size_t size = text ? fread(text, 1, LARGEST_FILE, file) : 0;
    int error = !text || ferror(file) ? -errno : size == LARGEST_FILE ? -EFBIG : 0;

    if (error < 0)
        log_error("cannot read %s: %s", path, strerror(-error));
    else if (text)
        error = add_rows(path, text);
    if (file)
        fclose(file);
    free(text);
    return error;
}
