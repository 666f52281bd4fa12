/* memtrack soak: sends requests to one URL, plots memory against them, and says leak or plateau. */
#include <signal.h>
#include <string.h>

#include <apr_strings.h>
#include <apr_uri.h>

#include "cli/terminal/listing.h"
#include "cli/input/snapshots.h"
#include "cli/soak_verdict.h"
#include "cli/commands/list.h"
#include "format/json.h"
#include "model/schema.h"
#include "model/human.h"
#include "model/route.h"

#define DEFAULT_STATUS_PATH "/memtrack-status"

enum { STATUS = MT_FIRST_LONG_OPTION, ROUTE, MAX_TIME, STOP_AT, EXPECT, JSON };

enum {
    DEFAULT_REQUESTS = 5000, /* enough to show some 200 bytes per request */
    MOST_REQUESTS = 10000000,
    DEFAULT_SECONDS = 600,
    DEFAULT_STOP_MIB = 512,
    FIRST_ERROR_STATUS = 400,
    REDRAW_MICROS = 100000,
    /* A backend's requests are counted in batches, some time after their answers. */
    COUNTING_PATIENCE_MICROS = 3000000,
    COUNTING_PAUSE_MICROS = 15000
};

static const char *const VERDICT_NAMES[] = {"plateau", "leak", "unknown"};
static const int EXIT_STATUSES[] = {MT_EXIT_OK, MT_EXIT_CHECK_FAILED, MT_EXIT_BAD_INPUT};

typedef struct {
    mt_listing listing;
    mt_source_options source;
    const char *url, *status_url, *route, *method, *body;
    struct curl_slist *headers;
    int64_t requests, max_seconds, stop_bytes, expected_status;

    int64_t sent;
    apr_time_t started, drawn;
    const char *stopped_by; /* NULL until it stops early */
    bool grew_too_much;
    bool has_waited_in_vain;
} soak;

static volatile sig_atomic_t is_interrupted;

static const struct argp_option flags[] = {
    {"requests", 'n', "N", 0, "How many to send (default: 5000)", 0},
    {"status", STATUS, "URL", 0, "The status page (default: " DEFAULT_STATUS_PATH " there)", 0},
    {"route", ROUTE, "PATTERN", 0, "The URL's route, if other clients keep the server busy", 0},
    {"method", 'X', "METHOD", 0, "The method (default: GET, or POST with --data)", 0},
    {"data", 'd', "TEXT", 0, "The request's body", 0},
    {"header", 'H', "'NAME: VALUE'", 0, "A request header; may be repeated", 0},
    {"expect", EXPECT, "STATUS", 0, "The status of every answer (default: any under 400)", 0},
    {"max-time", MAX_TIME, "DURATION", 0, "Stop after this long (default: 10m)", 0},
    {"stop-at", STOP_AT, "SIZE", 0, "Stop once the workers have grown this much (default: 512M)",
     0},
    {"json", JSON, NULL, 0, "Write JSON", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    soak *self = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->source;
        return 0;
    case 'n':
        self->requests = mt_count_option("--requests", value);
        return 0;
    case STATUS:
        self->status_url = value;
        return 0;
    case ROUTE:
        self->route = value;
        return 0;
    case 'X':
        self->method = value;
        return 0;
    case 'd':
        self->body = value;
        return 0;
    case 'H':
        self->headers = curl_slist_append(self->headers, value);
        return 0;
    case EXPECT:
        self->expected_status = mt_count_option("--expect", value);
        return 0;
    case MAX_TIME:
        self->max_seconds = mt_duration_option("--max-time", value);
        return 0;
    case STOP_AT:
        self->stop_bytes = mt_size_option("--stop-at", value);
        return 0;
    case JSON:
        self->listing.format = MT_LISTING_JSON;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "URL",
    .doc =
        "Send requests to URL one at a time, plot memory against them, and say leak or plateau.\v"
        "Exit status: 0 for a plateau, 1 for a leak, 2 if it cannot tell.",
    .children = (const struct argp_child[]){{.argp = &mt_source_argp}, {0}}};

static void interrupt(int signal_number)
{
    is_interrupted = 1;
}

static size_t discard(char *bytes, size_t size, size_t count, void *unused)
{
    return size * count;
}

static void send_request(soak *self, CURL *transfer)
{
    long status = 0;
    CURLcode result = curl_easy_perform(transfer);
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    self->sent++;
    if (result != CURLE_OK ||
        (self->expected_status ? status != self->expected_status : status >= FIRST_ERROR_STATUS)) {
        apr_pool_t *pool = self->listing.pool;
        mt_progress_end();
        mt_fail("%s: request %s: %s", mt_source_label(pool, self->url),
                mt_human_count(pool, self->sent),
                result != CURLE_OK ? curl_easy_strerror(result)
                                   : apr_psprintf(pool, "HTTP status %ld; see --expect", status));
    }
    apr_time_t now = apr_time_now();
    if (now - self->drawn >= REDRAW_MICROS) {
        mt_progress(self->sent, self->requests);
        self->drawn = now;
    }
    if (is_interrupted || apr_time_sec(now - self->started) >= self->max_seconds) {
        self->stopped_by = is_interrupted ? "an interrupt" : "--max-time";
    }
}

/* The connection ends with the batch, or it would hold the only child of a small server. */
static void send_batch(soak *self, int64_t count)
{
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, self->listing.pool);
    CURL *transfer = mt_source_transfer(pool, &self->source, self->url);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, self->method);
    curl_easy_setopt(transfer, CURLOPT_NOBODY,
                     (long)(self->method && !strcmp(self->method, "HEAD")));
    if (self->body) {
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, self->body);
    }
    for (; count && !self->stopped_by; count--) {
        send_request(self, transfer);
    }
    apr_pool_destroy(pool);
}

