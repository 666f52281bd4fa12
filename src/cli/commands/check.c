/* memtrack check: compares boot size and routes with limits or a baseline, for CI. */
#include <string.h>

#include <apr_strings.h>

#include "cli/budget.h"
#include "cli/terminal/listing.h"
#include "cli/input/snapshots.h"
#include "cli/commands/list.h"
#include "cli/floors.h"
#include "format/json.h"
#include "model/human.h"

enum {
    MAX_BOOT = MT_FIRST_LONG_OPTION,
    MAX_PEAK,
    MAX_GROWTH,
    ROUTE,
    BASELINE,
    TOLERANCE,
    SLACK,
    SAVE,
    BY_VHOST
};

enum { DEFAULT_TOLERANCE_PERCENT = 10, DEFAULT_SLACK_KIB = 256 };

typedef struct {
    const char *subject, *figure; /* such as "GET /a" and "peak_bytes" */
    int64_t found, allowed;
    const char *reason;
} failure;

typedef struct {
    mt_listing listing;
    mt_source_options source;
    int64_t max_boot, max_peak, max_growth, tolerance_percent, slack_bytes;
    const char *baseline_path, *save_path;
    bool by_vhost;
    mt_list *patterns; /* const char * */

    mt_list *failures;
    int64_t comparisons;
} check;

