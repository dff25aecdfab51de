/* Writes a profile as one recording, from which the same profile loads. */
#pragma once

#include "report/format/format.h"

/* It stands outside the table of formats, since the commands that profile write their .pf2 as they go. */
extern const struct format recording_format;
