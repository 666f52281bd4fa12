/* A snapshot as pages for people. */
#ifndef MEMTRACK_HTML_PAGE_H
#define MEMTRACK_HTML_PAGE_H

#include "html/markup.h"
#include "model/view.h"

typedef struct mt_page mt_page;

struct mt_page {
    const mt_snapshot *snapshot; /* concluded, with every route: the page applies the view */
    mt_view view;
    const mt_route *route;   /* one of the snapshot's, for its own page; NULL for the overview */
    int64_t refresh_seconds; /* for links to carry along; 0 for none */
    bool is_admin;           /* shows the buttons that POST */

    /* Adds the allocation profile to either page, unless it is NULL. */
    void (*write_profile)(const mt_output *out, const mt_page *page);
    void *profile;
};

/* The whole document. Its links are queries, relative to the address that it is served from. */
void mt_html_page(const mt_output *out, const mt_page *page);

/* The table of `rows` (mt_route), in their order. With a NULL `page` it has no links, and can
 * stand in a file between mt_html_begin and mt_html_end, any number of times. */
void mt_html_routes(const mt_output *out, const mt_list *rows, const mt_page *page);

/* A section that says how to read that table. */
void mt_html_legend(const mt_output *out);

#endif
