#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/history/selection.h"
#include "store/sqlite/reader.h"
#include "support/rendered.h"

static char directory[] = "/tmp/pf2-store-XXXXXX", path[64];
static struct synthetic made;
static struct profile *profile;

static void set_up(void)
{
    cr_assert_not_null(mkdtemp(directory));
    snprintf(path, sizeof(path), "%s/out.pf2", directory);
}

/* Returns how many there were. */
static int remove_files(void)
{
    DIR *entries = opendir(directory);
    int count = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        count += unlinkat(dirfd(entries), entry->d_name, 0) == 0;
    if (entries)
        closedir(entries);
    return count;
}

static void tear_down(void)
{
    profile_free(profile);
    remove_files();
    rmdir(directory);
}

TestSuite(store_writer, .init = set_up, .fini = tear_down);

static uint32_t begin(const char *where)
{
    synthetic_begin(&made, where);
    return synthetic_thread(&made, synthetic_process(&made, 100, "app"), 101, "worker");
}

static void load_file(void)
{
    profile_free(profile);
    cr_assert_eq(selection_load(&(struct selection){(const char *[]){path}, .path_count = 1}, &profile), 0);
}

Test(store_writer, a_closed_recording_is_one_private_file)
{
    struct stat status;
    synthetic_sample(&made, begin(path), "a;b", 10 * MS);
    synthetic_finish(&made);

    load_file();
    cr_assert(profile->is_complete);
    cr_assert_str_eq(folded(profile), "a;b 10000\n");
    cr_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
    cr_assert_eq(remove_files(), 1);
}

Test(store_writer, without_a_commit_an_earlier_file_stays)
{
    synthetic_sample(&made, begin(path), "earlier", 10 * MS);
    synthetic_finish(&made);
    synthetic_sample(&made, begin(path), "later", 10 * MS);
    cr_assert_eq(store_close(made.writer), 0);

    load_file();
    cr_assert_str_eq(folded(profile), "earlier 10000\n");
    cr_assert_eq(remove_files(), 1);
}

Test(store_writer, a_reader_sees_each_commit_while_it_is_written)
{
    uint32_t thread = begin(path);
    for (int64_t commits = 1; commits <= 3; commits++) {
        synthetic_sample(&made, thread, "a", 10 * MS);
        cr_assert_eq(store_commit(made.writer, made.now), 0);
        load_file();
        cr_assert_eq(profile_total(profile, METRIC_CPU), commits * 10 * MS);
        cr_assert_not(profile->is_complete);
    }
    synthetic_finish(&made);
}

Test(store_writer, a_killed_writer_leaves_what_it_committed)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        uint32_t thread = begin(path);
        for (int i = 0; i < 3; i++) {
            synthetic_sample(&made, thread, "kept", 10 * MS);
            store_commit(made.writer, made.now);
        }
        /* More than the cache holds, so that uncommitted pages reach the log. */
        for (int i = 0; i < 60000; i++)
            synthetic_sample(&made, thread, "dropped", 10 * MS);
        raise(SIGKILL);
    }
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);

    load_file();
    cr_assert_not(profile->is_complete);
    cr_assert_str_eq(folded(profile), "kept 30000\n");
}

/* As a user would who copies a live recording with its log, and without its index. */
Test(store_writer, reading_leaves_a_log_without_its_index_in_place)
{
    char side[sizeof(path) + 8];
    synthetic_sample(&made, begin(path), "a", 10 * MS);
    cr_assert_eq(store_commit(made.writer, made.now), 0);
    snprintf(side, sizeof(side), "%s-shm", path);
    cr_assert_eq(unlink(side), 0);

    load_file();
    snprintf(side, sizeof(side), "%s-wal", path);
    cr_assert_eq(access(side, F_OK), 0);
    store_close(made.writer);
}

/* A quota takes the same way: SQLite has a code of its own for ENOSPC alone. */
Test(store_writer, a_commit_that_cannot_be_written_gives_its_cause, .init = cr_redirect_stderr)
{
    uint32_t thread = begin(path), stack = synthetic_stack(&made, "a");
    int error = 0;
    cr_assert_eq(store_commit(made.writer, made.now), 0);
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, RLIM_INFINITY}), 0);
    for (int commits = 0; commits < 1000 && error == 0; commits++) {
        for (int i = 0; i < 1000; i++)
            store_add_sample(made.writer,
                             &(struct sample_event){SAMPLE_CPU, thread, stack, 0, made.now++, .weight = 1});
        error = store_commit(made.writer, made.now);
    }
    cr_assert_eq(error, -EFBIG, "%s", strerror(-error));
    cr_assert_eq(store_close(made.writer), -EFBIG);
    load_file();
    cr_assert_gt(profile_total(profile, METRIC_CPU), 0);
}

Test(store_writer, a_full_store_keeps_its_error_and_its_commits, .init = cr_redirect_stderr)
{
    struct store_reader *reader;
    uint32_t thread = begin(NULL), stack = synthetic_stack(&made, "a");
    int64_t committed = 0;
    cr_assert_eq(store_limit(made.writer, 200000), 0);
    for (; committed < 100000; committed += 1000) {
        for (int i = 0; i < 1000; i++)
            store_add_sample(made.writer,
                             &(struct sample_event){SAMPLE_CPU, thread, stack, 0, made.now++, .weight = 1});
        if (store_commit(made.writer, made.now) < 0)
            break;
    }
    cr_assert_eq(store_add_loss(made.writer, LOSS_TICKS, 1), -ENOSPC);
    cr_assert_eq(store_open_writer(made.writer, &reader), 0);
    cr_assert_eq(profile_load(&reader, 1, NULL, &profile), 0);
    store_reader_free(reader);

    cr_assert_gt(committed, 0);
    cr_assert_eq(profile_total(profile, METRIC_CPU), committed);
}