static void fetch(const soak *self, apr_pool_t *pool, mt_snapshot *snapshot)
{
    const char *problem = mt_snapshot_fetch(pool, &self->source, self->status_url, true, snapshot);
    if (problem) {
        mt_progress_end();
        mt_fail("%s%s", problem, self->sent ? "" : "; --status names the status page");
    }
}

/* Whether a route has counted what was sent. A higher count may be that of other clients. */
static bool has_counted(const soak *self, const mt_snapshot *first, const mt_snapshot *now,
                        bool must_be_exact, apr_pool_t *pool)
{
    MT_EACH (const mt_route, route, now->routes) {
        const mt_route *before = mt_route_find(first->routes, route->id);
        int64_t count = route->requests - (before ? before->requests : 0);
        if ((must_be_exact ? count == self->sent : count >= self->sent) &&
            (!self->route || mt_route_matches(pool, self->route, mt_route_title(pool, route)))) {
            return true;
        }
    }
    return false;
}

/* Waits until the page shows the requests sent so far, and returns the workers' size. */
static int64_t take_reading(soak *self, mt_list *readings)
{
    mt_soak_reading *reading = apr_array_push(readings);
    const mt_soak_reading *first = mt_list_item(readings, 0);
    reading->requests = self->sent;
    bool is_last = self->sent == self->requests || self->stopped_by;
    apr_time_t deadline = apr_time_now() + COUNTING_PATIENCE_MICROS;
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, readings->pool);
    fetch(self, pool, &reading->snapshot);
    while (self->sent && (is_last || !self->has_waited_in_vain) &&
           !has_counted(self, &first->snapshot, &reading->snapshot, is_last, pool)) {
        if (apr_time_now() > deadline) {
            self->has_waited_in_vain = true;
            break;
        }
        apr_sleep(COUNTING_PAUSE_MICROS);
        apr_pool_clear(pool);
        fetch(self, pool, &reading->snapshot);
    }
    return mt_max(mt_soak_size(&reading->snapshot), 0);
}

