#include "cli/values.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"

#define PID_SEPARATORS ", \t\n"
/* Leaves room to add a time to a clock's reading. */
#define LARGEST_QUANTITY 4e18

struct unit {
    const char *suffix;
    int64_t scale;
};

/* Returns what follows the number, or NULL. strtod would also take signs, exponents, hex and "nan". */
static const char *read_decimal(const char *text, double *number)
{
    double digits = 0;
    double divisor = 1;
    size_t count = 0;

    for (; isdigit((unsigned char)*text); text++, count++)
        digits = digits * 10 + (*text - '0');
    if (*text == '.') {
        for (text++; isdigit((unsigned char)*text); text++, count++) {
            digits = digits * 10 + (*text - '0');
            divisor *= 10;
        }
    }
    *number = digits / divisor;
    return count > 0 && isfinite(digits) ? text : NULL;
}

static int parse_quantity(const char *text, const struct unit *units, size_t unit_count, int64_t *quantity)
{
    double number;
    const char *suffix = read_decimal(text, &number);

    for (size_t i = 0; suffix && i < unit_count; i++) {
        double scaled = number * (double)units[i].scale;
        if (strcmp(suffix, units[i].suffix) == 0 && scaled <= LARGEST_QUANTITY) {
            *quantity = llround(scaled);
            return 0;
        }
    }
    return -EINVAL;
}

int parse_time(const char *text, int64_t *time)
{
    static const struct unit units[] = {
        {"", NS_PER_S},       {"us", NS_PER_US},      {"ms", NS_PER_MS},       {"s", NS_PER_S},
        {"m", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}, {"d", 86400 * NS_PER_S},
    };
    return parse_quantity(text, units, ARRAY_SIZE(units), time);
}

int parse_size(const char *text, int64_t *size)
{
    static const struct unit units[] = {
        {"B", 1},           {"k", 1LL << 10},   {"kB", 1LL << 10}, {"K", 1LL << 10},   {"KB", 1LL << 10},
        {"KiB", 1LL << 10}, {"M", 1LL << 20},   {"MB", 1LL << 20}, {"MiB", 1LL << 20}, {"G", 1LL << 30},
        {"GB", 1LL << 30},  {"GiB", 1LL << 30}, {"T", 1LL << 40},  {"TB", 1LL << 40},  {"TiB", 1LL << 40},
    };
    return parse_quantity(text, units, ARRAY_SIZE(units), size);
}

int parse_number(const char *text, double *number)
{
    const char *rest = read_decimal(text, number);
    return rest && !*rest ? 0 : -EINVAL;
}

/* Returns what follows the digits, or NULL. */
static const char *read_count(const char *text, int *count)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    char *rest;
    long long value = strtoll(text, &rest, 10);
    if (value > INT_MAX)
        return NULL;
    *count = (int)value;
    return rest;
}

int parse_count(const char *text, int *count)
{
    const char *rest = read_count(text, count);
    return rest && !*rest ? 0 : -EINVAL;
}

static bool has_pid(struct pid_vec *pids, pid_t wanted)
{
    vec_each(pid, pids)
        if (*pid == wanted)
            return true;
    return false;
}

int parse_pids(const char *text, struct pid_vec *pids)
{
    do {
        int pid;
        text = read_count(text + strspn(text, PID_SEPARATORS), &pid);
        if (!text || pid == 0)
            return -EINVAL;
        if (!has_pid(pids, pid))
            TRY(vec_push(pids, pid));
    } while (text[strspn(text, PID_SEPARATORS)]);
    return 0;
}
