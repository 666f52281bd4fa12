/* The sections and small pieces from which the pages are made. */
#ifndef MEMTRACK_HTML_PARTS_H
#define MEMTRACK_HTML_PARTS_H

#include <apr_strings.h>

#include "html/context.h"
#include "model/schema.h"
#include "model/human.h"

/* For the arguments of a template, wherever an `out` is in scope. */
#define MT_AS_BYTES(bytes) mt_human_bytes(out->pool, bytes)
#define MT_AS_COUNT(count) mt_human_count(out->pool, count)
#define MT_AS_SECONDS(seconds) mt_human_seconds(out->pool, seconds)
#define MT_AS_SOME(count, one, many) mt_human_some(out->pool, count, one, many)

/* Calls `write` for each item of `list`, with an output whose pool is cleared in between. */
typedef void mt_html_item_writer(const mt_output *out, const void *item, const void *context);
void mt_html_each(const mt_output *out, const mt_list *list, mt_html_item_writer *write,
                  const void *context);

/* The query that leads to the overview under `view`, or to a route's page if there is an id. */
const char *mt_html_query(apr_pool_t *pool, const mt_page *page, mt_view view,
                          const char *route_id);

/* In the server's time zone, as the error log has it. */
const char *mt_html_time(apr_pool_t *pool, int64_t seconds);

/* "in the last 4.0 h", or "since" and a time. */
const char *mt_html_period(apr_pool_t *pool, const mt_server *server);

/* A gauge's value, as a size if its name ends in "_bytes". */
const char *mt_html_gauge(apr_pool_t *pool, const mt_gauge *gauge);

/* Opens a section. Close it with "</section>". */
void mt_html_section(const mt_output *out, const char *id, const char *title, const char *note);

/* A coloured label. The word is its class too. */
void mt_html_badge(const mt_output *out, const char *word);

/* One figure of a <dl class=tiles>. */
void mt_html_tile(const mt_output *out, const char *title, const char *figure, const char *note);

/* A figure for a table, dimmed if it is nothing. */
void mt_html_figure(const mt_output *out, mt_unit unit, int64_t value);

/* "GET /a", as a link to the page of its route if there is an id. */
void mt_html_request(const mt_output *out, const mt_page *page, const char *method, const char *url,
                     const char *route_id);

/* A button that POSTs, with MemTrackAdmin On: profiles the page's route, or else all of them. */
void mt_html_profile_button(const mt_output *out, const mt_page *page);

/* The page's first card. With a NULL `finding`, it holds only the sentence. */
void mt_html_answer(const mt_output *out, const mt_page *page, const char *sentence,
                    const mt_finding *finding);

/* The table of `rows` (mt_route), in their order. With a NULL `page` it has no links, and can
 * stand in a file between mt_html_begin and mt_html_end, any number of times. */
void mt_html_routes(const mt_output *out, const mt_list *rows, const mt_page *page);

/* A section that says how to read that table. */
void mt_html_legend(const mt_output *out);

void mt_html_findings(const mt_output *out, const mt_page *page);
void mt_html_routes_section(const mt_output *out, const mt_page *page);
void mt_html_route_page(const mt_output *out, const mt_page *page);
void mt_html_worst(const mt_output *out, const mt_page *page, const mt_list *worst);
void mt_html_traces(const mt_output *out, const mt_page *page);
void mt_html_children(const mt_output *out, const mt_page *page);
void mt_html_deaths(const mt_output *out, const mt_page *page);
void mt_html_parent(const mt_output *out, const mt_snapshot *snapshot);
void mt_html_sizing(const mt_output *out, const mt_page *page);

/* A trace's spans, with the way to its heaviest part open. */
void mt_html_tree(const mt_output *out, const mt_trace *trace);

#endif
