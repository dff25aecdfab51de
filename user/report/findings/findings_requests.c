#include "report/findings/findings_requests.h"

#define MANY_TRIPS 20  /* for each request, to one peer */
#define FEWEST_LOOKS 8 /* of samples or ticks, to tell which lines make the trips */
#define SLOW_PEER 0.5  /* of an endpoint's time, less its queue */
#define NOTICEABLE (20 * NS_PER_MS)
#define FEWEST_FOR_A_TAIL 30
#define LONG_TAIL 4 /* times the median */
#define SHORTEST_TAIL (50 * NS_PER_MS)
#define LONG_QUEUE 0.25 /* of the requests' time */

struct choice {
    const struct endpoint *endpoint;
    const struct peer_sum *peer;
};

static double trips_each(struct choice choice)
{
    return share_of(MAX(choice.peer->trips, 0), (int64_t)choice.endpoint->seen);
}

static int64_t each(int64_t sum, size_t count)
{
    return sum / (int64_t)MAX(count, 1);
}

static void name_lines(struct strbuf *text, const struct subject *subject, const struct endpoint *endpoint,
                       size_t count, uint32_t wait, const char *lead)
{
    struct stack_weights weights;
    text->failed |=
        endpoint_weights(&weights, endpoint, subject->profile, count, (struct time_choice){.wait = wait}) < 0;
    finding_name_sites(text, subject, &weights, lead);
    vec_release(&weights);
}

/* Names that time's lines, unless few looks saw it or the first is `known`. Returns the first, or else `known`. */
static uint32_t name_sure_lines(struct strbuf *text, const struct subject *subject, const struct endpoint *endpoint,
                                struct time_choice choice, uint32_t known, const char *lead)
{
    struct stack_weights weights;
    struct site_table sites;
    double variance = 0;
    text->failed |= endpoint_weights(&weights, endpoint, subject->profile, endpoint->seen, choice) < 0;
    text->failed |= sites_build(&sites, subject->profile, &weights) < 0;
    vec_each(site, &sites)
        variance += site->variance;
    bool is_sure = sites.count && variance * FEWEST_LOOKS <= (double)sites.weight * (double)sites.weight;
    if (is_sure && sites.items[0].frame != PROFILE_NONE && sites.items[0].frame != known) {
        known = sites.items[0].frame;
        finding_name_first_sites(text, subject, &sites, lead);
    }
    vec_release(&sites);
    vec_release(&weights);
    return known;
}

/*
 * A trip has no stack, so its line must be inferred. The waits can mislead: one slow query outweighs many quick ones,
 * and a peer on the thread's own CPU answers before the thread has blocked. The client library works for every trip.
 */
static void name_makers_of_trips(struct strbuf *text, const struct subject *subject, struct choice choice)
{
    uint32_t wait = choice.peer->wait, line = PROFILE_NONE;
    line = name_sure_lines(text, subject, choice.endpoint, (struct time_choice){.wait = wait}, line,
                           " That wait is most in ");
    line = name_sure_lines(text, subject, choice.endpoint, (struct time_choice){wait, .is_of_client = true}, line,
                           " The client library works most for ");
    if (line == PROFILE_NONE)
        name_lines(text, subject, choice.endpoint, choice.endpoint->seen, PROFILE_NONE, " Its time is in ");
}

const char *find_many_round_trips(const struct subject *subject, struct strbuf *text)
{
    struct choice worst = {0};
    vec_each(endpoint, &subject->endpoints) {
        vec_each(peer, &endpoint->time.peers) {
            if (trips_each((struct choice){endpoint, peer}) >= MANY_TRIPS &&
                (!worst.peer || peer->trips > worst.peer->trips))
                worst = (struct choice){endpoint, peer};
        }
    }
    if (!worst.peer)
        return NULL;
    size_t count = worst.endpoint->seen;
    strbuf_printf(
        text, "%s makes %.0f round trips for each %s to %s, which looks like an N+1. It waits %s for them, of %s.",
        worst.endpoint->name, trips_each(worst), worst.endpoint->is_job ? "job" : "request",
        subject->profile->waits.items[worst.peer->wait].title, units_time(each(worst.peer->duration, count)).text,
        units_time(each(worst.endpoint->time.total, count)).text);
    name_makers_of_trips(text, subject, worst);
    return "Fetch those at once: `includes` or `preload` in ActiveRecord, a pipeline or a multi-get elsewhere.";
}

const char *find_slow_peer(const struct subject *subject, struct strbuf *text)
{
    struct choice worst = {0};
    vec_each(endpoint, &subject->endpoints) {
        struct choice choice = {endpoint, endpoint->time.peers.items};
        const struct time_split *time = &endpoint->time;
        if (endpoint->is_job || !time->peers.count || trips_each(choice) >= MANY_TRIPS ||
            choice.peer->duration < MIN_EVIDENCE || endpoint_percentile(endpoint, subject->profile, 0.5) < NOTICEABLE ||
            share_of(choice.peer->duration, time->total - time->parts[PART_QUEUE]) < SLOW_PEER)
            continue;
        worst = !worst.peer || choice.peer->duration > worst.peer->duration ? choice : worst;
    }
    if (!worst.peer)
        return NULL;
    size_t count = worst.endpoint->seen;
    strbuf_printf(text, "%s spends %s of its time waiting for %s: %s for each request.", worst.endpoint->name,
                  units_rough_share(worst.peer->duration, worst.endpoint->time.total).text,
                  subject->profile->waits.items[worst.peer->wait].title,
                  units_time(each(worst.peer->duration, count)).text);
    name_lines(text, subject, worst.endpoint, count, worst.peer->wait, " It calls from ");
    return "Faster Ruby code would gain little: make that call cheaper for the peer, or cache its answer.";
}

