#include <criterion/criterion.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/confined.h"
#include "inspect/proc/process.h"

#define MEMORY ((size_t)64 << 20)
#define LONG_REPLY 1000000

static int run(confined_work *work, void *context)
{
    struct strbuf reply = {0};
    int result = confined_run(work, context, &(struct confined_budget){MEMORY, .cpu = NS_PER_S}, &reply);

    strbuf_release(&reply);
    cr_assert(waitpid(-1, NULL, WNOHANG) < 0, "a child is left");
    return result;
}

static int count_up(void *count, struct strbuf *reply)
{
    for (int *next = count; reply->length < LONG_REPLY; ++*next)
        strbuf_add_char(reply, (char)*next);
    return -EDOM;
}

Test(confined, gives_the_reply_and_the_result_and_changes_nothing_here)
{
    struct confined_budget budget = {MEMORY, .cpu = 30 * NS_PER_S};
    struct strbuf reply = {0};
    int count = 7;

    cr_assert_eq(confined_run(count_up, &count, &budget, &reply), -EDOM);
    cr_assert_eq(count, 7);
    cr_assert_eq(reply.length, LONG_REPLY);
    cr_assert_eq(reply.data[LONG_REPLY - 1], (char)(7 + LONG_REPLY - 1));
    cr_assert_lt(budget.cpu, 30 * NS_PER_S);

    budget.cpu = 0;
    cr_assert_eq(confined_run(count_up, &count, &budget, &reply), -E2BIG);
    strbuf_release(&reply);
}

static int open_one(void *path, struct strbuf *reply)
{
    (void)reply;
    return open(path, O_RDONLY | O_CLOEXEC) < 0 ? -errno : 0;
}

static int use_one(void *fd, struct strbuf *reply)
{
    (void)reply;
    return write(*(int *)fd, "", 0) < 0 ? -errno : 0;
}

Test(confined, has_no_file_and_can_open_none)
{
    cr_assert_eq(run(open_one, "/dev/null"), -EPERM);
    cr_assert_eq(run(use_one, &(int){STDERR_FILENO}), -EBADF);
}

static int reach_out(void *parent, struct strbuf *reply)
{
    (void)reply;
    bool is_barred = kill(*(pid_t *)parent, 0) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM;
    return is_barred ? 0 : -EDOM;
}

static int write_to(void *shared, struct strbuf *reply)
{
    (void)reply;
    *(volatile char *)shared = 1;
    return 0;
}

Test(confined, reaches_no_process_and_no_shared_memory)
{
    char *shared = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    cr_assert_eq(run(reach_out, &(pid_t){getpid()}), 0);
    cr_assert_eq(run(write_to, shared), -ECHILD);
    cr_assert_eq(*shared, 0);
}

static int spin(void *context, struct strbuf *reply);

static void *run_spinner(void *result)
{
    *(int *)result = run(spin, NULL);
    return NULL;
}

/* The status of our child, once it has its filter, which comes last. */
static bool read_childs_status(struct strbuf *status)
{
    struct pid_vec family = {0};
    cr_assert(vec_push(&family, getpid()) == 0 && process_add_descendants(&family) == 0);
    strbuf_truncate(status, 0);
    if (family.count > 1)
        process_read_file(family.items[1], "status", 16384, status);
    vec_release(&family);
    return strstr(strbuf_text(status), "Seccomp:\t2") && strstr(strbuf_text(status), "CapPrm:\t0000000000000000");
}

Test(confined, has_no_right_of_ours_as_the_kernel_tells_it, .timeout = 50)
{
    static const char *const lines[] = {
        "Uid:\t65533\t65533\t65533\t65533", "Gid:\t65533\t65533\t65533\t65533", "Groups:\t \n",
        "CapEff:\t0000000000000000",        "CapAmb:\t0000000000000000",        "NoNewPrivs:\t1"};
    struct strbuf status = {0};
    pthread_t thread;
    int result;

    if (setgroups(1, &(gid_t){4}) != 0)
        cr_skip_test("only root has rights to give up");
    pthread_create(&thread, NULL, run_spinner, &result);
    while (!read_childs_status(&status) || !strstr(status.data, "NoNewPrivs:\t1"))
        usleep(1000);
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        cr_assert(strstr(status.data, lines[i]), "no %s in\n%s", lines[i], status.data);
    pthread_join(thread, NULL);
    strbuf_release(&status);
}

static int map_some(void *size, struct strbuf *reply)
{
    (void)reply;
    return mmap(NULL, *(size_t *)size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -errno : 0;
}

Test(confined, gets_its_memory_and_no_more)
{
    cr_assert_eq(run(map_some, &(size_t){MEMORY / 2}), 0);
    cr_assert_eq(run(map_some, &(size_t){MEMORY * 2}), -ENOMEM);
}

static int trap(void *context, struct strbuf *reply)
{
    (void)context, (void)reply;
    __builtin_trap();
}

static int spin(void *context, struct strbuf *reply)
{
    (void)context, (void)reply;
    while (clock_now() > 0)
        continue;
    return 0;
}

Test(confined, a_crash_or_an_endless_loop_is_an_error, .timeout = 50)
{
    cr_assert_eq(run(trap, NULL), -ECHILD);
    cr_assert_eq(run(spin, NULL), -ECHILD);
}

Test(confined, works_where_children_are_reaped_unasked)
{
    signal(SIGCHLD, SIG_IGN);
    cr_assert_eq(run(map_some, &(size_t){1}), 0);
}
