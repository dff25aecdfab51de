/* The page gets every event and every frame, so that it can filter and reshape them without us. */
#include "write/html.h"

#include "base/progress.h"
#include "write/format.h"
#include "write/html_data.h"
#include "write/html_head.h"

/* A frame, as far as the viewer tells frames apart: it shows no address, and no line of native code. */
struct site {
    uint32_t function, path, line, flags;
};

struct page {
    const struct profile *profile;
    struct html_data data;
    struct intern sites;
    struct trie stacks;
    uint32_t *site_of;  /* by the profile's frame */
    uint32_t *stack_of; /* by the profile's stack */
    bool *has_function;
};

/* What a filter dropped must not travel with the page. Until they are numbered, stacks and frames hold a flag. */
static void mark_used(struct page *page)
{
    const struct profile *profile = page->profile;
    const struct trie_node *nodes = profile->stacks.items;
    vec_each(sample, &profile->samples)
        page->stack_of[sample->stack] = true;
    vec_each(span, &profile->spans)
        page->stack_of[span->stack] = true;
    vec_each(interval, &profile->gvl_intervals)
        page->stack_of[interval->stack] = true;
    for (size_t node = profile->stacks.count; node-- > 1;) {
        if (!page->stack_of[node])
            continue;
        page->stack_of[nodes[node].parent] = page->site_of[nodes[node].value] = true;
        page->has_function[profile->frames.items[nodes[node].value].function] = true;
    }
}

static int number_sites(struct page *page)
{
    const struct profile *profile = page->profile;
    mark_used(page);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        if (!page->site_of[i])
            continue;
        const struct profile_frame *frame = &profile->frames.items[i];
        struct site site = {.function = frame->function, .flags = frame->category == CATEGORY_JIT ? HTML_SITE_JIT : 0};
        for (enum frame_set set = FRAMES_WOVEN; set <= FRAMES_ALL; set++)
            site.flags |= (uint32_t)frame_set_shows(set, profile, i) << set;
        bool has_line = site.flags & 1U << FRAMES_RUBY;
        site.path = html_data_string(&page->data, has_line ? frame->path : "");
        site.line = has_line ? MAX(frame->line, 0) : 0;
        TRY(intern_bytes(&page->sites, &site, sizeof(site), &page->site_of[i]));
    }
    return 0;
}

static int number_stacks(struct page *page)
{
    const struct profile *profile = page->profile;
    const struct trie_node *nodes = profile->stacks.items;
    uint32_t *stack_of = page->stack_of;
    struct progress progress = {.what = "writing", .total = profile->stacks.count};
    int error = trie_init(&page->stacks);
    stack_of[0] = 0;
    for (size_t node = 1; !error && node < profile->stacks.count; node++) {
        progress_step(&progress);
        if (stack_of[node]) {
            stack_of[node] = stack_of[nodes[node].parent];
            error = trie_step(&page->stacks, &stack_of[node], page->site_of[nodes[node].value]);
        }
    }
    progress_end(&progress);
    return error;
}

static void add_frames(struct page *page)
{
    struct html_data *data = &page->data;
    const struct profile *profile = page->profile;
    const struct module_info *modules = profile->modules.items;
#define PLACE (row->path[0] || row->module == PROFILE_NONE ? row->path : modules[row->module].path)
#define TEXT(text) html_data_string(data, page->has_function[row - profile->functions.items] ? (text) : "")
    HTML_COLUMN(data, "functions.name", &profile->functions, true, TEXT(row->name));
    HTML_COLUMN(data, "functions.path", &profile->functions, true, TEXT(PLACE));
    HTML_COLUMN(data, "functions.line", &profile->functions, false, row->path[0] ? MAX(row->first_line, 0) : 0);
    HTML_COLUMN(data, "functions.category", &profile->functions, false, row->category);
#undef TEXT
#undef PLACE
#define SITE ((const struct site *)row->bytes)
    HTML_COLUMN(data, "sites.function", &page->sites.values, true, SITE->function);
    HTML_COLUMN(data, "sites.path", &page->sites.values, true, SITE->path);
    HTML_COLUMN(data, "sites.line", &page->sites.values, false, SITE->line);
    HTML_COLUMN(data, "sites.flags", &page->sites.values, false, SITE->flags);
#undef SITE
    html_data_stacks(data, &page->stacks, intern_count(&page->sites));
}

