/* Which rows a reader asks for, and in what order. */
#ifndef MEMTRACK_MODEL_VIEW_H
#define MEMTRACK_MODEL_VIEW_H

#include "model/snapshot.h"

/* Sorting by a gauge is "gauge.NAME". */
#define MT_GAUGE_PREFIX "gauge."

typedef enum { MT_UNGROUPED, MT_BY_HANDLER, MT_BY_VHOST } mt_grouping;

/* All zeros is the default: every row, what to fix first on top. */
typedef struct {
    const char *sort;    /* a route's field or gauge */
    const char *filter;  /* text that the key, a holder, a culprit or a URL contains, in any case */
    const char *handler; /* exactly this one, as the members of a group have */
    const char *vhost;
    int64_t limit; /* 0 for none */
    mt_grouping group;
    bool all_time;           /* totals since the start or the last reset, instead of the window */
    const mt_list *requests; /* mt_worst: the filter finds a route by these URLs too; may be NULL */
} mt_view;

/* Sets "sort", "limit", "filter", "handler", "vhost", "group" or "window", and ignores other
 * names. Returns NULL, or a message with the valid choices. The view keeps `value`. */
const char *mt_view_set(mt_view *view, apr_pool_t *pool, const char *name, const char *value);

void mt_view_sort(const mt_view *view, mt_list *routes);

/* A new list: the rows filtered, grouped, sorted and cut to the limit. */
mt_list *mt_view_apply(const mt_view *view, apr_pool_t *pool, const mt_list *routes);

/* A new list of the routes whose verdict is not ok or external, the most urgent first. A `limit` of
 * 0 keeps all. */
mt_list *mt_troubled_routes(apr_pool_t *pool, const mt_list *routes, int limit);

#endif