static const struct argp_option flags[] = {
    {"max-boot", MAX_BOOT, "SIZE", 0, "The most that a child may have at birth", 0},
    {"max-peak", MAX_PEAK, "SIZE", 0, "The most that a request may peak at", 0},
    {"max-growth", MAX_GROWTH, "SIZE", 0, "The most that a growing route may keep per request", 0},
    {"route", ROUTE, "PATTERN", 0,
     "Check only such routes, of which there must be one: '/api/*', 'GET /'; may be repeated", 0},
    {"baseline", BASELINE, "FILE", 0, "Compare with the figures in FILE", 0},
    {"tolerance", TOLERANCE, "PERCENT", 0, "How far a figure may exceed them (default: 10)", 0},
    {"slack", SLACK, "SIZE", 0, "And boot size and peaks by this much more (default: 256K)", 0},
    {"save", SAVE, "FILE", 0, "Write the present figures to FILE, unless a check fails", 0},
    {"by-vhost", BY_VHOST, NULL, 0, "Keep virtual hosts apart: 'shop.example GET /'", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    check *self = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->listing;
        state->child_inputs[1] = &self->source;
        return 0;
    case MAX_BOOT:
        self->max_boot = mt_size_option("--max-boot", value);
        return 0;
    case MAX_PEAK:
        self->max_peak = mt_size_option("--max-peak", value);
        return 0;
    case MAX_GROWTH:
        self->max_growth = mt_size_option("--max-growth", value);
        return 0;
    case ROUTE:
        APR_ARRAY_PUSH(self->patterns, const char *) = value;
        return 0;
    case BASELINE:
        self->baseline_path = value;
        return 0;
    case TOLERANCE:
        if (*value && !strcmp(value + strcspn(value, "%"), "%")) {
            value[strlen(value) - 1] = '\0';
        }
        self->tolerance_percent = mt_count_option("--tolerance", value);
        return 0;
    case SLACK:
        self->slack_bytes = mt_size_option("--slack", value);
        return 0;
    case SAVE:
        self->save_path = value;
        return 0;
    case BY_VHOST:
        self->by_vhost = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "SOURCE",
    .doc = "Compare boot size, and routes' peak and growth, with limits or a baseline.\v"
           "SOURCE is the URL of a status page, or a file that holds its ?json answer. With no "
           "limit, --baseline or --save, it checks that no route is growing.\n"
           "Exit status: 0 if all is within bounds, 1 if not, 2 for bad usage or input.",
    .children =
        (const struct argp_child[]){{.argp = &mt_listing_argp}, {.argp = &mt_source_argp}, {0}}};

static void never_requested(check *self, const char *subject)
{
    self->comparisons++;
    APR_ARRAY_PUSH(self->failures, failure) =
        (failure){subject, "requests", 0, MT_ABSENT, "never requested"};
}

/* `found` is a failure to be; its `allowed` may be absent. What was not measured cannot pass. */
static void compare(check *self, failure found)
{
    self->comparisons += found.allowed != MT_ABSENT;
    if (found.allowed != MT_ABSENT && (found.found == MT_ABSENT || found.found > found.allowed)) {
        found.reason = found.found == MT_ABSENT ? "not measured" : found.reason;
        APR_ARRAY_PUSH(self->failures, failure) = found;
    }
}

static void compare_with_both(check *self, const char *subject, const char *figure, int64_t found,
                              int64_t limit, int64_t baseline, int64_t slack)
{
    compare(self, (failure){subject, figure, found, limit, "over the limit"});
    if (baseline != MT_ABSENT) {
        double allowed =
            (double)baseline * (1 + (double)self->tolerance_percent / 100) + (double)slack;
        const char *reason = apr_pstrcat(self->listing.pool, "the baseline has ",
                                         mt_human_bytes(self->listing.pool, baseline), NULL);
        compare(self, (failure){subject, figure, found,
                                allowed < 1e18 ? (int64_t)allowed : INT64_MAX, reason});
    }
}

/* Drops the routes that no --route names. */
static void select_routes(const check *self, mt_budget *budget)
{
    mt_list *selected = apr_array_make(self->listing.pool, 1, sizeof(mt_route_budget));
    MT_EACH (const mt_route_budget, route, budget->routes) {
        bool is_wanted = !self->patterns->nelts;
        MT_EACH (const char *, pattern, self->patterns) {
            is_wanted |= mt_route_matches(self->listing.pool, *pattern, route->name);
        }
        if (is_wanted) {
            APR_ARRAY_PUSH(selected, mt_route_budget) = *route;
        }
    }
    budget->routes = selected;
}

static void require_requests(check *self, const mt_budget *now, const mt_budget *baseline)
{
    MT_EACH (const char *, pattern, self->patterns) {
        bool is_found = false;
        MT_EACH (const mt_route_budget, route, now->routes) {
            is_found |= mt_route_matches(self->listing.pool, *pattern, route->name);
        }
        if (!is_found) {
            never_requested(self, *pattern);
        }
    }
    MT_EACH (const mt_route_budget, route, baseline->routes) {
        if (!apr_hash_get(now->named, route->name, APR_HASH_KEY_STRING)) {
            never_requested(self, route->name);
        }
    }
    bool is_about_routes = self->max_peak != MT_ABSENT || self->max_growth != MT_ABSENT ||
                           self->save_path || self->baseline_path;
    if (is_about_routes && !now->routes->nelts && !self->failures->nelts) {
        never_requested(self, "any route");
    }
}

static void compare_route(check *self, const mt_route_budget *route, const mt_budget *baseline)
{
    /* A route that is new since the baseline has no peak to keep to, but it may not grow. */
    mt_route_budget saved = {.peak_bytes = MT_ABSENT, .growth_bytes_per_request = MT_ABSENT};
    const mt_route_budget *known =
        baseline->named ? apr_hash_get(baseline->named, route->name, APR_HASH_KEY_STRING) : &saved;
    if (!known && route->growth_bytes_per_request > 0) {
        compare(self, (failure){route->name, "growth_bytes_per_request",
                                route->growth_bytes_per_request, 0, "new since the baseline"});
    }
    known = known ? known : &saved;
    compare_with_both(self, route->name, "peak_bytes", route->peak_bytes, self->max_peak,
                      known->peak_bytes, self->slack_bytes);
    compare_with_both(self, route->name, "growth_bytes_per_request",
                      route->growth_bytes_per_request, self->max_growth,
                      known->growth_bytes_per_request, 0);
}

/* What makes a pass weaker than it looks. */
static void warn_of_gaps(const check *self, const mt_snapshot *snapshot, const mt_budget *now,
                         const mt_budget *baseline)
{
    apr_pool_t *pool = self->listing.pool;
    int64_t young = 0;
    MT_EACH (const mt_route_budget, route, now->routes) {
        young += route->requests <= MT_WARM_UP_REQUESTS;
        if (baseline->named && !apr_hash_get(baseline->named, route->name, APR_HASH_KEY_STRING) &&
            !mt_is_catch_all(route)) {
            mt_warn("%s is not in the baseline; it peaks at %s", route->name,
                    mt_human_bytes(pool, route->peak_bytes));
        }
        if (self->save_path && !self->failures->nelts && route->growth_bytes_per_request > 0) {
            mt_warn("%s is growing by %s per request, and this baseline will allow that",
                    route->name, mt_human_bytes(pool, route->growth_bytes_per_request));
        }
    }
    if (young && (self->max_growth != MT_ABSENT || baseline->named)) {
        mt_warn("%s had at most %d requests, too few to show a slow leak; see 'memtrack soak'",
                mt_human_some(pool, young, "route", "routes"), MT_WARM_UP_REQUESTS);
    }
    if (snapshot->server.deaths > 0) {
        mt_warn("these figures lack what led to %s in mid-request; see the status page",
                mt_human_some(pool, snapshot->server.deaths, "death", "deaths"));
    }
}

static void write_json(const check *self)
{
    json_t *failures = json_array();
    MT_EACH (const failure, broken, self->failures) {
        json_array_append_new(failures,
                              json_pack("{s:s, s:s, s:o, s:o, s:s}", "subject",
                                        mt_printable(self->listing.pool, broken->subject), "figure",
                                        broken->figure, "found", mt_json_from_number(broken->found),
                                        "allowed", mt_json_from_number(broken->allowed), "reason",
                                        broken->reason));
    }
    mt_listing_member(&self->listing, "checks", json_integer(self->comparisons));
    mt_listing_member(&self->listing, "failures", failures);
}

static void write_table(const check *self)
{
    apr_pool_t *pool = self->listing.pool;
    mt_grid *table = mt_listing_table(
        &self->listing, (const char *[]){"<What", "<Figure", "Found", "Allowed", "<Why", NULL});
    MT_EACH (const failure, broken, self->failures) {
        mt_unit unit = broken->allowed == MT_ABSENT ? MT_COUNT : MT_BYTES;
        mt_listing_row(table, broken->subject, broken->figure, mt_human(pool, unit, broken->found),
                       mt_human(pool, unit, broken->allowed), broken->reason, NULL);
    }
    mt_listing_write(&self->listing, table);
}

static void report(check *self, const mt_budget *now)
{
    apr_pool_t *pool = self->listing.pool;
    const char *checks = mt_human_some(pool, self->comparisons, "check", "checks");
    const char *routes = mt_human_some(pool, now->routes->nelts, "route", "routes");
    int failed = self->failures->nelts;
    mt_listing_begin(&self->listing,
                     failed ? apr_psprintf(pool, "Failed: %d of %s on %s", failed, checks, routes)
                     : self->save_path
                         ? apr_psprintf(pool, "Saved the baseline %s", self->save_path)
                         : apr_psprintf(pool, "Passed: %s on %s", checks, routes));
    if (self->listing.format == MT_LISTING_JSON) {
        write_json(self);
    }
    else if (failed) {
        write_table(self);
    }
    mt_listing_end(&self->listing);
}

int mt_check_command(apr_pool_t *pool, int argc, char **argv)
{
    check self = {.listing.pool = pool,
                  .max_boot = MT_ABSENT,
                  .max_peak = MT_ABSENT,
                  .max_growth = MT_ABSENT,
                  .tolerance_percent = DEFAULT_TOLERANCE_PERCENT,
                  .slack_bytes = DEFAULT_SLACK_KIB * MT_KIB,
                  .patterns = apr_array_make(pool, 1, sizeof(char *)),
                  .failures = apr_array_make(pool, 1, sizeof(failure))};
    const char *source =
        APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, const char *);
    mt_budget baseline = {.boot_bytes = MT_ABSENT, .by_vhost = self.by_vhost};
    if (self.baseline_path) {
        baseline = mt_budget_load(pool, self.baseline_path);
        select_routes(&self, &baseline);
    }
    else if (!self.save_path && self.max_boot == MT_ABSENT && self.max_peak == MT_ABSENT) {
        self.max_growth = mt_max(self.max_growth, 0);
    }
    if (self.by_vhost && !baseline.by_vhost) {
        mt_fail("%s was saved without --by-vhost", self.baseline_path);
    }
    mt_snapshot snapshot = mt_snapshot_require(pool, &self.source, source, true);
    mt_budget now = mt_budget_measure(pool, &snapshot, baseline.by_vhost);
    select_routes(&self, &now);

    require_requests(&self, &now, &baseline);
    compare_with_both(&self, "a fresh child", "boot_bytes", now.boot_bytes, self.max_boot,
                      baseline.boot_bytes, self.slack_bytes);
    MT_EACH (const mt_route_budget, route, now.routes) {
        compare_route(&self, route, &baseline);
    }
    warn_of_gaps(&self, &snapshot, &now, &baseline);
    if (self.save_path && !self.failures->nelts) {
        mt_budget_save(pool, &now, self.save_path);
    }
    report(&self, &now);
    return self.failures->nelts ? MT_EXIT_CHECK_FAILED : MT_EXIT_OK;
}
