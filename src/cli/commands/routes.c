/* memtrack routes: the routes of any number of servers as one table. */
#include <limits.h>
#include <string.h>

#include <apr_strings.h>

#include "cli/input/fleet.h"
#include "cli/terminal/listing.h"
#include "cli/commands/list.h"
#include "html/parts.h"
#include "format/json.h"
#include "model/route.h"
#include "model/human.h"

enum { HOST = MT_FIRST_LONG_OPTION, PER_HOST, ANY_VHOST, STALE_AFTER, WINDOW };
enum { USUAL_ROWS = 30, USUAL_ROWS_IN_HTML = 200, USUAL_ROWS_PER_HOST = 10 };

typedef struct {
    mt_listing listing;
    mt_source_options source;
    mt_redis_options redis;
    mt_fleet fleet;
    bool per_host, any_vhost;
} settings;

static const struct argp_option flags[] = {
    {"host", HOST, "PATTERN", 0, "Only the hosts of this name, such as 'web1*'", 0},
    {"per-host", PER_HOST, NULL, 0, "Add a table for each host (HTML always has them)", 0},
    {"any-vhost", ANY_VHOST, NULL, 0, "Merge a route whatever its virtual host is called", 0},
    {"stale-after", STALE_AFTER, "DURATION", 0,
     "Mark figures this old as stale (default: three pushes, or 5m for a file)", 0},
    {"window", WINDOW, "all", 0, "Ask URLs for their totals since the start", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->listing;
        state->child_inputs[1] = &self->redis;
        state->child_inputs[2] = &self->source;
        return 0;
    case HOST:
        self->fleet.only = value;
        return 0;
    case PER_HOST:
        self->per_host = true;
        return 0;
    case ANY_VHOST:
        self->any_vhost = true;
        return 0;
    case STALE_AFTER:
        self->fleet.stale_after_seconds = mt_max(mt_duration_option("--stale-after", value), 1);
        return 0;
    case WINDOW:
        mt_choice_option("--window", value, (const char *[]){"all", NULL});
        self->fleet.all_time = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "SOURCE...\n--redis=URL",
    .doc = "Merge the routes of any number of servers into one table.\v"
           "A SOURCE is the URL of a status page, or a file that holds its ?json answer. "
           "--redis reads what 'memtrack push' has sent.",
    .children = (const struct argp_child[]){
        {.argp = &mt_listing_view_argp}, {.argp = &mt_redis_argp}, {.argp = &mt_source_argp}, {0}}};

static const char *state_of(const mt_host *host)
{
    return host->problem ? "failed" : host->is_stale ? "stale" : "fresh";
}

static json_t *host_as_json(const settings *self, const mt_host *host)
{
    const mt_field *server = mt_field_named(&mt_snapshot_schema, "server");
    const char *problem = host->problem ? mt_printable(self->fleet.pool, host->problem) : NULL;
    return json_pack("{s:s, s:s, s:s?, s:o, s:o}", "name", host->name, "state", state_of(host),
                     "error", problem, "age_seconds", mt_json_from_number(host->age_seconds),
                     "server", problem ? json_null() : mt_json_from_field(server, &host->snapshot));
}

static void write_json(const settings *self, const mt_list *routes)
{
    const mt_listing *listing = &self->listing;
    json_t *hosts = json_array();
    MT_EACH (const mt_host, host, self->fleet.hosts) {
        json_array_append_new(hosts, host_as_json(self, host));
    }
    mt_listing_member(listing, "hosts", hosts);
    mt_listing_member(listing, "routes", NULL);
    mt_listing_routes(listing, routes, 0);
    if (self->per_host) {
        const char *before = "{";
        mt_listing_member(listing, "routes_by_host", NULL);
        MT_EACH (const mt_host, host, self->fleet.hosts) {
            mt_puts(&listing->out, before);
            mt_json_put(&listing->out, json_string(host->name));
            mt_puts(&listing->out, ":");
            mt_listing_routes(listing, host->snapshot.routes, 0);
            before = ",\n";
        }
        mt_puts(&listing->out, "}");
    }
}

/* The route to fix first, without the cost of sorting them all. */
static const mt_route *top_route(const mt_list *routes)
{
    const mt_route *top = NULL;
    MT_EACH (const mt_route, route, routes) {
        top = !top || mt_route_compare_urgency(route, top) < 0 ? route : top;
    }
    return top;
}

static void write_hosts(const mt_listing *listing, const mt_list *hosts)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(listing, (const char *[]){"<Host", "<State", "Age", "Window",
                                                                "<Verdict", "Requests", "Kept",
                                                                "Deaths", "<Top route", NULL});
    MT_EACH (const mt_host, host, hosts) {
        const mt_server *server = &host->snapshot.server;
        const mt_route *top = top_route(host->snapshot.routes);
        mt_listing_row(
            table, host->name,
            host->is_stale  ? "STALE"
            : host->problem ? "FAILED"
                            : "fresh",
            mt_human_seconds(pool, host->age_seconds),
            mt_human_seconds(pool, server->window_seconds),
            server->requests == MT_ABSENT ? "" : mt_verdict_names[server->verdict],
            mt_human_count(pool, server->requests), mt_human_bytes(pool, server->kept_bytes),
            mt_human_count(pool, server->deaths), top ? mt_route_title(pool, top) : "", NULL);
    }
    mt_listing_heading(listing, "Hosts");
    mt_listing_write(listing, table);
    MT_EACH (const mt_host, host, hosts) {
        if (host->problem && listing->format != MT_LISTING_TEXT) {
            mt_listing_say(listing, "%s", host->problem);
        }
    }
}

