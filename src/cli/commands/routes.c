/* memtrack routes: the routes of any number of servers as one table. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "cli/hosts.h"
#include "cli/merged.h"
#include "cli/terminal/listing.h"
#include "cli/commands/list.h"
#include "html/parts.h"
#include "format/json.h"
#include "model/route.h"

enum { HOST = MT_FIRST_LONG_OPTION, PER_HOST, ANY_VHOST, STALE_AFTER, WINDOW };
enum { USUAL_ROWS = 30, USUAL_ROWS_IN_HTML = 200, USUAL_ROWS_PER_HOST = 10 };

typedef struct {
    mt_listing listing;
    mt_source_options source;
    mt_redis_options redis;
    mt_fleet fleet;
    bool per_host, any_vhost;

    mt_merged *merged;
    mt_list *hosts;
    apr_hash_t *runs; /* the name of the first host that showed each run of a server */
    bool has_repeat;
} settings;

static const struct argp_option flags[] = {
    {"host", HOST, "PATTERN", 0, "Only the hosts of this name, such as 'web1*'", 0},
    {"per-host", PER_HOST, NULL, 0, "Add a table for each host (HTML has them anyway)", 0},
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
           "A SOURCE is the URL of a status page, or a file that holds its ?json answer, gzipped "
           "or not. "
           "--redis reads what 'memtrack push' has sent.",
    .children = (const struct argp_child[]){
        {.argp = &mt_listing_view_argp}, {.argp = &mt_redis_argp}, {.argp = &mt_source_argp}, {0}}};

/* The route to fix first, without the cost of sorting them all. */
static const char *top_route(apr_pool_t *pool, const mt_list *routes)
{
    const mt_route *top = NULL;
    MT_EACH (const mt_route, route, routes) {
        top = !top || mt_route_compare_urgency(route, top) < 0 ? route : top;
    }
    return top ? mt_route_title(pool, top) : "";
}

/* Containers that start together can agree in all of this, so it is no reason to leave one out. */
static void warn_of_repeat(settings *self, const char *name, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    if (self->has_repeat || server->since == MT_ABSENT || !mt_length(snapshot->children)) {
        return;
    }
    const mt_child *child = mt_list_item(snapshot->children, 0);
    const int64_t run[] = {server->since, snapshot->parent.pid, child->pid, child->birth_bytes};
    const char *first = apr_hash_get(self->runs, run, sizeof run);
    if (first) {
        mt_warn("%s and %s seem to be one server, whose requests then count twice", first, name);
        self->has_repeat = true;
    }
    apr_hash_set(self->runs, apr_pmemdup(self->listing.pool, run, sizeof run), sizeof run, name);
}

static bool shows_each_host(const settings *self)
{
    return self->per_host || self->listing.format == MT_LISTING_HTML;
}

static void take_host(void *context, const mt_host *about, const mt_snapshot *snapshot,
                      apr_pool_t *scratch)
{
    settings *self = context;
    mt_merged_add(self->merged, snapshot->routes);
    warn_of_repeat(self, about->name, snapshot);
    mt_rows rows =
        mt_listing_choose(&self->listing, scratch, shows_each_host(self) ? snapshot->routes : NULL,
                          USUAL_ROWS_PER_HOST);
    mt_host_outline *kept = apr_array_push(self->hosts);
    *kept = (mt_host_outline){.about = *about,
                              .snapshot = mt_outline_of(snapshot, rows.shown),
                              .more_routes = rows.more,
                              .route_count = mt_length(snapshot->routes),
                              .top_route = top_route(self->listing.pool, snapshot->routes)};
    mt_merged_keep(self->merged, &mt_snapshot_schema, &kept->snapshot);
}

static int compare_hosts(const void *one, const void *other)
{
    return strverscmp(((const mt_host_outline *)one)->about.name,
                      ((const mt_host_outline *)other)->about.name);
}

static void write_own_table(const mt_listing *listing, const mt_host_outline *one)
{
    mt_listing_rows(listing, (mt_rows){one->snapshot.routes, one->more_routes});
}

