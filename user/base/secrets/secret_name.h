/* Tells from the name of an option, a variable, a header or a key whether its value is a secret. */
#pragma once

#include "base/common.h"

/* Its words may be parted by punctuation, digits or capitals: DB_PASS, --api-key, accessToken. */
bool secret_name_matches(const char *name, size_t length);
