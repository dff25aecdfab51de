/* Writes a synthetic recording, for end-to-end tests and benchmarks. */
#include <stdio.h>

#include "support/synthetic.h"

int main(int count, char **arguments)
{
    const char *kind = count >= 3 ? arguments[1] : "";
    bool is_rails = strcmp(kind, "rails") == 0 && count == 4;
    if (!is_rails && strcmp(kind, "hostile") != 0 && strcmp(kind, "deepest") != 0 && strcmp(kind, "empty") != 0) {
        fputs("usage: synthesize empty|hostile|deepest FILE\n       synthesize rails FILE SAMPLES\n", stderr);
        return 2;
    }

    struct synthetic made;
    synthetic_begin(&made, arguments[2]);
    if (is_rails)
        synthetic_add_rails(&made, strtoul(arguments[3], NULL, 10));
    else if (strcmp(kind, "hostile") == 0)
        synthetic_add_hostile(&made);
    else if (strcmp(kind, "deepest") == 0)
        synthetic_add_deepest(&made);
    synthetic_finish(&made);
    return 0;
}