static mt_list *run(soak *self)
{
    mt_list *readings = apr_array_make(self->listing.pool, 1, sizeof(mt_soak_reading));
    int64_t first_bytes = take_reading(self, readings);
    int64_t full_batch = (self->requests + MT_PLOT_COLUMNS - 1) / MT_PLOT_COLUMNS;
    self->started = apr_time_now();
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESETHAND}, NULL);
    while (self->sent < self->requests && !self->stopped_by) {
        /* Batches start small, so that a big leak is stopped in time and still has a shape. */
        send_batch(self,
                   mt_min(mt_min(self->sent / 8 + 1, full_batch), self->requests - self->sent));
        if (take_reading(self, readings) - first_bytes >= self->stop_bytes) {
            self->stopped_by = "--stop-at";
            self->grew_too_much = true;
        }
    }
    mt_progress_end();
    return readings;
}

static void write_json(soak *self, const mt_soak_result *result)
{
    mt_listing *listing = &self->listing;
    json_t *readings = json_array();
    for (int i = 0; i < result->kept->nelts; i++) {
        const mt_point *kept = mt_list_item(result->kept, i), *size = mt_list_item(result->size, i);
        json_array_append_new(readings,
                              json_pack("{s:I, s:o, s:o}", "requests", (json_int_t)kept->requests,
                                        "kept_bytes", mt_json_from_number(kept->bytes),
                                        "anon_bytes", mt_json_from_number(size->bytes)));
    }
    mt_listing_begin(listing, NULL);
    mt_listing_member(listing, "verdict", json_string(VERDICT_NAMES[result->verdict]));
    mt_listing_member(listing, "summary", json_string(result->summary));
    mt_listing_member(listing, "requests", json_integer(self->sent));
    mt_listing_member(listing, "growth_bytes_per_request",
                      mt_json_from_number(result->growth_bytes_per_request));
    mt_listing_member(listing, "route", mt_json_from_struct(&mt_route_schema, result->route));
    mt_listing_member(listing, "readings", readings);
    mt_listing_end(listing);
}

static void check_settings(soak *self)
{
    apr_pool_t *pool = self->listing.pool;
    apr_uri_t uri;
    if (!mt_source_is_url(self->url) || apr_uri_parse(pool, self->url, &uri) != APR_SUCCESS ||
        (self->status_url && !mt_source_is_url(self->status_url))) {
        mt_fail("a soak and its --status take URLs that start with http:// or https://");
    }
    if (self->requests < 1 || self->requests > MOST_REQUESTS) {
        mt_fail("--requests takes from 1 to %s", mt_human_count(pool, MOST_REQUESTS));
    }
    if (!self->status_url) {
        const char *origin =
            apr_uri_unparse(pool, &uri, APR_URI_UNP_OMITPATHINFO | APR_URI_UNP_REVEALPASSWORD);
        self->status_url = apr_pstrcat(pool, origin, DEFAULT_STATUS_PATH, NULL);
    }
}

int mt_soak_command(apr_pool_t *pool, int argc, char **argv)
{
    soak self = {.listing.pool = pool,
                 .requests = DEFAULT_REQUESTS,
                 .max_seconds = DEFAULT_SECONDS,
                 .stop_bytes = DEFAULT_STOP_MIB * MT_MIB};
    self.url = APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, char *);
    check_settings(&self);
    const mt_list *readings = run(&self);
    mt_soak_result result = mt_soak_judge(pool, readings, self.route, self.grew_too_much);
    curl_slist_free_all(self.headers);
    if (self.sent < self.requests) {
        mt_warn("stopped by %s after %s", self.stopped_by,
                mt_human_some(pool, self.sent, "request", "requests"));
    }
    if (self.listing.format == MT_LISTING_JSON) {
        write_json(&self, &result);
    }
    else {
        mt_output out = mt_output_to_file(pool, stdout);
        mt_plot(&out, "Size of all workers (anonymous resident memory)", result.size);
        mt_plot(&out, apr_pstrcat(pool, "Kept by ", mt_route_title(pool, result.route), NULL),
                result.kept);
        mt_printf(&out, "%s\n", result.summary);
    }
    return EXIT_STATUSES[result.verdict];
}
