#include "report/findings/finding.h"

#include "report/load/names.h"

static void describe_site(struct strbuf *text, const struct subject *subject, const struct site *site, int64_t whole)
{
    const struct profile *profile = subject->profile;
    strbuf_printf(text, "%s (", profile_function_of(profile, site->frame)->name);
    frame_place(text, profile, site->frame, subject->event->directory);
    strbuf_printf(text, ", %s", units_rough_share(site->weight, whole).text);
    if (site_has_telling_leaf(site, profile))
        strbuf_printf(text, ", mostly in %s", profile->functions.items[site->leaf].name);
    strbuf_add(text, ")");
}

void finding_name_first_sites(struct strbuf *text, const struct subject *subject, const struct site_table *sites,
                              const char *lead)
{
    int named = 0;
    vec_each(site, sites) {
        if (site->frame == PROFILE_NONE || named == 2 || (named && site->weight < sites->weight / 20))
            continue;
        strbuf_add(text, named++ ? " and " : lead);
        describe_site(text, subject, site, sites->weight);
    }
    strbuf_add(text, named ? "." : "");
}

void finding_name_sites(struct strbuf *text, const struct subject *subject, const struct stack_weights *weights,
                        const char *lead)
{
    struct site_table sites;
    text->failed |= sites_build(&sites, subject->profile, weights) < 0;
    finding_name_first_sites(text, subject, &sites, lead);
    vec_release(&sites);
}

void finding_name_owners(struct strbuf *text, const struct subject *subject, enum metric metric, const char *lead)
{
    struct stack_weights weights = {0};
    text->failed |= weights_of_metric(&weights, subject->profile, metric, subject->threads) < 0;
    finding_name_sites(text, subject, &weights, lead);
    vec_release(&weights);
}

long finding_ruby_version(const struct subject *subject)
{
    const char *version = subject->event->ruby_version;
    char *rest = NULL;
    long major = version ? strtol(version, &rest, 10) : 0;
    long minor = rest && *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return MIN(MAX(major, 0), 99) * 100 + MIN(MAX(minor, 0), 99);
}
