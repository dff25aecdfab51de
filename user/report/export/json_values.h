/* What the writers of JSON share. */
#pragma once

#include <jansson.h>

#include "report/format/format.h"

json_t *json_figure(int64_t count);   /* null for FIGURE_UNKNOWN */
json_t *json_seconds(int64_t time);   /* likewise */
json_t *json_text(const char *value); /* null for NULL */

struct advice;
json_t *json_advice(const struct advice *advice);

struct json_member {
    const char *key;
    json_t *value;
};

/* Makes an object of {"key", value} pairs, and takes over the values. NULL if any of them is. */
#define JSON_OBJECT_OF(...) json_object_of((struct json_member[]){__VA_ARGS__, {0}})
json_t *json_object_of(const struct json_member *members);

/* Appends `item` and returns the array. If either is NULL, frees both and returns NULL, as json_pack would. */
json_t *json_with(json_t *array, json_t *item);

/* Prints and frees `root`, which is NULL if memory ran out. */
int json_print(json_t *root, const struct write_options *options, FILE *out);
