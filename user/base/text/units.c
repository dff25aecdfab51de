#include "base/text/units.h"

#include <math.h>
#include <stdio.h>

static struct figure_text with_unit(double value, const char *unit)
{
    struct figure_text result;
    int decimals = fabs(value) >= 99.95 || value == 0 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, unit);
    return result;
}

struct figure_text units_time(int64_t time)
{
    double value = (double)time;
    if (fabs(value) >= 999.5e6 || time == 0)
        return with_unit(value / 1e9, "s");
    return fabs(value) >= 999.5e3 ? with_unit(value / 1e6, "ms") : with_unit(value / 1e3, "us");
}

struct figure_text units_count(int64_t count)
{
    if (fabs((double)count) >= 1e6)
        return with_unit((double)count / 1e6, "M");
    struct figure_text result;
    snprintf(result.text, sizeof(result.text), "%d", (int)count);
    return result;
}

struct figure_text units_rough_share(int64_t part, int64_t whole)
{
    struct figure_text result = {"<0.1%"};
    double percent = 100 * share_of(part, whole);
    if (percent == 0 || percent >= 0.05)
        snprintf(result.text, sizeof(result.text), "%.*f%%", percent > 0 && percent < 0.95, percent);
    return result;
}

struct figure_text units_exact(int64_t count)
{
    char digits[24];
    struct figure_text result = {0};
    int length = snprintf(digits, sizeof(digits), "%lld", (long long)count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from > (count < 0) && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct figure_text units_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    struct figure_text result;
    double value = (double)bytes;
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit < 4; unit++)
        value /= 1000;
    snprintf(result.text, sizeof(result.text), "%.*f %s",
             !unit || fabs(value) >= 99.95 ? 0
             : fabs(value) >= 9.995        ? 1
                                           : 2,
             value, units[unit]);
    return result;
}