static void add_events(struct html_data *data, const struct profile *profile, const uint32_t *stack_of)
{
    static const enum metric metric_of[] = {
        [SAMPLE_CPU] = METRIC_CPU, [SAMPLE_GC] = METRIC_GC, [SAMPLE_ALLOC] = METRIC_ALLOC};
    HTML_COLUMN(data, "samples.time", &profile->samples, true, row->time);
    HTML_COLUMN(data, "samples.weight", &profile->samples, true, row->weight);
    HTML_COLUMN(data, "samples.thread", &profile->samples, false, row->thread);
    HTML_COLUMN(data, "samples.stack", &profile->samples, false, stack_of[row->stack]);
    HTML_COLUMN(data, "samples.labels", &profile->samples, false, row->labels);
    HTML_COLUMN(data, "samples.metric", &profile->samples, false, metric_of[row->kind]);

    HTML_COLUMN(data, "spans.start", &profile->spans, true, row->start);
    HTML_COLUMN(data, "spans.duration", &profile->spans, false, row->duration);
    HTML_COLUMN(data, "spans.held", &profile->spans, false, row->gvl_held);
    HTML_COLUMN(data, "spans.wait", &profile->spans, false, row->gvl_wait);
    HTML_COLUMN(data, "spans.blame", &profile->spans, false, row->gvl_blame);
    HTML_COLUMN(data, "spans.thread", &profile->spans, false, row->thread);
    HTML_COLUMN(data, "spans.stack", &profile->spans, false, stack_of[row->stack]);
    HTML_COLUMN(data, "spans.labels", &profile->spans, false, row->labels);
    HTML_COLUMN(data, "spans.lock", &profile->spans, false, row->lock);
    HTML_COLUMN(data, "spans.state", &profile->spans, false, row->state);

    HTML_COLUMN(data, "gvl.start", &profile->gvl_intervals, true, row->start);
    HTML_COLUMN(data, "gvl.duration", &profile->gvl_intervals, false, row->duration);
    HTML_COLUMN(data, "gvl.thread", &profile->gvl_intervals, false, row->thread);
    HTML_COLUMN(data, "gvl.stack", &profile->gvl_intervals, false, stack_of[row->stack]);
    HTML_COLUMN(data, "gvl.lock", &profile->gvl_intervals, false, row->lock);
    HTML_COLUMN(data, "gvl.isWait", &profile->gvl_intervals, false, row->is_wait);

    HTML_COLUMN(data, "gc.start", &profile->gc_cycles, true, row->start);
    HTML_COLUMN(data, "gc.process", &profile->gc_cycles, false, row->process);
    HTML_COLUMN(data, "gc.minor", &profile->gc_cycles, false, row->minor);
    HTML_COLUMN(data, "gc.major", &profile->gc_cycles, false, row->major);
    HTML_COLUMN(data, "gc.reason", &profile->gc_cycles, false, html_data_string(data, row->major_by ?: row->reason));
    HTML_COLUMN(data, "gc.cpu", &profile->gc_cycles, false, row->cpu);
    HTML_COLUMN(data, "gc.pause", &profile->gc_cycles, false, row->pause);
}

int write_html(const struct profile *profile, const struct write_options *options, FILE *out)
{
    struct page page = {.profile = profile,
                        .site_of = calloc(profile->frames.count + 1, sizeof(*page.site_of)),
                        .stack_of = calloc(profile->stacks.count, sizeof(*page.stack_of)),
                        .has_function = calloc(profile->functions.count + 1, sizeof(bool))};
    if (page.site_of && page.stack_of && page.has_function && number_sites(&page) == 0 && number_stacks(&page) == 0) {
        add_frames(&page);
        trie_release(&page.stacks);
        add_events(&page.data, profile, page.stack_of);
    } else {
        trie_release(&page.stacks);
        page.data.failed = true;
    }
    free(page.site_of);
    free(page.stack_of);
    free(page.has_function);
    intern_release(&page.sites);
    return html_data_write(&page.data, html_head(profile, &options->view), out);
}

/* A diff travels as a profile with a thread for each side, and a sample for each self weight. */
int write_diff_html(const struct diff *diff, FILE *out)
{
    struct html_data data = {0};
    VEC(struct profile_sample) samples = {0};
    for (uint32_t node = 1; node < diff->stacks.count; node++) {
        for (enum diff_side side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
            struct profile_sample sample = {
                .weight = diff->nodes[node].weights.self[side], .thread = side, .stack = node};
            data.failed |= sample.weight > 0 && vec_push(&samples, sample) < 0;
        }
    }
    HTML_COLUMN(&data, "samples.time", &samples, false, 0);
    HTML_COLUMN(&data, "samples.weight", &samples, false, row->weight);
    HTML_COLUMN(&data, "samples.thread", &samples, false, row->thread);
    HTML_COLUMN(&data, "samples.stack", &samples, true, row->stack);
    HTML_COLUMN(&data, "samples.labels", &samples, false, 0);
    HTML_COLUMN(&data, "samples.metric", &samples, false, diff->metric);
    vec_release(&samples);

    HTML_COLUMN(&data, "functions.name", &diff->frames, true, html_data_string(&data, row->label));
    HTML_COLUMN(&data, "functions.path", &diff->frames, true, html_data_string(&data, row->path));
    HTML_COLUMN(&data, "functions.line", &diff->frames, false, row->path[0] ? MAX(row->line, 0) : 0);
    HTML_COLUMN(&data, "functions.category", &diff->frames, false, row->category);
    HTML_COLUMN(&data, "sites.function", &diff->frames, true, row - diff->frames.items);
    HTML_COLUMN(&data, "sites.flags", &diff->frames, false, HTML_SITE_JIT - 1);
    html_data_stacks(&data, &diff->stacks, diff->frames.count);
    return html_data_write(&data, html_diff_head(diff), out);
}
