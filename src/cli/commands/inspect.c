/* memtrack inspect: has a Python or Ruby worker inspected, and shows what is in its heap. */
#include <string.h>

#include <apr_strings.h>

#include "cli/commands/list.h"
#include "cli/input/snapshots.h"
#include "cli/terminal/listing.h"
#include "format/json.h"
#include "model/human.h"

enum { BACKEND = MT_FIRST_LONG_OPTION, WAIT, LATEST };
enum { DEFAULT_WAIT_SECONDS = 120, POLL_MICROS = 250000 };

typedef struct {
    mt_listing listing;
    mt_source_options source;
    const char *backend;
    int64_t wait_seconds;
    bool is_latest;
} settings;

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->listing;
        state->child_inputs[1] = &self->source;
        return ARGP_ERR_UNKNOWN;
    case BACKEND:
        self->backend = value;
        return 0;
    case WAIT:
        self->wait_seconds = mt_duration_option("--wait", value);
        return 0;
    case LATEST:
        self->is_latest = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option flags[] = {
    {"backend", BACKEND, "NAME", 0, "Only this backend, or httpd", 0},
    {"wait", WAIT, "TIME", 0, "Give up after this long (default 120s)", 0},
    {"latest", LATEST, NULL, 0, "Show the latest inspections, and ask for none", 0},
    {0}};

static const struct argp argp = {
    flags, parse_flag, "STATUS-URL\nSNAPSHOT",
    "Have a Python or Ruby worker inspected, and show what holds its memory.\v"
    "Asking needs MemTrackAdmin On. The inspection follows the application's next request.",
    .children =
        (const struct argp_child[]){{.argp = &mt_listing_argp}, {.argp = &mt_source_argp}, {0}}};

static const char *name_of(const mt_inspection *inspection)
{
    return inspection->backend ? inspection->backend : "httpd";
}

static void ask(const settings *self, const char *url)
{
    apr_pool_t *pool = self->listing.pool;
    char *name = self->backend ? curl_easy_escape(NULL, self->backend, 0) : NULL;
    const char *problem =
        mt_source_post(pool, &self->source, url,
                       apr_pstrcat(pool, "action=inspect", name ? "&backend=" : "", name, NULL));
    curl_free(name);
    if (problem) {
        mt_fail("%s", problem);
    }
}

static mt_snapshot await_answer(const settings *self, const char *url)
{
    apr_time_t deadline = apr_time_now() + apr_time_from_sec(self->wait_seconds);
    for (apr_pool_t *pool; !apr_pool_create(&pool, self->listing.pool); apr_pool_destroy(pool)) {
        mt_snapshot now = mt_snapshot_require(pool, &self->source, url, false);
        if (now.server.inspections_waiting <= 0) {
            return now;
        }
        if (apr_time_now() > deadline) {
            mt_fail("no inspection has come within %s; the application must serve a request first",
                    mt_human_seconds(pool, self->wait_seconds));
        }
        apr_sleep(POLL_MICROS);
    }
    mt_fail("out of memory");
}

static void write_inspection(const mt_listing *listing, const mt_inspection *inspection)
{
    apr_pool_t *pool = listing->pool;
    mt_listing_heading(listing, apr_psprintf(pool, "%s, worker %" APR_INT64_T_FMT ", at %s UTC",
                                             name_of(inspection), inspection->pid,
                                             mt_human_time(pool, inspection->time)));
    mt_listing_say(listing, "Of its %s, %s is reachable, %s is garbage, and malloc has %s free.",
                   mt_human_bytes(pool, inspection->anon_bytes),
                   mt_human_bytes(pool, inspection->reachable_bytes),
                   mt_human_bytes(pool, inspection->garbage_bytes),
                   mt_human_bytes(pool, inspection->free_bytes));
    mt_grid *table =
        mt_listing_table(listing, (const char *[]){"<Trend", "Holds", "Objects", "<Holder",
                                                   "<Class", "<Line", NULL});
    MT_EACH (const mt_holder, holder, inspection->holders) {
        mt_listing_row(table, mt_holder_trend_names[holder->trend],
                       mt_human_bytes(pool, holder->bytes), mt_human_count(pool, holder->objects),
                       holder->name, holder->class ? holder->class : "",
                       holder->location ? holder->location : "", NULL);
    }
    mt_listing_write(listing, table);
    table = mt_listing_table(listing, (const char *[]){"Size", "Objects", "<Class", NULL});
    MT_EACH (const mt_class, class, inspection->classes) {
        mt_listing_row(table, mt_human_bytes(pool, class->bytes),
                       mt_human_count(pool, class->objects), class->name ? class->name : "", NULL);
    }
    mt_listing_write(listing, table);
}

int mt_inspect_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.listing.pool = pool, .wait_seconds = DEFAULT_WAIT_SECONDS};
    const char *source =
        APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, const char *);
    bool asks = mt_source_is_url(source) && !self.is_latest;
    int64_t asked_at =
        asks ? mt_snapshot_require(pool, &self.source, source, false).server.time : MT_ABSENT;
    if (asks) {
        ask(&self, source);
    }
    mt_snapshot snapshot =
        asks ? await_answer(&self, source) : mt_snapshot_require(pool, &self.source, source, false);
    mt_list *shown = NULL;
    MT_EACH (const mt_inspection, each, snapshot.inspections) {
        if (each->time >= asked_at && (!self.backend || !strcmp(self.backend, name_of(each)))) {
            *(mt_inspection *)mt_list_add(pool, &shown, &mt_inspection_schema) = *each;
        }
    }
    MT_EACH (const mt_notice, notice, snapshot.server.notices) {
        if (notice->subject && notice->text && !strcmp(notice->subject, "inspections")) {
            if (!shown) {
                mt_fail("%s", notice->text);
            }
            mt_warn("%s", notice->text);
        }
    }
    if (!shown) {
        mt_fail("%s: no such worker has been inspected", mt_source_label(pool, source));
    }
    mt_listing_begin(&self.listing, "Inspections");
    if (self.listing.format == MT_LISTING_JSON) {
        mt_listing_member(&self.listing, "inspections", NULL);
        mt_json_put_list(&self.listing.out, &mt_inspection_schema, shown);
    }
    else {
        MT_EACH (const mt_inspection, each, shown) {
            write_inspection(&self.listing, each);
        }
    }
    mt_listing_end(&self.listing);
    return MT_EXIT_OK;
}
