#include "cli/comparison.h"

#include <math.h>
#include <string.h>

#include <apr_strings.h>

#include "cli/explain.h"
#include "cli/terminal/listing.h"
#include "model/human.h"

/* What one more header or a longer line in a log adds to a request, with room to spare. */
enum { OBJECTS_OF_NO_ACCOUNT = 50, BYTES_OF_NO_ACCOUNT = 16 * MT_KIB };

/* How far the same request's peak varies with what earlier ones have left. Python may or may not
 * need one more arena. Ruby collects at the latest after RUBY_GC_MALLOC_LIMIT_MAX. */
static const int64_t PEAK_NOISE_BYTES[] = {
    [MT_EXACT_HEAP] = 0, [MT_PYTHON_HEAP] = MT_MIB, [MT_RUBY_HEAP] = 32 * MT_MIB};

typedef struct {
    apr_pool_t *pool;
    const mt_limits *limits;
    mt_comparison result;
} comparer;

/* A figure, and what is known about it. */
typedef struct {
    const char *subject, *name;
    int64_t value;
    const mt_culprit *culprit;
    const char *doubt; /* why the true figure may be higher, or NULL */
    bool doubt_is_failure;
} figure;

mt_unit mt_figure_unit(const char *name)
{
    return strstr(name, "_bytes") ? MT_BYTES : MT_COUNT;
}

static void add_failure(comparer *self, mt_objection failure)
{
    self->result.checks++;
    APR_ARRAY_PUSH(self->result.failures, mt_objection) = failure;
}

static void never_requested(comparer *self, const char *subject)
{
    add_failure(self, (mt_objection){subject, "requests", 0, MT_ABSENT, "never requested", NULL});
}

/* What was not measured cannot pass. Returns whether the figure is left in doubt. */
static bool hold_to(comparer *self, const figure *found, int64_t allowed, const char *reason)
{
    if (allowed == MT_ABSENT) {
        return false;
    }
    if (found->value <= allowed && found->value != MT_ABSENT) {
        self->result.checks += !found->doubt;
        return found->doubt;
    }
    add_failure(self, (mt_objection){found->subject, found->name, found->value, allowed,
                                     found->value == MT_ABSENT ? "not measured" : reason,
                                     found->culprit});
    return false;
}

static bool hold_to_baseline(comparer *self, const figure *found, int64_t baseline, int64_t slack)
{
    double allowed =
        (double)baseline * (1 + (double)self->limits->tolerance_percent / 100) + (double)slack;
    return baseline != MT_ABSENT &&
           hold_to(self, found, allowed < 1e18 ? (int64_t)allowed : INT64_MAX,
                   apr_pstrcat(self->pool, "the baseline has ",
                               mt_human(self->pool, mt_figure_unit(found->name), baseline), NULL));
}

static void note_doubt(comparer *self, const figure *found)
{
    mt_objection doubt = {found->subject, found->name,  MT_ABSENT,
                          MT_ABSENT,      found->doubt, found->culprit};
    if (found->doubt_is_failure || self->limits->is_strict) {
        add_failure(self, doubt);
    }
    else {
        APR_ARRAY_PUSH(self->result.not_judged, mt_objection) = doubt;
    }
}

/* Whoever names a route wants to know about it, and no number of requests will show this one. */
static bool is_named_in_vain(const comparer *self, const mt_route_budget *route)
{
    return route->is_external && self->limits->patterns->nelts;
}

static void compare_peak(comparer *self, const mt_route_budget *route, const mt_route_budget *saved)
{
    figure peak = {route->name,
                   "peak_bytes",
                   route->peak_bytes,
                   route->peak_culprit,
                   route->is_peak_unseen ? MT_UNSEEN_WORK : NULL,
                   is_named_in_vain(self, route)};
    if (route->exhausted > 0) {
        peak.doubt = apr_psprintf(
            self->pool, "%s at the memory limit",
            mt_human_some(self->pool, route->exhausted, "request died", "requests died"));
        peak.doubt_is_failure = true;
    }
    bool is_in_doubt = hold_to(self, &peak, self->limits->max_peak, "over the limit");
    int64_t slack = self->limits->slack_bytes +
                    (self->limits->is_slack_given ? 0 : PEAK_NOISE_BYTES[route->heap]);
    is_in_doubt |= saved && hold_to_baseline(self, &peak, saved->peak_bytes, slack);
    if (is_in_doubt) {
        note_doubt(self, &peak);
    }
}

