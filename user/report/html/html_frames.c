#include "report/html/html_frames.h"

#include "base/system/progress.h"

/* Bits of the column sites.flags. The lowest are 1 << enum frame_set, for each set that shows the site. */
#define SITE_JIT 8

struct site {
    uint32_t frames[2]; /* without call sites, and with them */
    uint32_t flags;
    uint32_t owners[2]; /* 1 + the string of its root by gem and by file, or 0 */
};

struct frame_list {
    VEC_OF(struct view_frame);
};

struct numbering {
    const struct profile *profile;
    struct view views[2]; /* as in struct site */
    struct intern frame_keys, sites;
    struct frame_list frames;
    struct trie stacks;
    uint32_t *site_of; /* by the profile's frame: 1 + its site, or 0 */
};

/* JIT code is no frame of its own here: the page underlines the share of a frame that ran so. */
static int number_frame(struct numbering *numbering, struct view_frame frame, struct html_data *data, uint32_t *id)
{
    const struct profile_function *function = &numbering->profile->functions.items[frame.function];
    frame.category = function->category;
    if (!frame.path[0]) {
        frame.path = function->module == PROFILE_NONE ? "" : numbering->profile->modules.items[function->module].path;
        frame.line = 0;
    }
    uint32_t key[] = {html_data_string(data, frame.label), frame.category == CATEGORY_KERNEL};
    int is_new = intern_bytes(&numbering->frame_keys, key, sizeof(key), id);
    return is_new > 0 ? vec_push(&numbering->frames, frame) : is_new;
}

/* A frame that stands for functions in several places must not send the reader to one of them. */
static void forget_other_place(struct view_frame *frame, const struct profile *profile, uint32_t function)
{
    const struct profile_function *first = &profile->functions.items[frame->function];
    const struct profile_function *other = &profile->functions.items[function];
    if (first->path != other->path && first->kind == FRAME_RUBY)
        frame->path = "(several files)";
    if (first->path != other->path || first->first_line != other->first_line)
        frame->line = 0;
}

static int number_site(struct numbering *numbering, uint32_t stack, struct html_data *data)
{
    const struct profile *profile = numbering->profile;
    uint32_t frame = profile->stacks.items[stack].value, id;
    struct site site = {.flags = profile->frames.items[frame].category == CATEGORY_JIT ? SITE_JIT : 0};
    for (enum frame_set set = FRAMES_WOVEN; set <= FRAMES_ALL; set++)
        site.flags |= (uint32_t)frame_set_shows(set, profile, frame) << set;
    for (size_t i = 0; i < ARRAY_SIZE(site.frames); i++) {
        struct view *view = &numbering->views[i];
        TRY(view_stack(view, &(struct weighted){.stack = stack}, &id));
        TRY(number_frame(numbering, view->frames.items[view->stacks.items[id].value], data, &site.frames[i]));
    }
    for (size_t i = 0; i < ARRAY_SIZE(site.owners); i++) {
        struct strbuf owner = {0};
        if (view_describe_owner(profile_function_of(profile, frame), BY_GEM + i, &owner))
            site.owners[i] = html_data_string(data, strbuf_text(&owner)) + 1;
        strbuf_release(&owner);
    }
    forget_other_place(&numbering->frames.items[site.frames[0]], profile, profile->frames.items[frame].function);
    TRY(intern_bytes(&numbering->sites, &site, sizeof(site), &id));
    numbering->site_of[frame] = id + 1;
    return 0;
}

static int number_stack(struct numbering *numbering, uint32_t stack, struct html_data *data, uint32_t *stack_of)
{
    struct trie_node node = numbering->profile->stacks.items[stack];
    if (!numbering->site_of[node.value])
        TRY(number_site(numbering, stack, data));
    stack_of[stack] = stack_of[node.parent];
    return trie_step(&numbering->stacks, &stack_of[stack], numbering->site_of[node.value] - 1);
}

static int number_stacks(struct numbering *numbering, struct html_data *data, uint32_t *stack_of)
{
    const struct profile *profile = numbering->profile;
    TRY(view_init(&numbering->views[0], profile, &(struct view_options){.frames = FRAMES_ALL}));
    TRY(view_init(&numbering->views[1], profile, &(struct view_options){.frames = FRAMES_ALL, .lines = true}));
    TRY(trie_init(&numbering->stacks));

    struct progress progress = {.what = "writing", .total = profile->stacks.count};
    int error = stack_of[0] = 0;
    for (uint32_t stack = 1; !error && stack < profile->stacks.count; stack++) {
        progress_step(&progress);
        error = number_stack(numbering, stack, data, stack_of);
    }
    progress_end(&progress);
    return error;
}

static void add_frames(struct html_data *data, const struct frame_list *frames)
{
    HTML_COLUMN(data, "frames.name", frames, true, html_data_string(data, row->label));
    HTML_COLUMN(data, "frames.path", frames, true, html_data_string(data, row->path));
    HTML_COLUMN(data, "frames.line", frames, false, row->path[0] ? MAX(row->line, 0) : 0);
    HTML_COLUMN(data, "frames.category", frames, false, row->category);
}

int html_frames_add(struct html_data *data, const struct profile *profile, uint32_t *stack_of)
{
    struct numbering numbering = {.profile = profile, .site_of = calloc(profile->frames.count + 1, sizeof(uint32_t))};
    int error = numbering.site_of ? number_stacks(&numbering, data, stack_of) : -ENOMEM;
    if (error == 0) {
        add_frames(data, &numbering.frames);
#define SITE ((const struct site *)row->bytes)
        HTML_COLUMN(data, "sites.frame", &numbering.sites.values, true, SITE->frames[0]);
        HTML_COLUMN(data, "sites.lineFrame", &numbering.sites.values, true, SITE->frames[1]);
        HTML_COLUMN(data, "sites.flags", &numbering.sites.values, false, SITE->flags);
        HTML_COLUMN(data, "sites.gem", &numbering.sites.values, false, SITE->owners[0]);
        HTML_COLUMN(data, "sites.file", &numbering.sites.values, false, SITE->owners[1]);
#undef SITE
        html_data_stacks(data, &numbering.stacks, intern_count(&numbering.sites));
    }
    view_release(&numbering.views[0]);
    view_release(&numbering.views[1]);
    intern_release(&numbering.frame_keys);
    intern_release(&numbering.sites);
    vec_release(&numbering.frames);
    trie_release(&numbering.stacks);
    free(numbering.site_of);
    return error;
}

void html_frames_add_diff(struct html_data *data, const struct diff *diff)
{
    add_frames(data, &(struct frame_list){diff->frames.items, diff->frames.count, 0});
    HTML_COLUMN(data, "sites.frame", &diff->frames, true, row - diff->frames.items);
    HTML_COLUMN(data, "sites.lineFrame", &diff->frames, true, row - diff->frames.items);
    HTML_COLUMN(data, "sites.flags", &diff->frames, false, (SITE_JIT - 1) & ~row->hidden_in);
    html_data_stacks(data, &diff->stacks, diff->frames.count);
}
