/* The sections from which the overview and a route's page are made. Each writes nothing where it
 * has nothing to show, unless it says otherwise. */
#ifndef MEMTRACK_HTML_SECTIONS_H
#define MEMTRACK_HTML_SECTIONS_H

#include "html/parts.h"

/* Around both pages. */
void mt_html_header(const mt_output *out, const mt_page *page);
void mt_html_footer(const mt_output *out, const mt_page *page);

/* The answer, and the other findings. */
void mt_html_findings(const mt_output *out, const mt_page *page);

/* A page's first card, left open for more. Close it with "</div>". */
void mt_html_open_answer(const mt_output *out, const char *kind, const char *sentence);

/* A finding's line, its evidence and its advice. */
void mt_html_reasons(const mt_output *out, const mt_page *page, const mt_finding *finding);

/* The word for a route's badge: its verdict, but "ok" only once it has been judged. */
const char *mt_html_badge_word(const mt_route *route);

/* Whether most requests are of routes that still wait to be judged. */
bool mt_html_is_too_early(const mt_list *routes);

/* What is still open about the page's route, if it has no finding, and the next step. */
void mt_html_progress(const mt_output *out, const mt_page *page);

/* The next step while most routes wait to be judged. */
void mt_html_wait_advice(const mt_output *out, const mt_page *page);

/* What is open about a route, or what a reload has changed, in a few words for a table. False if
 * there are none. */
bool mt_html_progress_mark(const mt_output *out, const mt_route *route);

/* A culprit's line and package, in brief or with its share and its stack. */
void mt_html_culprit_line(const mt_output *out, const mt_culprit *culprit);
void mt_html_culprit(const mt_output *out, const mt_culprit *culprit, bool is_stack_open);

/* "shop-reports/export.php:41": the file and its folder say enough in a table. */
const char *mt_html_short_location(const char *location);

void mt_html_route_holders(const mt_output *out, const mt_route *route);
void mt_html_inspections(const mt_output *out, const mt_page *page);

void mt_html_routes_section(const mt_output *out, const mt_page *page);
void mt_html_route_page(const mt_output *out, const mt_page *page);
void mt_html_worst(const mt_output *out, const mt_page *page, const mt_list *worst);
void mt_html_workers(const mt_output *out, const mt_page *page);
void mt_html_deaths(const mt_output *out, const mt_page *page);
void mt_html_deaths_table(const mt_output *out, const mt_list *deaths);
void mt_html_parent(const mt_output *out, const mt_snapshot *snapshot);
void mt_html_probes(const mt_output *out, const mt_snapshot *snapshot);

/* A banner for each of the server's notices on that subject. */
void mt_html_notices(const mt_output *out, const mt_server *server, const char *subject);

bool mt_html_has_runs(const mt_snapshot *snapshot);
void mt_html_runs(const mt_output *out, const mt_page *page);

/* What was wrong with the page's route in each earlier run. */
void mt_html_route_runs(const mt_output *out, const mt_page *page);

/* The sizing plan and how many workers fit, for mt_html_workers. */
void mt_html_plan(const mt_output *out, const mt_snapshot *snapshot);
void mt_html_sizing(const mt_output *out, const mt_page *page);
void mt_html_backend_sizing(const mt_output *out, const mt_backend *backend);

bool mt_html_has_hours(const mt_route *route);
void mt_html_hours(const mt_output *out, const mt_page *page);

bool mt_html_has_traces(const mt_page *page);
void mt_html_traces(const mt_output *out, const mt_page *page);

/* A trace's spans, with the way to its heaviest part open. */
void mt_html_tree(const mt_output *out, const mt_trace *trace);

bool mt_html_has_profile(const mt_page *page);
void mt_html_profile(const mt_output *out, const mt_page *page);

/* The tables and flame graphs of a profile that has samples. */
void mt_html_samples(const mt_output *out, const mt_page *page, const mt_profile *profile);

/* A banner that says a profile is running. It stays on screen while the page scrolls. */
void mt_html_demand(const mt_output *out, const mt_page *page);

#endif
