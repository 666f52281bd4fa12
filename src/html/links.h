/* Links between the pages. Each is a query, relative to the status page's own address. */
#ifndef MEMTRACK_HTML_LINKS_H
#define MEMTRACK_HTML_LINKS_H

#include "html/context.h"

/* "?filter=a&refresh=10" */
const char *mt_html_link(apr_pool_t *pool, mt_address address);

/* To a route's page, or to the overview for a NULL id. It carries the view's options, for the way
 * back. */
const char *mt_html_route_link(apr_pool_t *pool, const mt_page *page, const char *route_id);

/* The address as hidden fields, for a form that changes the rest of it. */
void mt_html_address_fields(const mt_output *out, mt_address address);

/* The page's address, with one part in full or shortened and the others as they are. */
mt_address mt_html_with_part(apr_pool_t *pool, const mt_page *page, const char *part,
                             bool is_in_full);

bool mt_html_is_in_full(const mt_page *page, const char *part);

/* How many of a part's `count` items to show: all if it is asked for in full, else `most`. */
int mt_html_shown(const mt_page *page, const char *part, int count, int most);

/* A link to the part in full, if it is shortened. The part's name is its element's id. */
void mt_html_show_all(const mt_output *out, const mt_page *page, const char *part, int shown,
                      int count);

#endif
