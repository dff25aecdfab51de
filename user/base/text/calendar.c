#include "base/text/calendar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text/parse.h"

#define LAST_YEAR 2100

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Gives what follows the first format that fits, or NULL. */
static const char *read_first(const char *text, const char *const *formats, struct tm *parts)
{
    for (; *formats; formats++) {
        struct tm tried = *parts;
        const char *rest = strptime(text, *formats, &tried);
        if (rest) {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

static const char *read_time_of_day(const char *text, struct tm *parts, struct moment *moment)
{
    text = read_first(text, (const char *[]){"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M", NULL}, parts);
    if (text && text[0] == '.' && isdigit((unsigned char)text[1])) {
        text++;
        for (int64_t worth = NS_PER_S / 10; isdigit((unsigned char)*text); worth /= 10)
            moment->time += (*text++ - '0') * worth;
    }
    return text;
}

static bool read_zone(const char *text, struct moment *moment)
{
    struct tm parts = {0};
    text = skip_spaces(text);
    moment->has_zone = *text;
    if (!*text || parse_is_word(text, "z") || parse_is_word(text, "utc") || parse_is_word(text, "gmt"))
        return true;
    text = strptime(text, "%z", &parts);
    moment->zone = (int32_t)parts.tm_gmtoff;
    return text && !*skip_spaces(text);
}

/* Sets `seconds`, and returns whether the clock then shows those parts. */
static bool place(struct tm parts, const struct moment *moment, int is_summer, time_t *seconds)
{
    struct tm shown = parts;
    shown.tm_isdst = is_summer;
    *seconds = moment->has_zone ? timegm(&shown) - moment->zone : mktime(&shown);
    return shown.tm_mday == parts.tm_mday && shown.tm_hour == parts.tm_hour && shown.tm_min == parts.tm_min;
}

static int place_date(struct tm parts, struct moment *moment)
{
    time_t winter, summer;
    if (parts.tm_year < 70 || parts.tm_year > LAST_YEAR - 1900 ||
        !place(parts, &(struct moment){.has_zone = true}, 0, &winter))
        return -EINVAL;
    bool is_winter = place(parts, moment, 0, &winter), is_summer = place(parts, moment, 1, &summer);
    if (is_winter == is_summer && (!is_winter || winter != summer))
        return -ENOTUNIQ;
    moment->time += (is_winter ? winter : summer) * NS_PER_S;
    return 0;
}

int calendar_parse(const char *text, struct moment *moment)
{
    *moment = (struct moment){.kind = MOMENT_OFFSET};
    if (parse_time(text, NS_PER_S, &moment->time) == 0)
        return 0;

    struct tm parts = {0};
    const char *rest = read_first(text, (const char *[]){"%Y-%m-%d", "%Y/%m/%d", NULL}, &parts);
    *moment = (struct moment){.kind = rest ? MOMENT_CLOCK : MOMENT_DAILY};
    if (!rest || *skip_spaces(rest))
        rest = read_time_of_day(rest ? rest + (toupper((unsigned char)*rest) == 'T') : text, &parts, moment);
    if (!rest || !read_zone(rest, moment))
        return -EINVAL;
    if (moment->kind == MOMENT_CLOCK)
        return place_date(parts, moment);
    moment->time += ((parts.tm_hour * INT64_C(60) + parts.tm_min) * 60 + parts.tm_sec) * NS_PER_S;
    return 0;
}

static int64_t on_day(const struct moment *moment, int64_t near, int days)
{
    struct tm parts;
    time_t seconds = near / NS_PER_S + moment->zone;
    int of_day = (int)(moment->time / NS_PER_S);

    (moment->has_zone ? gmtime_r : localtime_r)(&seconds, &parts);
    parts = (struct tm){of_day % 60,          of_day / 60 % 60, of_day / 3600,
                        parts.tm_mday + days, parts.tm_mon,     .tm_year = parts.tm_year};
    place(parts, moment, -1, &seconds);
    return seconds * NS_PER_S + moment->time % NS_PER_S;
}

int64_t calendar_on_day(const struct moment *moment, int64_t limit, int days)
{
    return on_day(moment, limit, days - (on_day(moment, limit, 0) > limit));
}

struct figure_text calendar_text(int64_t time, const char *format)
{
    struct figure_text text = {""};
    struct tm parts;
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    strftime(text.text, sizeof(text.text), format, localtime_r(&(time_t){time / NS_PER_S}, &parts));
    return text;
}

void calendar_range(struct strbuf *out, int64_t start, int64_t end)
{
    bool is_one_day = strcmp(calendar_text(start, "%F").text, calendar_text(end, "%F").text) == 0;
    strbuf_printf(out, "%s to %s", calendar_text(start, "%F %T").text,
                  calendar_text(end, is_one_day ? "%T %Z" : "%F %T %Z").text);
}
