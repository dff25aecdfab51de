#include "inspect/process/target.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/system/stall.h"
#include "base/text/search.h"

#define MAX_REMEMBERED 32768
#define BOOT_TRIES 15
#define BOOT_REST (20 * NS_PER_MS)
#define NAME_END 48

/* Not the device, which perf and /proc tell differently on overlayfs; the name guards against an inode used again. */
static uint64_t file_key(uint64_t inode, const char *name)
{
    size_t length = strlen(name), kept = MIN(length, NAME_END);
    return hash_bytes(name + length - kept, kept) ^ hash_mix(inode);
}

bool target_files_is_other(const struct target_files *files, uint64_t inode, const char *name)
{
    return map_find(&files->others, file_key(inode, name)) != NULL;
}

void target_files_release(struct target_files *files)
{
    map_release(&files->others);
}

struct examination {
    pid_t pid;
    struct mapping mapping; /* with a path of its own */
    struct ruby_build build;
    uint64_t bias;
    bool is_placed;
};

/* Returns 1 if the file is Ruby, else 0, or why it cannot be opened. */
static int examine_file(void *data)
{
    struct examination *examination = data;
    const struct mapping *mapping = &examination->mapping;
    int fd = maps_open_file(examination->pid, mapping);
    TRY(fd);

    struct elf_file *file = NULL;
    bool is_ruby = elf_file_open(fd, &file) == 0 && ruby_build_detect(file, &examination->build);
    examination->is_placed = is_ruby && elf_file_load_bias(file, mapping->start, mapping->offset, &examination->bias);
    elf_file_close(file);
    return is_ruby;
}

static void end_examination(void *data)
{
    free(((struct examination *)data)->mapping.path);
}

/* 0 if the mapping is the interpreter's, -ENOEXEC if it is not, or why the file cannot be opened. */
static int examine(struct target_files *files, pid_t pid, const struct mapping *mapping, struct target *target,
                   uint64_t *bias)
{
    if (!mapping->executable || !mapping->inode ||
        target_files_is_other(files, mapping->inode, basename(mapping->path)))
        return -ENOEXEC;
    struct examination examination = {.pid = pid, .mapping = *mapping};
    if (!(examination.mapping.path = strdup(mapping->path)))
        return -ENOMEM;
    int is_ruby =
        stall_guard(&(struct stall_call){STALL_FILES, mapping_source(pid, mapping), examine_file, end_examination},
                    &examination, sizeof(examination));
    if (is_ruby != -ETIMEDOUT)
        end_examination(&examination);
    TRY(is_ruby);

    target->build = examination.build;
    *bias = examination.bias;
    if (!is_ruby) {
        if (files->others.count >= MAX_REMEMBERED)
            map_clear(&files->others);
        map_insert(&files->others, file_key(mapping->inode, basename(mapping->path)));
    }
    return examination.is_placed ? 0 : -ENOEXEC;
}

static bool maps_file(const struct mapping_vec *maps, const char *prefix)
{
    vec_each(mapping, maps) {
        if (starts_with(basename(mapping->path), prefix))
            return true;
    }
    return false;
}

static int refuse_unreadable(struct target *target)
{
    target->is_unreadable = true;
    snprintf(target->refusal, sizeof(target->refusal),
             "its memory and files cannot be read without CAP_SYS_PTRACE\n  Run with sudo, or grant that capability.");
    return -EPERM;
}

/* Ruby is known by what a file holds. A name serves only to warn when a likely file cannot be opened. */
static int find_interpreter(struct target_files *files, pid_t pid, struct target *target, uint64_t *bias)
{
    int result = -ENOEXEC;
    vec_each(mapping, &target->maps) {
        int outcome = examine(files, pid, mapping, target, bias);
        if (outcome == 0) {
            target->ruby = mapping;
            return 0;
        }
        const char *name = basename(mapping->path);
        bool is_libruby = starts_with(name, "libruby");
        if (outcome == -ETIMEDOUT && (is_libruby || starts_with(name, "ruby")))
            return outcome;
        if (outcome != -ENOEXEC && is_libruby) {
            snprintf(target->refusal, sizeof(target->refusal),
                     "its libruby cannot be opened: it has been deleted or replaced, or is not ours to read\n"
                     "  Run with sudo, or grant CAP_SYS_PTRACE, CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH.");
            result = -EPERM;
        }
    }
    return result;
}

