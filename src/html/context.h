/* What a page is asked to show, which each of its sections is given. */
#ifndef MEMTRACK_HTML_CONTEXT_H
#define MEMTRACK_HTML_CONTEXT_H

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

#endif