static void write_json(const settings *self, const mt_list *routes)
{
    const mt_listing *listing = &self->listing;
    json_t *hosts = json_array();
    MT_EACH (const mt_host_outline, each, self->hosts) {
        json_array_append_new(hosts, mt_host_as_json(listing->pool, each));
    }
    mt_listing_member(listing, "hosts", hosts);
    mt_listing_member(listing, "routes", NULL);
    mt_listing_routes(listing, routes, 0);
    if (self->per_host) {
        const char *before = "{";
        mt_listing_member(listing, "routes_by_host", NULL);
        MT_EACH (const mt_host_outline, each, self->hosts) {
            mt_puts(&listing->out, before);
            mt_json_put(&listing->out, json_string(each->about.name));
            mt_puts(&listing->out, ":");
            write_own_table(listing, each);
            before = ",\n";
        }
        mt_puts(&listing->out, "}");
    }
}

/* Debian's default site takes each machine's own name, and then no row merges. */
static bool is_nothing_merged(const mt_list *hosts, const mt_list *routes)
{
    int64_t rows = 0, hosts_with_rows = 0;
    MT_EACH (const mt_host_outline, each, hosts) {
        rows += each->route_count;
        hosts_with_rows += each->route_count > 0;
    }
    return hosts_with_rows > 1 && rows - routes->nelts < hosts_with_rows - 1;
}

static void write_document(const settings *self, const mt_list *routes)
{
    const mt_listing *listing = &self->listing;
    bool is_html = listing->format == MT_LISTING_HTML;
    const mt_host_outline *first = mt_list_item(self->hosts, 0);
    if (self->hosts->nelts == 1 && first->snapshot.server.summary) {
        mt_listing_say(listing, "%s", first->snapshot.server.summary);
    }
    mt_listing_heading(listing, "Routes");
    mt_listing_routes(listing, routes, is_html ? USUAL_ROWS_IN_HTML : USUAL_ROWS);
    if (!self->any_vhost && is_nothing_merged(self->hosts, routes)) {
        mt_listing_say(listing, "If these hosts serve one site under different names, --any-vhost "
                                "merges their routes.");
    }
    mt_write_hosts(listing, self->hosts);
    bool has_own_tables = self->per_host || (is_html && self->hosts->nelts > 1);
    MT_EACH (const mt_host_outline, each, self->hosts) {
        if (has_own_tables && !each->about.problem) {
            mt_listing_heading(listing, apr_pstrcat(listing->pool, each->about.name,
                                                    each->about.is_stale ? " (stale)" : "", NULL));
            write_own_table(listing, each);
        }
    }
    if (is_html) {
        mt_html_legend(&listing->out);
    }
}

int mt_routes_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {
        .listing.pool = pool,
        .fleet = {.pool = pool, .options = &self.source, .take = take_host, .context = &self},
        .hosts = apr_array_make(pool, 1, sizeof(mt_host_outline)),
        .runs = apr_hash_make(pool)};
    apr_array_header_t *sources = mt_parse_arguments(pool, &argp, argc, argv, &self, 0, INT_MAX);
    if (!sources->nelts && !self.redis.url) {
        mt_fail("name a status page's URL, a file or --redis; try '%s --help'", argv[0]);
    }
    if (self.redis.url && self.fleet.all_time) {
        mt_fail("--window=all needs URLs: Redis holds each server's window only");
    }
    self.merged = mt_merged_make(pool, self.any_vhost);
    mt_fleet_gather(&self.fleet, sources,
                    self.redis.url ? mt_redis_make(pool, &self.redis, self.source.timeout_seconds)
                                   : NULL);
    if (!self.hosts->nelts) {
        mt_fail(self.fleet.only ? "no host matches --host"
                                : "no host has pushed to this fleet, or all have expired");
    }
    qsort(self.hosts->elts, (size_t)self.hosts->nelts, sizeof(mt_host_outline), compare_hosts);
    const mt_list *routes = mt_merged_routes(self.merged);
    mt_listing_begin(&self.listing, mt_fleet_title(pool, self.hosts));
    (self.listing.format == MT_LISTING_JSON ? write_json : write_document)(&self, routes);
    mt_listing_end(&self.listing);
    return MT_EXIT_OK;
}