static void explain(struct target *target, int result, const char *failed)
{
    const char *version = target->build.version_text;
    struct ruby_version oldest, newest;
    ruby_layout_range(&oldest, &newest);

    if (result == -ENOTSUP)
        snprintf(target->refusal, sizeof(target->refusal),
                 "Ruby %s is not supported: this pf2-bpf knows %u.%u to %u.%u\n  For a newer Ruby, upgrade pf2-bpf.",
                 version, oldest.major, oldest.minor, newest.major, newest.minor);
    else if (result == -EPROTO)
        snprintf(target->refusal, sizeof(target->refusal),
                 "this build of Ruby %s is not laid out as expected (%s)\n"
                 "  Upgrade pf2-bpf, or add the layout as docs/rubies.md describes.",
                 version, failed);
    else if (result == -EAGAIN)
        snprintf(target->refusal, sizeof(target->refusal),
                 "it has loaded Ruby %s, but no running VM of that version's layout was found\n"
                 "  It will be profiled if it starts one.",
                 version);
    else if (result == -EPERM)
        refuse_unreadable(target);
}

static int inspect(struct target_files *files, const struct thread_identity *threads, size_t thread_count,
                   struct target *target)
{
    int result = maps_read(target->reader, &target->maps);
    if (result == -EACCES || result == -EPERM)
        return refuse_unreadable(target);
    TRY(result);

    struct ruby_search search = {.pid = target->reader, .thread_count = MIN(thread_count, RUBY_MAX_THREAD_POINTERS)};
    for (size_t i = 0; i < search.thread_count; i++)
        search.thread_pointers[i] = threads[i].thread_pointer;

    TRY(find_interpreter(files, target->reader, target, &search.bias));
    search.build = target->build;
    target->bias = search.bias;
    target->environment = target->build.environment;
    target->environment.address += target->environment.address ? search.bias : 0;
    search.is_musl = maps_file(&target->maps, "ld-musl-") ||
                     !(maps_file(&target->maps, "libc.so.6") || maps_file(&target->maps, "libc-2.") ||
                       maps_file(&target->maps, "ld-linux") || maps_file(&target->maps, "ld-2."));
    search.has_other_collector = maps_file(&target->maps, "librubygc.");

    const char *failed = "";
    result = ruby_find_vm(&search, &target->vm, &target->gc, &failed);
    explain(target, result, failed);
    return result;
}

int target_inspect(struct target_files *files, pid_t pid, const struct thread_identity *threads, size_t thread_count,
                   struct target *target)
{
    *target = (struct target){.reader = thread_count ? (pid_t)threads[0].tid : pid};
    int result = inspect(files, threads, thread_count, target);
    if (result != -ETIMEDOUT)
        return result;
    snprintf(target->refusal, sizeof(target->refusal),
             "a read of its memory or its files does not return: swap or a file system may have stalled\n"
             "  If it is Ruby, it will be profiled once they answer.");
    return -EAGAIN;
}

int target_inspect_patiently(struct target_files *files, pid_t pid, const struct thread_identity *threads,
                             size_t thread_count, struct target *target)
{
    struct timespec rest = clock_timespec(BOOT_REST);
    int result = target_inspect(files, pid, threads, thread_count, target);
    for (int tries = 1; tries < BOOT_TRIES && (result == -EAGAIN || result == -EPROTO); tries++) {
        nanosleep(&rest, NULL);
        target_release(target);
        result = target_inspect(files, pid, threads, thread_count, target);
    }
    return result;
}

void target_release(struct target *target)
{
    maps_release(&target->maps);
}
