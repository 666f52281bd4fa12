#include "cli/terminal/listing.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include <apr_strings.h>

#include "html/parts.h"
#include "cli/explain.h"
#include "format/json.h"
#include "format/json_read.h"
#include "model/human.h"

enum { MARKDOWN = MT_FIRST_LONG_OPTION, HTML, JSON, SORT, LIMIT, FILTER, GROUP };

/* The version of the commands' JSON, whose routes are a snapshot's. */
enum { JSON_FORMAT = MT_SNAPSHOT_FORMAT };

/* Both lists of flags are in the order of their keys. */
static const struct argp_option output_flags[] = {
    {"markdown", MARKDOWN, NULL, 0, "Write Markdown", 0},
    {"html", HTML, NULL, 0, "Write a page that stands alone", 0},
    {"json", JSON, NULL, 0, "Write JSON", 0},
    MT_OUTPUT_FLAG,
    {0}};

static error_t parse_output_flag(int key, char *value, struct argp_state *state)
{
    mt_listing *listing = state->input;
    if (key == 'o') {
        listing->path = value;
        return 0;
    }
    if (key < MARKDOWN || key > JSON) {
        return ARGP_ERR_UNKNOWN;
    }
    if (listing->format != MT_LISTING_TEXT) {
        mt_fail("choose one output format");
    }
    listing->format = MT_LISTING_MARKDOWN + key - MARKDOWN;
    return 0;
}

const struct argp mt_listing_argp = {.options = output_flags, .parser = parse_output_flag};

static const struct argp_option view_flags[] = {
    {"sort", SORT, "FIELD", 0, "Order routes by a field, such as heap_bytes_max", 0},
    {"limit", LIMIT, "N", 0, "Show at most N rows of a table", 0},
    {"filter", FILTER, "TEXT", 0, "Only routes whose name, handler, host or culprit contains TEXT",
     0},
    {"group", GROUP, "KEY", 0, "Sum routes by handler or vhost", 0},
    {0}};

static error_t parse_view_flag(int key, char *value, struct argp_state *state)
{
    mt_listing *listing = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = listing;
    }
    if (key < SORT || key > GROUP) {
        return ARGP_ERR_UNKNOWN;
    }
    const char *name = view_flags[key - SORT].name;
    const char *problem = mt_view_set(&listing->view, listing->pool, name, value);
    if (problem) {
        mt_fail("--%s", problem);
    }
    return 0;
}

const struct argp mt_listing_view_argp = {
    .options = view_flags,
    .parser = parse_view_flag,
    .children = (const struct argp_child[]){{.argp = &mt_listing_argp}, {0}}};

static mt_grid_style style(const mt_listing *listing)
{
    return listing->format == MT_LISTING_MARKDOWN ? MT_GRID_MARKDOWN : MT_GRID_TEXT;
}

void mt_listing_begin(mt_listing *listing, const char *title)
{
    listing->out = mt_open_output(listing->pool, listing->path);
    if (listing->format == MT_LISTING_JSON) {
        mt_printf(&listing->out, "{\"format\":%d", JSON_FORMAT);
    }
    else if (listing->format == MT_LISTING_HTML) {
        mt_html_begin(&listing->out, title);
        mt_html(&listing->out, "<h1>%s</h1>\n", title);
    }
    else {
        mt_listing_say(listing, "%s", title);
    }
}

void mt_listing_end(const mt_listing *listing)
{
    if (listing->format == MT_LISTING_JSON) {
        mt_puts(&listing->out, "}\n");
    }
    else if (listing->format == MT_LISTING_HTML) {
        mt_html_end(&listing->out);
    }
    mt_close_output(&listing->out);
}

void mt_listing_member(const mt_listing *listing, const char *name, json_t *value)
{
    mt_printf(&listing->out, ",\n\"%s\":", name);
    if (value) {
        mt_json_put(&listing->out, value);
    }
}

