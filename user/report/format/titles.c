#include "report/format/titles.h"

#include "base/clock.h"
#include "base/text/calendar.h"
#include "base/text/units.h"
#include "report/findings/advice.h"

void name_profile(struct strbuf *out, const struct profile *profile)
{
    size_t count = profile->processes.count;
    strbuf_add(out, count ? profile->processes.items[0].command : "No Ruby process");
    if (count > 1)
        strbuf_printf(out, " and %zu more process%s", count - 1, count > 2 ? "es" : "");
}

/* NULL unless all processes run the same. A profile's strings are interned. */
static const char *common_ruby_version(const struct profile *profile)
{
    vec_each(process, &profile->processes)
        if (process->ruby_version != profile->processes.items[0].ruby_version)
            return NULL;
    return profile->processes.count ? profile->processes.items[0].ruby_version : NULL;
}

void describe_range(struct strbuf *out, const struct profile *profile)
{
    calendar_range(out, profile->unix_start + profile->start, profile->unix_start + profile->end);
}

void describe_profile(struct strbuf *out, const struct profile *profile)
{
    strbuf_add(out, units_time(profile->duration).text);
    if (profile->period > 0)
        strbuf_printf(out, " at %.0f Hz", (double)NS_PER_S / (double)profile->period);
    if (common_ruby_version(profile))
        strbuf_printf(out, ", Ruby %s", common_ruby_version(profile));
    if (profile->host && profile->host[0])
        strbuf_printf(out, ", on %s", profile->host);
    strbuf_add(out, ", ");
    describe_range(out, profile);
    if (profile->is_filtered)
        strbuf_add(out, ", filtered");
}

int describe_caveats(struct strbuf *out, const struct profile *profile)
{
    struct caveat_list caveats = {0};
    int error = caveats_of(&caveats, profile);
    vec_each(caveat, &caveats) {
        strbuf_add_printable(out, *caveat);
        strbuf_add_char(out, '\n');
    }
    caveats_release(&caveats);
    return out->failed ? -ENOMEM : error;
}

void describe_side(struct strbuf *out, const struct diff *diff, enum diff_side side)
{
    const struct diff_source *source = &diff->sources[side];
    strbuf_printf(out, "%s: %s%s", side == DIFF_BEFORE ? "Before" : "After", source->name ?: "",
                  source->name ? ", " : "");
    calendar_range(out, source->start, source->end);
    if (source->requests > 0)
        strbuf_printf(out, ", %s %s", units_exact(source->requests).text,
                      plural(source->requests, "request", "requests"));
    strbuf_add(out, ".");
}

const char *diff_per(const struct diff *diff)
{
    return diff->per == 1 ? " for each request" : diff->per ? " for each 1,000 requests" : "";
}

void describe_diff(struct strbuf *out, const struct diff *diff)
{
    describe_side(out, diff, DIFF_BEFORE);
    strbuf_add(out, " ");
    describe_side(out, diff, DIFF_AFTER);
    if (!diff->per && diff->scales[DIFF_BEFORE] != 1)
        strbuf_printf(out, " The first is scaled by %.3g to match.", diff->scales[DIFF_BEFORE]);
}
