#include "cli/hours.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "format/hours.h"
#include "format/json.h"
#include "format/state.h"
#include "model/human.h"
#include "model/runs.h"

enum { USUAL_ROWS = 30 };

static int open_file(apr_pool_t *pool, const char *path)
{
    struct stat info;
    if (!stat(path, &info) && S_ISDIR(info.st_mode)) {
        path = apr_pstrcat(pool, path, "/" MT_STATE_NAME MT_HOURS_SUFFIX, NULL);
    }
    int file = open(apr_pstrcat(pool, path, MT_HOURS_SUFFIX, NULL), O_RDONLY);
    if (file < 0 && (file = open(path, O_RDONLY)) < 0) {
        mt_fail("cannot open %s: %s", path, strerror(errno));
    }
    return file;
}

/* A route's verdict is the trouble that it still had in its last day with requests. */
static void sum_up(mt_route *route)
{
    route->requests = route->spikes = 0;
    MT_EACH (const mt_hour, hour, route->hours) {
        route->requests += hour->requests;
        route->spikes += hour->spikes;
        route->kept_bytes = mt_max(route->kept_bytes, hour->kept_bytes);
    }
    static const mt_verdict troubles[] = {MT_GROWING, MT_SPIKE};
    for (size_t i = 0; i < MT_COUNT_OF(troubles) && route->troubled_since == MT_ABSENT; i++) {
        route->troubled_since = mt_troubled_since(route->hours, troubles[i], INT64_MAX);
        route->verdict = route->troubled_since == MT_ABSENT ? MT_OK : troubles[i];
    }
}

static const char *human_hour(apr_pool_t *pool, int64_t seconds)
{
    char text[sizeof "2026-03-01 17:00"] = "";
    apr_time_exp_t parts;
    apr_size_t length;
    if (seconds != MT_ABSENT && !apr_time_exp_gmt(&parts, apr_time_from_sec(seconds))) {
        apr_strftime(text, &length, sizeof text, "%F %R", &parts);
    }
    return apr_pstrndup(pool, text, sizeof text);
}

static void write_routes(const mt_listing *listing, const mt_list *routes)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<Trouble", "<Since (UTC)", "<Last hour", "Requests", "Spikes",
                                  "Kept at most", "<Virtual host", "<Route", NULL});
    MT_EACH (const mt_route, route, routes) {
        const mt_hour *last = mt_list_item(route->hours, route->hours->nelts - 1);
        mt_listing_row(table, route->verdict == MT_OK ? "" : mt_verdict_names[route->verdict],
                       human_hour(pool, route->troubled_since), human_hour(pool, last->time),
                       mt_human_count(pool, route->requests), mt_human_count(pool, route->spikes),
                       mt_human_bytes(pool, route->kept_bytes), route->vhost,
                       mt_route_title(pool, route), NULL);
    }
    mt_listing_write(listing, table);
}

static void write_hours(const mt_listing *listing, const mt_route *route)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table =
        mt_listing_table(listing, (const char *[]){"<Hour (UTC)", "Requests", "Spikes", "Peak mean",
                                                   "Kept", "<Growing", NULL});
    MT_EACH (const mt_hour, hour, route->hours) {
        mt_listing_row(table, human_hour(pool, hour->time), mt_human_count(pool, hour->requests),
                       mt_human_count(pool, hour->spikes),
                       mt_human_bytes(pool, hour->peak_bytes_mean),
                       mt_human_bytes(pool, hour->kept_bytes), hour->growing ? "yes" : "", NULL);
    }
    mt_listing_heading(listing, mt_route_title(pool, route));
    mt_listing_write(listing, table);
}

static mt_list *read_routes(apr_pool_t *pool, const char *path)
{
    int file = open_file(pool, path);
    const char *problem;
    mt_hours *hours = mt_hours_open(pool, file, &problem);
    if (!hours) {
        mt_fail("cannot read %s, because %s", path, problem);
    }
    mt_list *known = mt_hours_routes(hours), *routes = apr_array_make(pool, 1, sizeof(mt_route));
    MT_EACH (mt_route, route, known) {
        route->hours = mt_hours_of(hours, route->id);
        if (mt_length(route->hours)) {
            sum_up(route);
            APR_ARRAY_PUSH(routes, mt_route) = *route;
        }
    }
    close(file);
    return routes;
}

void mt_list_hours(mt_listing *listing, const char *path)
{
    apr_pool_t *pool = listing->pool;
    if (listing->view.group) {
        mt_fail("--hours cannot be grouped");
    }
    /* The hours hold no highest peak, by which a spike would rank above a quiet route. */
    listing->view.sort = listing->view.sort ? listing->view.sort : "verdict";
    const mt_list *routes = read_routes(pool, path);
    if (!mt_length(routes)) {
        mt_fail("%s holds no hour yet; httpd adds to it once a minute", path);
    }
    mt_listing_begin(listing,
                     apr_psprintf(pool, "%s, over the last 30 days of each",
                                  mt_human_some(pool, mt_length(routes), "route", "routes")));
    mt_rows rows = mt_listing_choose(listing, pool, routes, USUAL_ROWS);
    if (listing->format == MT_LISTING_JSON) {
        mt_listing_member(listing, "routes", NULL);
        mt_listing_rows(listing, rows);
    }
    else {
        write_routes(listing, rows.shown);
        if (mt_length(rows.shown) == 1) {
            write_hours(listing, mt_list_item(rows.shown, 0));
        }
        else if (rows.more) {
            mt_listing_say(listing, "%d more; --limit shows them.", rows.more);
        }
    }
    mt_listing_end(listing);
}
