/* memtrack logs: the table of routes, and each child's growth, from gcstat logs. */
#include <limits.h>

#include <apr_strings.h>

#include "cli/terminal/listing.h"
#include "cli/input/log_files.h"
#include "cli/commands/list.h"
#include "cli/hours.h"
#include "cli/log_summary.h"
#include "format/json.h"
#include "model/human.h"

enum { USUAL_ROWS = 30 };

typedef struct {
    mt_listing listing;
    bool wants_hours;
} settings;

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &self->listing;
    }
    self->wants_hours |= key == MT_FIRST_LONG_OPTION;
    return key == MT_FIRST_LONG_OPTION ? 0 : ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
    .options = (const struct argp_option[]){{"hours", MT_FIRST_LONG_OPTION, 0, 0,
                                             "Read MemTrackState's hours instead: since when each "
                                             "route has been in trouble",
                                             0},
                                            {0}},
    .parser = parse_option,
    .args_doc = "FILE...",
    .doc = "Show routes and each child's growth, from gcstat logs.\v"
           "A FILE may be gzipped, a folder of gcstat.* files, or - for standard input. "
           "The order does not matter, and a log that is given twice counts once.",
    .children = (const struct argp_child[]){{.argp = &mt_listing_view_argp}, {0}}};

static void add_to_summary(void *summary, const mt_record *record)
{
    mt_log_summary_add(summary, record);
}

static json_t *child_as_json(const mt_logged_child *child)
{
    json_t *object = json_pack("{s:s?, s:s, s:b, s:s?}", "backend", child->backend, "verdict",
                               mt_verdict_names[child->verdict], "judged", child->judged,
                               "top_route_id", child->top_route ? child->top_route->id : NULL);
#define SET(member) json_object_set_new(object, #member, mt_json_from_number(child->member))
    SET(pid);
    SET(first_time);
    SET(last_time);
    SET(requests);
    SET(anon_first_bytes);
    SET(anon_last_bytes);
    SET(anon_max_bytes);
    SET(growth_bytes);
    SET(growth_bytes_per_request);
    SET(top_route_kept_bytes);
#undef SET
    return object;
}

static void write_json(const mt_listing *listing, const mt_log_totals *result, mt_log_gaps gaps)
{
    json_t *children = json_array();
    MT_EACH (const mt_logged_child, child, result->children) {
        json_array_append_new(children, child_as_json(child));
    }
    mt_listing_member(
        listing, "logs",
        json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:o}", "requests", (json_int_t)result->requests,
                  "skipped_lines", (json_int_t)gaps.skipped_lines, "repeated_lines",
                  (json_int_t)gaps.repeated_lines, "first_time", (json_int_t)result->first_time,
                  "last_time", (json_int_t)result->last_time, "child_count",
                  (json_int_t)result->child_count, "children", children));
    json_t *leaks = json_array();
    MT_EACH (const mt_logged_leak, leak, result->leaks) {
        json_array_append_new(leaks, json_pack("{s:s, s:I}", "route_id", leak->route->id, "since",
                                               (json_int_t)leak->since));
    }
    mt_listing_member(listing, "leaks", leaks);
    mt_listing_member(listing, "routes", NULL);
    mt_listing_routes(listing, result->routes, USUAL_ROWS);
}

static void write_leaks(const mt_listing *listing, const mt_log_totals *result)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<Since (UTC)", "Per request", "Per hour", "<Route", NULL});
    MT_EACH (const mt_logged_leak, leak, result->leaks) {
        mt_listing_row(table, mt_human_time(pool, leak->since),
                       mt_human(pool, MT_SIGNED_BYTES, leak->route->growth_bytes_per_request),
                       mt_human(pool, MT_SIGNED_BYTES, leak->route->growth_bytes_per_hour),
                       mt_route_title(pool, leak->route), NULL);
    }
    if (result->leaks->nelts) {
        mt_listing_heading(listing, "Growing, and since when as far as these logs go back");
        mt_listing_write(listing, table);
    }
}

static void write_children(const mt_listing *listing, const mt_log_totals *result)
{
    apr_pool_t *pool = listing->pool;
    int64_t shown =
        mt_min(result->children->nelts, listing->view.limit ? listing->view.limit : USUAL_ROWS);
    mt_grid *table = mt_listing_table(
        listing,
        (const char *[]){"Pid", "<Of", "<Verdict", "Requests", "First size", "Last size", "Largest",
                         "Growth", "Per request", "<Last line (UTC)", "<Keeps most", NULL});
    for (int i = 0; i < shown; i++) {
        const mt_logged_child *child = mt_list_item(result->children, i);
        mt_listing_row(table, apr_psprintf(pool, "%" APR_INT64_T_FMT, child->pid),
                       child->backend ? child->backend : "httpd",
                       child->judged ? mt_verdict_names[child->verdict] : "too early",
                       mt_human_count(pool, child->requests),
                       mt_human_bytes(pool, child->anon_first_bytes),
                       mt_human_bytes(pool, child->anon_last_bytes),
                       mt_human_bytes(pool, child->anon_max_bytes),
                       mt_human(pool, MT_SIGNED_BYTES, child->growth_bytes),
                       mt_human(pool, MT_SIGNED_BYTES, child->growth_bytes_per_request),
                       mt_human_time(pool, child->last_time),
                       child->top_route ? mt_route_title(pool, child->top_route) : "", NULL);
    }
    mt_listing_heading(listing, "Workers, by growth of their anonymous resident size");
    mt_listing_write(listing, table);
    if (shown < result->child_count) {
        mt_listing_say(listing, "%s more grew less.",
                       mt_human_count(pool, result->child_count - shown));
    }
}

int mt_logs_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.listing.pool = pool};
    apr_array_header_t *paths = mt_parse_arguments(pool, &argp, argc, argv, &self, 1, INT_MAX);
    mt_listing listing = self.listing;
    if (self.wants_hours) {
        if (paths->nelts > 1) {
            mt_fail("--hours takes one file or folder");
        }
        mt_list_hours(&listing, APR_ARRAY_IDX(paths, 0, const char *));
        return MT_EXIT_OK;
    }
    mt_log_summary *summary = mt_log_summary_make(pool);
    mt_log_gaps gaps = mt_read_logs(pool, paths, add_to_summary, summary);
    mt_log_totals result = mt_log_summary_finish(summary);
    if (!result.requests) {
        mt_fail("these logs hold no request");
    }
    mt_listing_begin(&listing,
                     apr_psprintf(pool, "%s, from %s to %s UTC",
                                  mt_human_some(pool, result.requests, "request", "requests"),
                                  mt_human_time(pool, result.first_time),
                                  mt_human_time(pool, result.last_time)));
    if (listing.format == MT_LISTING_JSON) {
        write_json(&listing, &result, gaps);
    }
    else {
        mt_listing_heading(&listing, "Routes, with what each keeps in its worst child");
        mt_listing_routes(&listing, result.routes, USUAL_ROWS);
        write_leaks(&listing, &result);
        write_children(&listing, &result);
    }
    mt_listing_end(&listing);
    return MT_EXIT_OK;
}
