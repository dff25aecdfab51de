/* The person who invoked us: under sudo, doas or pkexec that is not root. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct user {
    uid_t uid;
    gid_t gid;
    bool is_other; /* we are root on their behalf */
};

struct user user_invoking(void);

/* Takes on their ids, groups, HOME and USER, for good. For a process with one thread. */
int user_become(const struct user *user);