void mt_listing_heading(const mt_listing *listing, const char *text)
{
    if (listing->format == MT_LISTING_HTML) {
        mt_html(&listing->out, "<h2>%s</h2>\n", text);
        return;
    }
    mt_printf(&listing->out, "\n%s%s\n", listing->format == MT_LISTING_MARKDOWN ? "## " : "",
              mt_styled_text(listing->pool, style(listing), text));
}

void mt_listing_say(const mt_listing *listing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = apr_pvsprintf(listing->pool, format, arguments);
    va_end(arguments);
    if (listing->format == MT_LISTING_HTML) {
        mt_html(&listing->out, "<p>%s</p>\n", text);
        return;
    }
    mt_printf(&listing->out, "%s\n%s", mt_styled_text(listing->pool, style(listing), text),
              listing->format == MT_LISTING_MARKDOWN ? "\n" : "");
}

mt_grid *mt_listing_table(const mt_listing *listing, const char *const *headings)
{
    mt_grid *table = mt_grid_make(listing->pool, style(listing));
    for (; *headings; headings++) {
        bool is_left = **headings == '<';
        mt_grid_column(table, *headings + is_left, is_left ? MT_ALIGN_LEFT : MT_ALIGN_RIGHT);
    }
    return table;
}

void mt_listing_row(mt_grid *table, ...)
{
    va_list cells;
    va_start(cells, table);
    for (const char *cell; (cell = va_arg(cells, const char *));) {
        mt_grid_cell(table, cell);
    }
    va_end(cells);
}

void mt_listing_write(const mt_listing *listing, const mt_grid *table)
{
    if (listing->format == MT_LISTING_HTML) {
        mt_grid_write_html(&listing->out, table);
        return;
    }
    mt_grid_write(&listing->out, table);
    mt_puts(&listing->out, listing->format == MT_LISTING_MARKDOWN ? "\n" : "");
}

bool mt_route_matches(apr_pool_t *pool, const char *pattern, const char *title)
{
    pattern = mt_stored_copy(pool, pattern);
    /* A route such as "/a[1]" is no pattern for itself. */
    while (strcmp(pattern, title) != 0 && fnmatch(pattern, title, 0) != 0) {
        if (!(title = strchr(title, ' '))) {
            return false;
        }
        title++;
    }
    return true;
}

/* The last column of figures is the one that the rows are sorted by. */
static void write_routes_as_text(const mt_listing *listing, const mt_list *rows)
{
    apr_pool_t *pool = listing->pool;
    const char *sort = listing->view.sort;
    const mt_field *extra = sort ? mt_field_named(&mt_route_schema, sort) : NULL;
    bool is_chosen = extra && extra->type == MT_NUMBER;
    extra = is_chosen ? extra : mt_field_named(&mt_route_schema, "rss_delta_bytes_sum");
    mt_unit unit = strstr(extra->name, "delta")    ? MT_SIGNED_BYTES
                   : strstr(extra->name, "bytes")  ? MT_BYTES
                   : strstr(extra->name, "micros") ? MT_MICROS
                                                   : MT_COUNT;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<Verdict", "Requests", "Kept", "Per request", "Peak mean",
                                  "Peak max", is_chosen ? sort : "RSS change", "<Route",
                                  "<Virtual host", "<Handler", NULL});
    MT_EACH (const mt_route, row, rows) {
        mt_listing_row(
            table, mt_verdict_word(row), mt_human_count(pool, row->requests),
            mt_human_bytes(pool, row->kept_bytes),
            mt_human(pool, MT_SIGNED_BYTES, mt_known_growth(row, row->growth_bytes_per_request)),
            mt_human_mean(pool, MT_BYTES,
                          fmax(row->mean[MT_PEAK_BYTES], row->mean[MT_APP_PEAK_BYTES])),
            mt_human_bytes(pool, mt_route_peak(row)),
            mt_human(pool, unit, MT_MEMBER(int64_t, row, extra)), mt_route_title(pool, row),
            row->vhost, row->handler, NULL);
    }
    mt_listing_write(listing, table);
}