Test(store_writer, an_idle_thread_costs_one_span)
{
    uint32_t thread = begin(NULL);
    for (int64_t tick = 0; tick < 500; tick++) {
        synthetic_span(&made, "a;c:sleep",
                       (struct span_event){thread, 0, 0, THREAD_BLOCKED, 1, 1, tick * MS, .duration = MS});
        if (tick % 10 == 0)
            store_commit(made.writer, made.end);
    }
    profile = synthetic_load(&made, NULL);
    cr_assert_eq(profile->spans.count, 1);
    cr_assert(profile->spans.items->duration == 500 * MS && profile->spans.items->ticks == 500);
}

Test(store_writer, spans_in_any_order_keep_their_weight)
{
    uint32_t thread = begin(NULL), stacks[] = {synthetic_stack(&made, "a"), synthetic_stack(&made, "b")};
    int64_t wall[2] = {0}, blame = 0;
    unsigned seed = 1;
    for (int64_t tick = 0; tick < 2000; tick++) {
        int which = rand_r(&seed) % 4 == 0;
        int64_t start = (rand_r(&seed) % 10 ? tick : tick / 2) * MS, duration = rand_r(&seed) % 10 ? MS : 0;
        synthetic_span(&made, NULL,
                       (struct span_event){thread, stacks[which], .start = start, duration, .gvl_blame = tick});
        wall[which] += duration / NS_PER_US;
        blame += tick;
        for (int commits = tick % 100 ? tick % 7 == 0 : 12; commits > 0; commits--)
            store_commit(made.writer, made.end);
    }
    char expected[64];
    snprintf(expected, sizeof(expected), "a %ld\nb %ld\n", wall[0], wall[1]);
    profile = synthetic_load(&made, NULL);
    cr_assert_str_eq(folded(profile, .metric = METRIC_WALL), expected);
    cr_assert_eq(profile_total(profile, METRIC_GVL_BLAME), blame);
}

Test(store_writer, a_stack_past_the_limit_keeps_its_leaf_end)
{
    struct strbuf frames = {0};
    for (int i = 0; i < STORE_MAX_DEPTH + 5; i++)
        strbuf_printf(&frames, "%sf%d", i ? ";" : "", i);
    synthetic_sample(&made, begin(NULL), frames.data, MS);
    profile = synthetic_load(&made, NULL);

    const char *text = folded(profile);
    cr_assert_eq(strncmp(text, "[truncated];f6;", strlen("[truncated];f6;")), 0);
    cr_assert_not_null(strstr(text, ";f8196 1000\n"));
    strbuf_release(&frames);
}

Test(store_writer, long_text_is_cut_between_characters)
{
    struct strbuf name = {0};
    for (int i = 0; i < 2000; i++)
        strbuf_add(&name, "\xe6\x97\xa5");
    synthetic_sample(&made, begin(NULL), name.data, MS);
    profile = synthetic_load(&made, NULL);
    strbuf_truncate(&name, 4095);
    cr_assert_str_eq(profile->functions.items->name, name.data);
    strbuf_release(&name);
}

/* A frame that remembers its id, and a stack's id, must both outlast the writer's memory of them. */
Test(store_writer, ids_stay_good_when_the_writer_forgets)
{
    struct frame root = {.name = "root"}, leaf = {.name = "leaf", .path = "/a.rb"};
    uint32_t thread = begin(NULL), early, stack;
    cr_assert_eq(
        store_intern_stack(made.writer, (struct frame *[]){&root, &(struct frame){.name = "early"}}, 2, &early), 0);
    for (int32_t line = 1; line <= 70000; line++) {
        leaf.line = line;
        leaf.memo.writer = 0;
        synthetic_check(store_intern_stack(made.writer, (struct frame *[]){&root, &leaf}, 2, &stack));
        store_add_sample(made.writer, &(struct sample_event){SAMPLE_CPU, thread, stack, 0, made.now, .weight = 1000});
    }
    store_add_sample(made.writer, &(struct sample_event){SAMPLE_CPU, thread, early, 0, made.now, .weight = 1000});
    profile = synthetic_load(&made, NULL);
    cr_assert_str_eq(folded(profile), "root;early 1\nroot;leaf 70000\n");
}

Test(store_writer, a_stack_is_copied_into_the_next_recording)
{
    struct synthetic first;
    uint32_t thread = begin(NULL), copy;
    synthetic_stack(&made, "other;frames");
    synthetic_begin(&first, NULL);
    synthetic_stack(&first, "a@/a.rb:3;b@/b.rb:4;longer");
    uint32_t stack = synthetic_stack(&first, "a@/a.rb:3;b@/b.rb:4;n:read;k:vfs_read");

    cr_assert_eq(store_copy_stack(made.writer, first.writer, stack, &copy), 0);
    store_close(first.writer);
    store_add_sample(made.writer, &(struct sample_event){SAMPLE_CPU, thread, copy, 0, made.now, .weight = MS});
    profile = synthetic_load(&made, NULL);
    cr_assert_str_eq(folded(profile, .lines = true), "a (/a.rb:3);b (/b.rb:4);read;vfs_read_[k] 1000\n");
    cr_assert_str_eq(profile->modules.items->build_id, synthetic_libc.build_id);
}
