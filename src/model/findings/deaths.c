/* The latest death, and what its requests had to do with it. */
#include "model/findings/steps.h"

#include <string.h>

#include "model/workers.h"

static const char *title_of(const mt_inquiry *inquiry, const mt_running *request)
{
    char route[MT_ROUTE_SIZE];
    mt_running_route(request, route);
    return MT_SAY("%s %s", request->method, route);
}

/* ", mostly for GET /report" if one route's requests have most of what those listed hold. */
static const char *main_route(const mt_inquiry *inquiry, const mt_list *running)
{
    const char *title = title_of(inquiry, mt_list_item(running, 0));
    double own_bytes = 0, all_bytes = 0;
    MT_EACH (const mt_running, request, running) {
        double bytes = (double)mt_max(request->bytes, 0);
        all_bytes += bytes;
        own_bytes += strcmp(title_of(inquiry, request), title) ? 0 : bytes;
    }
    return own_bytes > all_bytes / 2 ? MT_SAY(", mostly for %s", title) : "";
}

const char *mt_what_requests_held(const mt_inquiry *inquiry, const mt_list *running, int64_t count,
                                  int64_t all_bytes, int64_t least_bytes)
{
    if (!mt_length(running)) {
        return NULL;
    }
    int64_t listed_bytes = 0;
    MT_EACH (const mt_running, request, running) {
        listed_bytes = mt_add(listed_bytes, request->bytes);
    }
    all_bytes = mt_max(all_bytes, listed_bytes);
    const mt_running *largest = mt_list_item(running, 0);
    if (largest->bytes >= mt_max(least_bytes, all_bytes / 2)) {
        return MT_SAY("%s %s held %s", largest->method, largest->url, MT_SIZE(largest->bytes));
    }
    return all_bytes < least_bytes
               ? NULL
               : MT_SAY("%s held %s together%s",
                        MT_SOME(mt_max(count, mt_length(running)), "request", "requests"),
                        MT_SIZE(all_bytes), main_route(inquiry, running));
}

static const char *small_requests(const mt_inquiry *inquiry, const mt_death *death)
{
    int64_t count = mt_max(death->running_requests, mt_length(death->running));
    if (count) {
        return MT_SAY("It was serving %s%s, not known to have held much of its memory.",
                      death->running_requests == MT_ABSENT ? "at least " : "",
                      MT_SOME(count, "request", "requests"));
    }
    return death->running_requests ? "No large request is known to have been running in it."
                                   : "No request was running in it.";
}

/* A request that was running at a death need not have caused it, so requests are named only if they
 * held half of the worker's size. */
static void add_death_finding(const mt_inquiry *inquiry, const mt_death *death, int64_t count)
{
    bool has_size = death->anon_bytes > 0;
    const char *held = has_size
                           ? mt_what_requests_held(inquiry, death->running, death->running_requests,
                                                   death->running_bytes, death->anon_bytes / 2)
                           : NULL;
    const char *size =
        has_size ? MT_SAY(" at %s%s", death->estimated ? "about " : "", MT_SIZE(death->anon_bytes))
                 : "";
    const char *who = death->backend
                          ? MT_SAY("Worker %" APR_INT64_T_FMT " of %s", death->pid, death->backend)
                          : MT_SAY("Child %" APR_INT64_T_FMT, death->pid);
    int64_t age_seconds = mt_subtract(inquiry->snapshot->server.time, death->time);
    mt_finding *finding = mt_add_finding(inquiry, "death",
                                         MT_SAY("%s died %s ago%s%s%s.", who,
                                                mt_human_seconds(inquiry->pool, age_seconds), size,
                                                held ? ", while " : "", held ? held : ""));
    finding->evidence = MT_SAY(
        "%s%s%s", held ? "That was most of its memory." : small_requests(inquiry, death),
        death->estimated ? " Its size includes its last allocation, which it may not have filled."
                         : "",
        count > 1
            ? MT_SAY(" At least %s died in this period.", MT_SOME(count, "process", "processes"))
            : "");
    finding->advice = MT_SAY("%s names the signal of a crash. If it names none, look for the OOM "
                             "killer in the kernel's log (dmesg).",
                             death->backend ? "The backend's own log" : "The error log");
}

/* The OOM killer can kill a whole cgroup at once, and the largest of those workers is the likely
 * cause. */
static const mt_death *largest_of_the_latest(const mt_list *deaths)
{
    enum { TOGETHER_SECONDS = 2 };
    const mt_death *latest = mt_list_item(deaths, 0), *largest = latest;
    MT_EACH (const mt_death, death, deaths) {
        if (mt_subtract(latest->time, death->time) <= TOGETHER_SECONDS &&
            death->anon_bytes > largest->anon_bytes) {
            largest = death;
        }
    }
    return largest;
}

void mt_find_deaths(const mt_inquiry *inquiry)
{
    const mt_snapshot *snapshot = inquiry->snapshot;
    int64_t window_seconds = snapshot->server.window_seconds, count = 0;
    MT_EACH (const mt_death, death, snapshot->deaths) {
        count += window_seconds == MT_ABSENT ||
                 mt_subtract(snapshot->server.time, death->time) <= window_seconds;
    }
    if (count) {
        add_death_finding(inquiry, largest_of_the_latest(snapshot->deaths), count);
    }
}
