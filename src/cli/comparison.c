#include "cli/comparison.h"

#include <apr_strings.h>

#include "cli/explain.h"
#include "cli/terminal/listing.h"
#include "model/human.h"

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
                               mt_human_bytes(self->pool, baseline), NULL));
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
    is_in_doubt |=
        saved && hold_to_baseline(self, &peak, saved->peak_bytes, self->limits->slack_bytes);
    if (is_in_doubt) {
        note_doubt(self, &peak);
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

mt_comparison mt_compare(apr_pool_t *pool, const mt_limits *limits, const mt_budget *now,
                         const mt_budget *baseline)
{
    comparer self = {pool,
                     limits,
                     {0, apr_array_make(pool, 1, sizeof(mt_objection)),
                      apr_array_make(pool, 1, sizeof(mt_objection))}};
    require_requests(&self, now, baseline);
    const figure boot = {
        .subject = "a fresh child", .name = "boot_bytes", .value = now->boot_bytes};
    hold_to(&self, &boot, limits->max_boot, "over the limit");
    hold_to_baseline(&self, &boot, baseline->boot_bytes, limits->slack_bytes);
    MT_EACH (const mt_route_budget, route, now->routes) {
        const mt_route_budget *saved = mt_budget_find(baseline, route->name);
        compare_peak(&self, route, saved);
        compare_growth(&self, route, saved, baseline->named);
    }
    return self.result;
}
