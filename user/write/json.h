/* What the JSON summary and the JSON dump share. */
#pragma once

#include <jansson.h>

#include "write/format.h"

/* Each gives JSON's null for FIGURE_UNKNOWN. */
json_t *json_seconds(int64_t time);
json_t *json_figure(int64_t count);

/* Appends `item` and returns the array. If either is NULL, frees both and returns NULL, as json_pack would. */
json_t *json_with(json_t *array, json_t *item);

/* Prints and frees `root`, which is NULL if memory ran out. */
int json_print(json_t *root, const struct write_options *options, FILE *out);
