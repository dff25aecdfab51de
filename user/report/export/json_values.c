#include "report/export/json_values.h"

#include "report/findings/advice.h"

#include "base/clock.h"

json_t *json_seconds(int64_t time)
{
    return time == FIGURE_UNKNOWN ? json_null() : json_real((double)time / NS_PER_S);
}

json_t *json_figure(int64_t count)
{
    return count == FIGURE_UNKNOWN ? json_null() : json_integer(count);
}

json_t *json_with(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

int json_print(json_t *root, const struct write_options *options, FILE *out)
{
    if (!root)
        return -ENOMEM;
    /* Some characters beyond ASCII steer a terminal. */
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | (options->columns ? JSON_ENSURE_ASCII : 0));
    fputc('\n', out);
    json_decref(root);
    return 0;
}

json_t *json_object_of(const struct json_member *members)
{
    json_t *object = json_object();
    bool has_failed = false;
    for (; members->key; members++)
        has_failed |= json_object_set_new(object, members->key, members->value) != 0;
    if (has_failed)
        json_decref(object);
    return has_failed ? NULL : object;
}

json_t *json_text(const char *value)
{
    return value ? json_string(value) : json_null();
}

json_t *json_advice(const struct advice *advice)
{
    return JSON_OBJECT_OF({"topic", json_text(advice->topic)}, {"finding", json_text(advice->finding)},
                          {"remedy", json_text(advice->remedy)});
}
