/* memtrack check: compares boot size and routes with limits or a baseline, for CI. */
#include <string.h>

#include <apr_strings.h>

#include "cli/comparison.h"
#include "cli/explain.h"
#include "cli/terminal/listing.h"
#include "cli/input/snapshots.h"
#include "cli/commands/list.h"
#include "format/json.h"
#include "model/culprits.h"
#include "model/human.h"

enum {
    MAX_BOOT = MT_FIRST_LONG_OPTION,
    MAX_PEAK,
    MAX_GROWTH,
    MAX_OBJECTS,
    ROUTE,
    BASELINE,
    TOLERANCE,
    SLACK,
    SAVE,
    BY_VHOST,
    STRICT
};

enum { DEFAULT_TOLERANCE_PERCENT = 10, DEFAULT_SLACK_KIB = 256 };

/* Beyond these, a table of what was not judged would bury the failures. */
enum { USUAL_ROWS = 30 };

typedef struct {
    mt_listing listing;
    mt_source_options source;
    mt_limits limits;
    const char *baseline_path, *save_path;
    bool by_vhost;
} check;

static const struct argp_option flags[] = {
    {"max-boot", MAX_BOOT, "SIZE", 0, "The most that a fresh child or backend's worker may have",
     0},
    {"max-peak", MAX_PEAK, "SIZE", 0, "The most that a request may peak at", 0},
    {"max-growth", MAX_GROWTH, "SIZE", 0, "The most that a growing route may keep per request", 0},
    {"max-objects", MAX_OBJECTS, "COUNT", 0,
     "The most objects that a route's usual request may allocate", 0},
    {"route", ROUTE, "PATTERN", 0,
     "Check only such routes, of which there must be one: '/api/*', 'GET /'; may be repeated", 0},
    {"baseline", BASELINE, "FILE", 0, "Compare with the figures in FILE", 0},
    {"tolerance", TOLERANCE, "PERCENT", 0, "How far a figure may exceed them (default: 10)", 0},
    {"slack", SLACK, "SIZE", 0,
     "And boot size and peaks by this much more (default: 256K, and more for Python's and Ruby's "
     "peaks)",
     0},
    {"save", SAVE, "FILE", 0, "Write the present figures to FILE, unless a check fails", 0},
    {"by-vhost", BY_VHOST, NULL, 0, "Keep virtual hosts apart: 'shop.example GET /'", 0},
    {"strict", STRICT, NULL, 0, "Fail for what could not be judged, too", 0},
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
        self->limits.max_boot = mt_size_option("--max-boot", value);
        return 0;
    case MAX_PEAK:
        self->limits.max_peak = mt_size_option("--max-peak", value);
        return 0;
    case MAX_GROWTH:
        self->limits.max_growth = mt_size_option("--max-growth", value);
        return 0;
    case MAX_OBJECTS:
        self->limits.max_objects = mt_count_option("--max-objects", value);
        return 0;
    case ROUTE:
        APR_ARRAY_PUSH(self->limits.patterns, const char *) = value;
        return 0;
    case BASELINE:
        self->baseline_path = value;
        return 0;
    case TOLERANCE:
        if (*value && !strcmp(value + strcspn(value, "%"), "%")) {
            value[strlen(value) - 1] = '\0';
        }
        self->limits.tolerance_percent = mt_count_option("--tolerance", value);
        return 0;
    case SLACK:
        self->limits.slack_bytes = mt_size_option("--slack", value);
        self->limits.is_slack_given = true;
        return 0;
    case SAVE:
        self->save_path = value;
        return 0;
    case BY_VHOST:
        self->by_vhost = true;
        return 0;
    case STRICT:
        self->limits.is_strict = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "SOURCE",
    .doc = "Compare boot size, and routes' peak, objects and growth, with limits or a baseline.\v"
           "SOURCE is the URL of a status page, or a file that holds its ?json answer. With no "
           "limit, --baseline or --save, it checks that no route is growing. It names what it "
           "could not judge.\n"
           "Exit status: 0 if all is within bounds, 1 if not, 2 for bad usage or input, or if "
           "nothing could be checked.",
    .children =
        (const struct argp_child[]){{.argp = &mt_listing_argp}, {.argp = &mt_source_argp}, {0}}};