struct difference {
    const char *title;
    int64_t slow, rest; /* for each request */
    uint32_t wait;
};

static void consider(struct difference *largest, struct difference other)
{
    if (other.slow - other.rest > largest->slow - largest->rest)
        *largest = other;
}

static struct difference largest_difference(const struct profile *profile, const struct time_split *slow,
                                            size_t slow_count, const struct time_split *rest, size_t rest_count)
{
    struct difference largest = {.wait = PROFILE_NONE};
    for (int part = 0; part < REQUEST_PARTS; part++)
        consider(&largest, (struct difference){request_part_titles[part], each(slow->parts[part], slow_count),
                                               each(rest->parts[part], rest_count), PROFILE_NONE});
    vec_each(peer, &slow->peers) {
        int64_t usual = 0;
        vec_each(same, &rest->peers)
            usual += same->wait == peer->wait ? same->duration : 0;
        consider(&largest, (struct difference){profile->waits.items[peer->wait].title, each(peer->duration, slow_count),
                                               each(usual, rest_count), peer->wait});
    }
    return largest;
}

/* The slow ones are those nearer to p99 than to the median. Returns their time beyond that, or 0 if it has no tail. */
static int64_t measure_tail(const struct profile *profile, const struct endpoint *endpoint, size_t *count)
{
    int64_t median = endpoint_percentile(endpoint, profile, 0.5), tail = endpoint_percentile(endpoint, profile, 0.99),
            excess = 0;
    if (profile->grain || endpoint->seen < FEWEST_FOR_A_TAIL || tail / LONG_TAIL < median ||
        tail - median < SHORTEST_TAIL)
        return 0;
    for (*count = 0; profile->requests.items[endpoint->requests.items[*count]].duration > (median + tail) / 2; ++*count)
        excess += profile->requests.items[endpoint->requests.items[*count]].duration - median;
    return excess;
}

const char *find_long_tail(const struct subject *subject, struct strbuf *text)
{
    const struct profile *profile = subject->profile;
    const struct endpoint *worst = NULL;
    size_t slow_count = 0, count = 0;
    int64_t most = 0;
    vec_each(endpoint, &subject->endpoints) {
        int64_t excess = measure_tail(profile, endpoint, &count);
        if (excess > most) {
            most = excess;
            worst = endpoint;
            slow_count = count;
        }
    }
    if (!worst)
        return NULL;

    struct time_split slow, rest;
    count = worst->requests.count;
    text->failed |= endpoint_split(&slow, worst, profile, 0, slow_count) < 0;
    text->failed |= endpoint_split(&rest, worst, profile, slow_count, count) < 0;
    struct difference cause = largest_difference(profile, &slow, slow_count, &rest, count - slow_count);
    strbuf_printf(text, "%s has a long tail: p99 is %s, and the median %s.", worst->name,
                  units_time(endpoint_percentile(worst, profile, 0.99)).text,
                  units_time(endpoint_percentile(worst, profile, 0.5)).text);
    bool explains = (cause.slow - cause.rest) * 3 > each(most, slow_count);
    if (explains)
        strbuf_printf(text, " The slowest %zu of %zu spend %s each on %s, and the others %s.", slow_count, count,
                      units_time(cause.slow).text, cause.title, units_time(cause.rest).text);
    if (!explains || cause.title != request_part_titles[PART_QUEUE])
        name_lines(text, subject, worst, slow_count, explains ? cause.wait : PROFILE_NONE,
                   " The slow ones are most in ");
    vec_release(&slow.peers);
    vec_release(&rest.peers);
    return "`pf2-bpf requests --slowest 10` lists them, and `report --request ID` shows one.";
}

const char *find_queueing(const struct subject *subject, struct strbuf *text)
{
    int64_t queued = 0, total = 0;
    size_t count = 0;
    vec_each(endpoint, &subject->endpoints) {
        queued += endpoint->is_job ? 0 : endpoint->time.parts[PART_QUEUE];
        total += endpoint->is_job ? 0 : endpoint->time.total;
        count += endpoint->is_job ? 0 : endpoint->seen;
    }
    if (queued < NS_PER_S || each(queued, count) < NOTICEABLE / 2 || share_of(queued, total) < LONG_QUEUE)
        return NULL;
    strbuf_printf(text, "Requests queue before a thread takes them up: for %s each, which is %s of their time.",
                  units_time(each(queued, count)).text, units_rough_share(queued, total).text);
    return share_of(subject->process->working[THREAD_GVL_WAIT], summary_working_time(subject->process)) < LONG_QUEUE &&
                   !subject->event->has_scheduler
               ? "Run more threads or processes, or make the slow endpoints quicker."
               : "Run more processes, or make the slow endpoints quicker.";
}
