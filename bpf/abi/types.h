/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Fixed-width types, for headers that both BPF and user space compile. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif
