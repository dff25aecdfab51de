/* Reads the memory of another process, without stopping it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All of it or nothing: 0, -EFAULT, -ESRCH or -EPERM. `pid` may be that of any live thread. */
int memory_read(pid_t pid, uint64_t address, void *buffer, size_t size);
