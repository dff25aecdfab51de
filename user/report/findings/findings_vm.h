/* Private to advice: findings on the heap, the garbage collector and the JIT compiler. */
#pragma once

#include "report/findings/finding.h"

finding_function find_costly_gc, find_costly_jit;
