/* The small pieces from which the sections are made, and two that the command also uses for its
 * HTML files. */
#ifndef MEMTRACK_HTML_PARTS_H
#define MEMTRACK_HTML_PARTS_H

#include <apr_strings.h>

#include "html/links.h"
#include "model/human.h"
#include "model/schema.h"

/* For the arguments of a template, wherever an `out` is in scope. */
#define MT_AS_BYTES(bytes) mt_human_bytes(out->pool, bytes)
#define MT_AS_COUNT(count) mt_human_count(out->pool, count)
#define MT_AS_SECONDS(seconds) mt_human_seconds(out->pool, seconds)
#define MT_AS_SOME(count, one, many) mt_human_some(out->pool, count, one, many)
#define MT_AS_TIME(seconds) mt_html_time(out->pool, seconds)
#define MT_AS_TEXT(...) apr_psprintf(out->pool, __VA_ARGS__)

/* Calls `write` for each item of `list`, with an output whose pool is cleared in between. */
typedef void mt_html_item_writer(const mt_output *out, const void *item, const void *context);
void mt_html_each(const mt_output *out, const mt_list *list, mt_html_item_writer *write,
                  const void *context);

/* A view of the items of `list` from `from` to before `to`. Nothing is copied. */
mt_list mt_html_slice(const mt_list *list, int from, int to);

/* In the server's time zone, as the error log has it. */
const char *mt_html_time(apr_pool_t *pool, int64_t seconds);

/* "in the last 4.0 h", or "since the start" or "since the reset" with its time. */
const char *mt_html_period(apr_pool_t *pool, const mt_page *page);

/* A gauge's value, as a size if its name ends in "_bytes". */
const char *mt_html_gauge(apr_pool_t *pool, const mt_gauge *gauge);

/* One of the route's figures of growth, or MT_ABSENT for a zero that only means "not yet known". */
static inline int64_t mt_known_growth(const mt_route *route, int64_t growth)
{
    return growth || route->judged ? growth : MT_ABSENT;
}

/* Opens a section. Close it with "</section>". */
void mt_html_section(const mt_output *out, const char *id, const char *title, const char *note);

/* Opens a table that scrolls sideways on a narrow screen. Close it with "</table></div>". */
void mt_html_table(const mt_output *out, const char *label);

/* A coloured label. Its words are its classes too. */
void mt_html_badge(const mt_output *out, const char *word);

/* One figure of a <dl class=tiles>. */
void mt_html_tile(const mt_output *out, const char *title, const char *figure, const char *note);

/* A figure for a table, dimmed if it is nothing. */
void mt_html_figure(const mt_output *out, mt_unit unit, int64_t value);
void mt_html_mean(const mt_output *out, mt_unit unit, double mean);

/* A name, a path or a URL. */
void mt_html_code(const mt_output *out, const char *text);

/* "GET /a", as a link to the page of its route if there is an id. */
void mt_html_request(const mt_output *out, const mt_page *page, const char *method, const char *url,
                     const char *route_id);

/* A list of mt_running. */
void mt_html_running(const mt_output *out, const mt_list *running);

/* The table of `rows` (mt_route), in their order. With a NULL `page` it has every measure and no
 * links, and can stand in a file between mt_html_begin and mt_html_end, any number of times. */
void mt_html_routes(const mt_output *out, const mt_list *rows, const mt_page *page);

/* A section that says how to read that table. */
void mt_html_legend(const mt_output *out);

#endif
