/*
 * Runs the command that follows `--`. It is forked at once, so that a session can be aimed at its pid, and held
 * before exec until that session samples. It stays in our process group, and so keeps the terminal.
 */
#pragma once

#include "base/secrets/mask.h"
#include "inspect/proc/inherited.h"
#include "inspect/proc/user.h"

/* A zeroed one stands for no command. */
struct launch {
    struct masked_text shown; /* a whole command line may have been given as one word */
    const char *name;         /* in `shown` */
    pid_t pid;
    int channel; /* to the child, while it is held */
    bool is_held, is_running;
    int status; /* as a shell gives it, once it has ended: 128+N for signal N */
};

/* Call it while there is one thread. Fails, and logs why, if `user` could not run the program. */
int launch_fork(struct launch *launch, char **program, const struct user *user, const struct inherited *inherited);

/* Lets it exec, and returns once it has. */
int launch_run(struct launch *launch);

/* Collects its status if it has ended. */
void launch_reap(struct launch *launch);

/* Ends it if it is still held. */
void launch_cancel(struct launch *launch);
