/* Findings on a process's size. */
#pragma once

#include "report/findings/finding.h"

finding_function find_oom_kill, find_growing_heap;