static void write_holders(const mt_listing *listing, const mt_list *rows)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<Route", "<Trend", "Per worker", "<Holder", "<Class", NULL});
    int count = 0;
    MT_EACH (const mt_route, row, rows) {
        MT_EACH (const mt_holder, holder, row->holders) {
            mt_listing_row(table, mt_route_title(pool, row), mt_holder_trend_names[holder->trend],
                           mt_human_bytes(pool, holder->bytes), holder->name,
                           holder->class ? holder->class : "", NULL);
            count++;
        }
    }
    if (count) {
        mt_listing_heading(listing, "Holders");
        mt_listing_write(listing, table);
    }
}

static void write_culprits(const mt_listing *listing, const mt_list *rows)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table =
        mt_listing_table(listing, (const char *[]){"<Route", "<Kind", "Bytes", "<Location",
                                                   "<Function", "<Package", NULL});
    int count = 0;
    MT_EACH (const mt_route, row, rows) {
        MT_EACH (const mt_culprit, culprit, row->culprits) {
            mt_listing_row(table, mt_route_title(pool, row), mt_culprit_kind_names[culprit->kind],
                           mt_human_bytes(pool, culprit->bytes), culprit->location,
                           culprit->function ? culprit->function : "",
                           culprit->package ? culprit->package : "", NULL);
            count++;
        }
    }
    if (count) {
        mt_listing_heading(listing, "Culprits");
        mt_listing_write(listing, table);
    }
}

/* What the table has no column for, because few routes have it. */
static void write_remarks(const mt_listing *listing, const mt_list *rows)
{
    apr_pool_t *pool = listing->pool;
    MT_EACH (const mt_route, row, rows) {
        const char *title = mt_route_title(pool, row);
        if (row->exhausted > 0) {
            mt_listing_say(listing, "%s: %s at the interpreter's memory limit.", title,
                           mt_human_some(pool, row->exhausted, "request died", "requests died"));
        }
        if (row->verdict == MT_SPIKE && row->max[MT_SUBPROCESS_PEAK_BYTES] == mt_route_peak(row)) {
            mt_listing_say(listing, "%s: the peak is that of a program that it runs.", title);
        }
        if (row->troubled_since > 0) {
            mt_listing_say(listing, "%s began to %s in the hour from %s UTC.", title,
                           row->verdict == MT_SPIKE ? "spike" : "grow",
                           mt_human_time(pool, row->troubled_since));
        }
        if (row->since_reload) {
            mt_listing_say(listing, "%s was growing before the last reload. Since then: %s.", title,
                           row->since_reload);
        }
    }
}

mt_rows mt_listing_choose(const mt_listing *listing, apr_pool_t *pool, const mt_list *routes,
                          int usual_limit)
{
    mt_view unlimited = listing->view;
    unlimited.limit = 0;
    mt_list *rows = mt_view_apply(&unlimited, pool, routes);
    int all = rows->nelts;
    int64_t usual = listing->format == MT_LISTING_JSON ? all : usual_limit;
    rows->nelts = (int)mt_min(all, listing->view.limit ? listing->view.limit : usual);
    return (mt_rows){rows, all - rows->nelts};
}

void mt_listing_rows(const mt_listing *listing, mt_rows rows)
{
    if (listing->format == MT_LISTING_JSON) {
        mt_json_put_list(&listing->out, &mt_route_schema, rows.shown);
        return;
    }
    if (listing->format == MT_LISTING_HTML) {
        mt_html_routes(&listing->out, rows.shown, NULL);
    }
    else {
        write_routes_as_text(listing, rows.shown);
    }
    if (rows.more) {
        mt_listing_say(listing, "%s more; --limit shows them.",
                       mt_human_count(listing->pool, rows.more));
    }
    if (listing->format != MT_LISTING_HTML) {
        write_remarks(listing, rows.shown);
        write_holders(listing, rows.shown);
        write_culprits(listing, rows.shown);
    }
}

void mt_listing_routes(const mt_listing *listing, const mt_list *routes, int usual_limit)
{
    mt_listing_rows(listing, mt_listing_choose(listing, listing->pool, routes, usual_limit));
}
