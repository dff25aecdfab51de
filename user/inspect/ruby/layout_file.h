/* Reads rows for the table of layouts from a file, in the syntax of layouts.inc. */
#pragma once

#include "inspect/ruby/layouts.h"

/* Adds each row of the file to the table. Call it before any process is inspected. Logs the cause of a failure. */
int layout_file_load(const char *path);

/* Reads one row, and moves `*text` past it. Returns NULL, or what was expected at `*text`. */
const char *layout_file_parse(const char **text, struct layout_row *row);