/* Debian's default site takes each machine's own name, and then no row merges. */
static bool is_nothing_merged(const mt_fleet *fleet, const mt_list *routes)
{
    int64_t rows = 0, hosts = 0;
    MT_EACH (const mt_host, host, fleet->hosts) {
        rows += mt_length(host->snapshot.routes);
        hosts += mt_length(host->snapshot.routes) > 0;
    }
    return hosts > 1 && rows - routes->nelts < hosts - 1;
}

static void write_document(const settings *self, const mt_list *routes)
{
    const mt_listing *listing = &self->listing;
    bool is_html = listing->format == MT_LISTING_HTML;
    mt_listing_heading(listing, "Routes");
    mt_listing_routes(listing, routes, is_html ? USUAL_ROWS_IN_HTML : USUAL_ROWS);
    if (!self->any_vhost && is_nothing_merged(&self->fleet, routes)) {
        mt_listing_say(listing, "If these hosts serve one site under different names, --any-vhost "
                                "merges their routes.");
    }
    write_hosts(listing, self->fleet.hosts);
    MT_EACH (const mt_host, host, self->fleet.hosts) {
        if ((self->per_host || is_html) && !host->problem) {
            mt_listing_heading(listing, apr_pstrcat(listing->pool, host->name,
                                                    host->is_stale ? " (stale)" : "", NULL));
            mt_listing_routes(listing, host->snapshot.routes, USUAL_ROWS_PER_HOST);
        }
    }
    if (is_html) {
        mt_html_legend(&listing->out);
    }
}

/* Names each host that failed, and exits if all did. */
static const char *title_of(const mt_fleet *fleet)
{
    int stale = 0, failed = 0;
    MT_EACH (const mt_host, host, fleet->hosts) {
        stale += host->is_stale;
        failed += host->problem != NULL;
        if (host->problem) {
            (failed == fleet->hosts->nelts ? mt_fail : mt_warn)("%s", host->problem);
        }
    }
    return apr_pstrcat(
        fleet->pool, mt_human_some(fleet->pool, fleet->hosts->nelts - failed, "host", "hosts"),
        " merged", stale ? apr_psprintf(fleet->pool, ", %d of them stale", stale) : "",
        failed ? apr_psprintf(fleet->pool, "; %d more could not be read", failed) : "", NULL);
}

int mt_routes_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.listing.pool = pool, .fleet = {.pool = pool, .options = &self.source}};
    apr_array_header_t *sources = mt_parse_arguments(pool, &argp, argc, argv, &self, 0, INT_MAX);
    if (!sources->nelts && !self.redis.url) {
        mt_fail("name a status page's URL, a file or --redis; try '%s --help'", argv[0]);
    }
    if (self.redis.url && self.fleet.all_time) {
        mt_fail("--window=all needs URLs: Redis holds each server's window only");
    }
    mt_fleet_gather(&self.fleet, sources,
                    self.redis.url ? mt_redis_make(pool, &self.redis, self.source.timeout_seconds)
                                   : NULL);
    if (!self.fleet.hosts->nelts) {
        mt_fail(self.fleet.only ? "no host matches --host"
                                : "no host has pushed to this fleet, or all have expired");
    }
    const mt_list *routes = mt_fleet_merge(&self.fleet, self.any_vhost);
    mt_listing_begin(&self.listing, title_of(&self.fleet));
    (self.listing.format == MT_LISTING_JSON ? write_json : write_document)(&self, routes);
    mt_listing_end(&self.listing);
    return MT_EXIT_OK;
}
