/* Reads one variable of a process's environment, and keeps nothing of the others. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

#define ENVIRONMENT_LONGEST_VALUE 253

/* Where libc's `environ` is, or a word that points to it. The address is 0 if neither is known. */
struct environ_place {
    uint64_t address;
    bool is_pointer;
};

/*
 * `prefix` is the name with its `=`, and must last. Returns the value for the caller to free, or NULL.
 * A long title overwrites the environment that /proc shows. Ruby has moved it by then, and `place` leads to the copy.
 */
char *environment_read(pid_t pid, struct environ_place place, const char *prefix);

/* The part of that which parses /proc's. */
char *environment_find(const char *environment, size_t size, const char *prefix);