/* A profiled worker finds out what is reachable some seconds after its last request. Under steady
 * traffic it never stops doing so. */
static mt_snapshot settled_snapshot(apr_pool_t *pool, const check *self, const char *source)
{
    enum { MOST_WAIT_SECONDS = 60 };
    mt_snapshot now = mt_snapshot_require(pool, &self->source, source, true);
    int64_t requests = MT_ABSENT;
    for (int i = 0; i < MOST_WAIT_SECONDS && mt_source_is_url(source) &&
                    now.server.retention_pending && (i < 2 || now.server.requests <= requests);
         i++) {
        requests = now.server.requests;
        apr_sleep(APR_USEC_PER_SEC);
        now = mt_snapshot_require(pool, &self->source, source, true);
    }
    return now;
}

/* What makes a pass weaker than it looks. */
static void warn_of_gaps(apr_pool_t *pool, const mt_snapshot *snapshot, const mt_budget *now,
                         const mt_budget *baseline)
{
    MT_EACH (const mt_route_budget, route, now->routes) {
        if (baseline->named && !mt_budget_find(baseline, route->name) && !mt_is_catch_all(route)) {
            mt_warn("%s is not in the baseline; it peaks at %s", route->name,
                    mt_human_bytes(pool, route->peak_bytes));
        }
    }
    if (snapshot->server.deaths > 0) {
        mt_warn("these figures lack what led to %s in mid-request; see the status page",
                mt_human_some(pool, snapshot->server.deaths, "death", "deaths"));
    }
}

static void save(apr_pool_t *pool, const mt_budget *now, const char *path)
{
    MT_EACH (const mt_route_budget, route, now->routes) {
        if (route->growth_bytes_per_request > 0) {
            mt_warn("%s is growing by %s per request, and this baseline will allow that",
                    route->name, mt_human_bytes(pool, route->growth_bytes_per_request));
        }
        if (route->is_peak_unseen) {
            mt_warn("%s is saved with only httpd's share: " MT_UNSEEN_WORK, route->name);
        }
    }
    mt_budget_save(pool, now, path);
}

static json_t *as_json(apr_pool_t *pool, const mt_list *objections)
{
    json_t *list = json_array();
    MT_EACH (const mt_objection, each, objections) {
        json_t *culprit =
            each->culprit ? mt_json_from_struct(&mt_culprit_schema, each->culprit) : json_null();
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:o, s:o, s:s, s:o}", "subject",
                                        mt_printable(pool, each->subject), "figure", each->figure,
                                        "found", mt_json_from_number(each->found), "allowed",
                                        mt_json_from_number(each->allowed), "reason", each->reason,
                                        "culprit", culprit));
    }
    return list;
}

static void write_failures(const mt_listing *listing, const mt_list *failures)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<What", "<Figure", "Found", "Allowed", "<Why", NULL});
    MT_EACH (const mt_objection, broken, failures) {
        mt_unit unit = mt_figure_unit(broken->figure);
        const char *why = broken->culprit
                              ? apr_pstrcat(pool, broken->reason, "; ",
                                            mt_culprit_words(pool, broken->culprit), NULL)
                              : broken->reason;
        mt_listing_row(table, broken->subject, broken->figure, mt_human(pool, unit, broken->found),
                       mt_human(pool, unit, broken->allowed), why, NULL);
    }
    mt_listing_write(listing, table);
}

static void write_not_judged(const mt_listing *listing, const mt_list *doubts)
{
    mt_grid *table = mt_listing_table(listing, (const char *[]){"<What", "<Figure", "<Why", NULL});
    int early = 0;
    MT_EACH (const mt_objection, doubt, doubts) {
        /* More requests will settle the others, but not these. */
        if (!strcmp(doubt->reason, MT_UNSEEN_WORK) || early++ < USUAL_ROWS) {
            mt_listing_row(table, doubt->subject, doubt->figure, doubt->reason, NULL);
        }
    }
    mt_listing_heading(listing, "Not judged");
    mt_listing_write(listing, table);
    if (early > USUAL_ROWS) {
        mt_listing_say(listing, "%s more; --json lists them.",
                       mt_human_count(listing->pool, early - USUAL_ROWS));
    }
}

