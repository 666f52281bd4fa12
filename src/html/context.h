/* What a page is asked to show, which each of its sections is given. */
#ifndef MEMTRACK_HTML_CONTEXT_H
#define MEMTRACK_HTML_CONTEXT_H

#include "html/markup.h"
#include "model/profile.h"
#include "model/view.h"

/* What a link can choose. All zeros is the overview as it first opens. */
typedef struct {
    mt_view view;
    const char *route_id;    /* for that route's page */
    const char *in_full;     /* the parts that are not shortened, as in "measures,worst" */
    int64_t refresh_seconds; /* 0 for none */
} mt_address;

/* The latest profile that somebody has started. */
typedef struct {
    int64_t seconds_left; /* 0 if none is running */
    int64_t start_time;
    int64_t end_time;     /* of one that has finished since the last reset; else 0 */
    const char *route_id; /* NULL for all routes */
    bool is_cpu;
} mt_demand;

typedef struct {
    const mt_snapshot *snapshot; /* concluded, with every route: the page applies the view */
    mt_address address;
    const mt_route *route; /* the one that the address names; NULL for the overview */
    bool is_route_past;    /* that route is known only from an earlier run */
    bool is_admin;         /* shows the buttons that POST */
    bool was_reset;        /* the server's `since` is a reset's time, and not the start's */
    bool lists_all_deaths; /* since then; the snapshot has room for only the latest */

    /* The route's on its page, else the server's. NULL leaves profiling out. */
    const mt_profile *profile, *cpu_profile;
    mt_demand demand;
    const char *url; /* the status page's own, for the commands that it offers */
} mt_page;

#endif
