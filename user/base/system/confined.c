#include "base/system/confined.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/progress.h"
#include "base/system/sandbox.h"

#define PROGRESS_PERIOD (100 * NS_PER_MS)
#define PATIENCE_SECONDS 60 /* for a child that uses no CPU */

/* It comes before the reply. The exit status would not do: whoever reaps orphans may get that first. */
struct outcome {
    int64_t result, cpu;
    uint64_t size;
    uint64_t done, total; /* with a total it only tells of progress */
};

static int reply_fd; /* in the child */

static size_t mapped_bytes(void)
{
    char text[32] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        _exit(EXIT_FAILURE);
    return strtoull(text, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

/* It fails only if the limit is lower already. */
static void limit(int resource, rlim_t most)
{
    setrlimit(resource, &(struct rlimit){most, most});
}

static void confine(int kept_fd, const struct confined_budget *budget)
{
    sigset_t signals;

    sigfillset(&signals); /* a fault kills even when it is blocked, and runs no handler */
    sigdelset(&signals, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    alarm(PATIENCE_SECONDS);

    if (sandbox_unmap_shared() < 0)
        _exit(EXIT_FAILURE);
    size_t memory = mapped_bytes() + budget->memory;
    int last = MAX(kept_fd, MAX(budget->files[0], budget->files[1]));
    for (int fd = 0; fd < last; fd++) {
        if (fd != kept_fd && (!fd || (fd != budget->files[0] && fd != budget->files[1])))
            close(fd);
    }
    close_range(last + 1, ~0U, 0);
    limit(RLIMIT_AS, memory);
    limit(RLIMIT_CPU, (budget->cpu + NS_PER_S - 1) / NS_PER_S);
    limit(RLIMIT_NOFILE, 0);
    if (sandbox_enter(budget->files[0]) < 0)
        _exit(EXIT_FAILURE);
}

static bool send_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t sent; size > 0; bytes += sent, size -= sent)
        if ((sent = write(fd, bytes, size)) <= 0)
            return false;
    return true;
}

void confined_progress(uint64_t done, uint64_t total)
{
    static int64_t due;
    if (clock_now() < due)
        return;
    due = clock_now() + PROGRESS_PERIOD;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
    if (!send_all(reply_fd, (const char *)&(struct outcome){.done = done, total}, sizeof(struct outcome)))
        _exit(EXIT_FAILURE);
}

_Noreturn static void run_child(int fd, confined_work *work, void *context, const struct confined_budget *budget)
{
    struct strbuf reply = {0};

    confine(reply_fd = fd, budget);
    int result = work(context, &reply);
    struct outcome outcome = {reply.failed ? -ENOMEM : result, clock_read(CLOCK_PROCESS_CPUTIME_ID),
                              .size = reply.length};
    _exit(!send_all(fd, (const char *)&outcome, sizeof(outcome)) || !send_all(fd, reply.data, reply.length));
}

static bool await_outcome(int fd, const struct confined_budget *budget, struct outcome *outcome)
{
    struct progress progress = {.what = budget->progress};
    bool is_whole;
    while ((is_whole = TEMP_FAILURE_RETRY(read(fd, outcome, sizeof(*outcome))) == sizeof(*outcome)) && outcome->total &&
           progress.what) {
        progress.done = MIN(outcome->done, outcome->total);
        progress.total = outcome->total;
        progress_show(&progress);
    }
    progress_end(&progress);
    return is_whole;
}

static int receive(int fd, struct confined_budget *budget, struct strbuf *reply)
{
    struct outcome outcome;
    char chunk[16384];

    if (!await_outcome(fd, budget, &outcome) || outcome.size > budget->memory)
        return -ECHILD;
    budget->cpu -= outcome.cpu;
    for (ssize_t got; outcome.size > 0; outcome.size -= got) {
        got = TEMP_FAILURE_RETRY(read(fd, chunk, MIN(outcome.size, sizeof(chunk))));
        if (got <= 0)
            return -ECHILD;
        strbuf_add_bytes(reply, chunk, got);
    }
    return reply->failed ? -ENOMEM : (int)outcome.result;
}

int confined_run(confined_work *work, void *context, struct confined_budget *budget, struct strbuf *reply)
{
    int ends[2];

    if (budget->cpu <= 0)
        return -E2BIG;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    pid_t child = fork();
    if (child == 0)
        run_child(ends[1], work, context, budget);

    int result = child < 0 ? -errno : 0;
    close(ends[1]);
    result = result ?: receive(ends[0], budget, reply);
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return result;
}