static const char *title_of(const check *self, const mt_comparison *result, const mt_budget *now)
{
    apr_pool_t *pool = self->listing.pool;
    const char *checks = mt_human_some(pool, result->checks, "check", "checks");
    const char *routes = mt_human_some(pool, now->routes->nelts, "route", "routes");
    int failed = result->failures->nelts, doubts = result->not_judged->nelts;
    const char *outcome =
        failed            ? apr_psprintf(pool, "Failed: %d of %s on %s", failed, checks, routes)
        : self->save_path ? apr_psprintf(pool, "Saved the baseline %s", self->save_path)
        : !result->checks ? "Nothing was checked"
                          : apr_psprintf(pool, "Passed: %s on %s", checks, routes);
    return doubts ? apr_psprintf(pool, "%s; %s could not be judged", outcome,
                                 mt_human_some(pool, doubts, "figure", "figures"))
                  : outcome;
}

static void report(check *self, const mt_comparison *result, const mt_budget *now)
{
    mt_listing *listing = &self->listing;
    bool is_json = listing->format == MT_LISTING_JSON;
    mt_listing_begin(listing, title_of(self, result, now));
    if (is_json) {
        mt_listing_member(listing, "checks", json_integer(result->checks));
        mt_listing_member(listing, "failures", as_json(listing->pool, result->failures));
        mt_listing_member(listing, "not_judged", as_json(listing->pool, result->not_judged));
    }
    if (!is_json && result->failures->nelts) {
        write_failures(listing, result->failures);
    }
    if (!is_json && result->not_judged->nelts) {
        write_not_judged(listing, result->not_judged);
    }
    mt_listing_end(listing);
}

int mt_check_command(apr_pool_t *pool, int argc, char **argv)
{
    check self = {.listing.pool = pool,
                  .limits = {.max_boot = MT_ABSENT,
                             .max_peak = MT_ABSENT,
                             .max_growth = MT_ABSENT,
                             .max_objects = MT_ABSENT,
                             .tolerance_percent = DEFAULT_TOLERANCE_PERCENT,
                             .slack_bytes = DEFAULT_SLACK_KIB * MT_KIB,
                             .patterns = apr_array_make(pool, 1, sizeof(char *))}};
    const char *source =
        APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, const char *);
    mt_limits *limits = &self.limits;
    mt_budget baseline = {
        .boot_bytes = MT_ABSENT, .worker_boot_bytes = MT_ABSENT, .by_vhost = self.by_vhost};
    if (self.baseline_path) {
        baseline = mt_budget_load(pool, self.baseline_path);
        mt_select_routes(pool, limits, &baseline);
    }
    else if (!self.save_path && limits->max_boot == MT_ABSENT && limits->max_peak == MT_ABSENT &&
             limits->max_objects == MT_ABSENT) {
        limits->max_growth = mt_max(limits->max_growth, 0);
    }
    if (self.by_vhost && !baseline.by_vhost) {
        mt_fail("%s was saved without --by-vhost", self.baseline_path);
    }
    limits->needs_routes = limits->max_peak != MT_ABSENT || limits->max_growth != MT_ABSENT ||
                           limits->max_objects != MT_ABSENT || self.save_path || self.baseline_path;
    mt_snapshot snapshot = settled_snapshot(pool, &self, source);
    mt_budget now = mt_budget_measure(pool, &snapshot, baseline.by_vhost);
    mt_select_routes(pool, limits, &now);

    const mt_comparison result = mt_compare(pool, limits, &now, &baseline);
    warn_of_gaps(pool, &snapshot, &now, &baseline);
    if (self.save_path && !result.failures->nelts) {
        save(pool, &now, self.save_path);
    }
    report(&self, &result, &now);
    if (result.failures->nelts) {
        return MT_EXIT_CHECK_FAILED;
    }
    return result.checks || self.save_path ? MT_EXIT_OK : MT_EXIT_BAD_INPUT;
}
