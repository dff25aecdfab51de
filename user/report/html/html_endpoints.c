#include "report/html/html_endpoints.h"

#include "report/html/html_data.h"
#include "report/requests/split_text.h"

#define SLOWEST 3

static json_t *time_text(int64_t time)
{
    return json_string(time == FIGURE_UNKNOWN ? "-" : units_time(time).text);
}

static json_t *list_slowest(const struct profile *profile, const struct endpoint *endpoint)
{
    json_t *list = json_array();
    for (size_t i = 0; !profile->grain && i < MIN(endpoint->requests.count, SLOWEST); i++) {
        const struct profile_request *request = &profile->requests.items[endpoint->requests.items[i]];
        list = json_with(
            list, JSON_OBJECT_OF(
                      {"id", json_integer(request->id)}, {"thread", json_integer(request->thread)},
                      {"took", time_text(request->duration)},
                      {"start", json_integer(MAX(request->end - request->duration + request->queued, profile->start))},
                      {"end", json_integer(request->end)}));
    }
    return list;
}

static json_t *pack_endpoint(const struct profile *profile, const struct endpoint *endpoint)
{
    struct strbuf split = {0};
    split_describe(&split, &endpoint->time, profile, endpoint->seen);
    json_t *figures = json_pack(
        "[soooo]", endpoint->count == FIGURE_UNKNOWN ? "-" : units_exact(endpoint->count).text,
        time_text(endpoint_percentile(endpoint, profile, 0.5)), time_text(endpoint_percentile(endpoint, profile, 0.9)),
        time_text(endpoint_percentile(endpoint, profile, 0.99)), time_text(endpoint->time.total));
    return JSON_OBJECT_OF({"key", json_string(endpoint->is_job ? "job" : "endpoint")},
                          {"name", html_text(endpoint->name)}, {"figures", figures}, {"split", html_take_text(&split)},
                          {"slowest", list_slowest(profile, endpoint)});
}

json_t *html_endpoints(const struct profile *profile)
{
    struct endpoints endpoints;
    json_t *list = endpoints_build(&endpoints, profile, NULL) == 0 ? json_array() : NULL;
    vec_each(endpoint, &endpoints)
        list = json_with(list, pack_endpoint(profile, endpoint));
    endpoints_release(&endpoints);
    return list;
}