#define TOO_FEW_AFTER_WARM_UP "it takes 3 requests that ran alone, besides each worker's first"

static const char *why_no_objects(const mt_route_budget *route)
{
    return route->is_external                    ? MT_UNSEEN_WORK
           : !route->has_agent                   ? "only an agent tells a request from warm-up"
           : route->allocated_bytes == MT_ABSENT ? TOO_FEW_AFTER_WARM_UP
           : route->heap == MT_RUBY_HEAP
               ? "Ruby counts them only for a request that has its worker to itself"
               : "they are counted in Ruby, and in Python with MemTrackProfile On";
}

/* If no request was over a limit, warm-up included, then neither was the usual one. */
static void compare_objects(comparer *self, const mt_route_budget *route,
                            const mt_route_budget *saved)
{
    figure objects = {.subject = route->name,
                      .name = "objects",
                      .value = route->objects,
                      .doubt_is_failure = is_named_in_vain(self, route)};
    int64_t limit = self->limits->max_objects, before = saved ? saved->objects : MT_ABSENT;
    bool could_have_some = route->has_agent || route->is_external || route->most_objects >= 0;
    if (objects.value != MT_ABSENT) {
        hold_to(self, &objects, limit, "over the limit");
        hold_to_baseline(self, &objects, before, OBJECTS_OF_NO_ACCOUNT);
    }
    else if (before == MT_ABSENT && route->most_objects >= 0 && route->most_objects <= limit) {
        self->result.checks++;
    }
    else if (before != MT_ABSENT || (limit != MT_ABSENT && could_have_some)) {
        objects.doubt = why_no_objects(route);
        note_doubt(self, &objects);
    }
}

static void compare_allocation(comparer *self, const mt_route_budget *route, int64_t before)
{
    figure allocated = {
        .subject = route->name, .name = "allocated_bytes", .value = route->allocated_bytes};
    if (allocated.value != MT_ABSENT) {
        hold_to_baseline(self, &allocated, before,
                         mt_min(self->limits->slack_bytes, BYTES_OF_NO_ACCOUNT));
    }
    else if (before != MT_ABSENT) {
        allocated.doubt = route->has_agent ? TOO_FEW_AFTER_WARM_UP : MT_UNSEEN_WORK;
        note_doubt(self, &allocated);
    }
}

/* The figure is a median of sums of samples, and n samples vary by sqrt(n). The allowance is
 * 2.5 * sqrt(n + 1) samples, over 3 standard deviations of the difference between two medians of
 * five requests. Where either figure is absent, only the check of growth speaks. */
static void compare_leftovers(comparer *self, const mt_route_budget *route, int64_t before)
{
    const figure left = {.subject = route->name, .name = "left_bytes", .value = route->left_bytes};
    if (left.value == MT_ABSENT || before == MT_ABSENT) {
        return;
    }
    double interval = (double)mt_max(route->left_interval_bytes, 0);
    double noise = 2.5 * sqrt(interval * (interval + (double)before));
    int failed = self->result.failures->nelts;
    hold_to_baseline(self, &left, before, (int64_t)fmin(noise, 1e18));
    if (self->result.failures->nelts > failed && route->left_in) {
        mt_objection *failure = &APR_ARRAY_IDX(self->result.failures, failed, mt_objection);
        failure->reason =
            apr_pstrcat(self->pool, failure->reason, "; it stays in ", route->left_in, NULL);
    }
}

/* A baseline allows only the growth that it names, unless it has null for no check. */
static void compare_growth(comparer *self, const mt_route_budget *route,
                           const mt_route_budget *saved, bool has_baseline)
{
    figure growth = {
        route->name,           "growth_bytes_per_request", route->growth_bytes_per_request,
        route->growth_culprit, route->growth_doubt,        is_named_in_vain(self, route)};
    bool is_in_doubt = hold_to(self, &growth, self->limits->max_growth, "over the limit");
    if (saved && saved->growth_bytes_per_request != MT_ABSENT) {
        is_in_doubt |= hold_to_baseline(self, &growth, saved->growth_bytes_per_request, 0);
    }
    else if (saved && saved->growth_doubt) {
        growth.doubt = growth.doubt ? growth.doubt : saved->growth_doubt;
        is_in_doubt |= self->limits->max_growth == MT_ABSENT;
    }
    else if (has_baseline) {
        is_in_doubt |=
            growth.value == MT_ABSENT ||
            hold_to(self, &growth, 0,
                    saved ? "the baseline has no growth for it" : "new since the baseline");
    }
    if (is_in_doubt) {
        note_doubt(self, &growth);
    }
}

void mt_select_routes(apr_pool_t *pool, const mt_limits *limits, mt_budget *budget)
{
    mt_list *selected = apr_array_make(pool, 1, sizeof(mt_route_budget));
    MT_EACH (const mt_route_budget, route, budget->routes) {
        bool is_wanted = !limits->patterns->nelts;
        MT_EACH (const char *, pattern, limits->patterns) {
            is_wanted |= mt_route_matches(pool, *pattern, route->name);
        }
        if (is_wanted) {
            APR_ARRAY_PUSH(selected, mt_route_budget) = *route;
        }
    }
    budget->routes = selected;
}

static void require_requests(comparer *self, const mt_budget *now, const mt_budget *baseline)
{
    MT_EACH (const char *, pattern, self->limits->patterns) {
        bool is_found = false;
        MT_EACH (const mt_route_budget, route, now->routes) {
            is_found |= mt_route_matches(self->pool, *pattern, route->name);
        }
        if (!is_found) {
            never_requested(self, *pattern);
        }
    }
    MT_EACH (const mt_route_budget, route, baseline->routes) {
        if (!mt_budget_find(now, route->name)) {
            never_requested(self, route->name);
        }
    }
    if (self->limits->needs_routes && !now->routes->nelts && !self->result.failures->nelts) {
        never_requested(self, "any route");
    }
}

static void compare_boot(comparer *self, const mt_budget *now, const mt_budget *baseline)
{
    const mt_limits *limits = self->limits;
    const figure child = {
        .subject = "a fresh child", .name = "boot_bytes", .value = now->boot_bytes};
    const figure worker = {.subject = "a backend's fresh worker",
                           .name = "worker_boot_bytes",
                           .value = now->worker_boot_bytes};
    hold_to(self, &child, limits->max_boot, "over the limit");
    hold_to_baseline(self, &child, baseline->boot_bytes, limits->slack_bytes);
    if (worker.value != MT_ABSENT) {
        hold_to(self, &worker, limits->max_boot, "over the limit");
    }
    hold_to_baseline(self, &worker, baseline->worker_boot_bytes, limits->slack_bytes);
}

mt_comparison mt_compare(apr_pool_t *pool, const mt_limits *limits, const mt_budget *now,
                         const mt_budget *baseline)
{
    comparer self = {pool,
                     limits,
                     {0, apr_array_make(pool, 1, sizeof(mt_objection)),
                      apr_array_make(pool, 1, sizeof(mt_objection))}};
    require_requests(&self, now, baseline);
    compare_boot(&self, now, baseline);
    MT_EACH (const mt_route_budget, route, now->routes) {
        const mt_route_budget *saved = mt_budget_find(baseline, route->name);
        compare_peak(&self, route, saved);
        compare_objects(&self, route, saved);
        compare_allocation(&self, route, saved ? saved->allocated_bytes : MT_ABSENT);
        compare_leftovers(&self, route, saved ? saved->left_bytes : MT_ABSENT);
        compare_growth(&self, route, saved, baseline->named);
    }
    bool checks_growth = limits->max_growth != MT_ABSENT || baseline->named;
    if (now->worker_growth && checks_growth && !limits->patterns->nelts) {
        add_failure(&self, (mt_objection){"a worker", "verdict", MT_ABSENT, MT_ABSENT,
                                          now->worker_growth, NULL});
    }
    return self.result;
}
