/* Arithmetic on a snapshot's rows. */
#ifndef MEMTRACK_MODEL_ROUTE_H
#define MEMTRACK_MODEL_ROUTE_H

#include "growth/rule.h"
#include "model/snapshot.h"

/* What a row has for a part of the key that it sums over. */
#define MT_ANY "*"

enum {
    MT_WORST_PER_ROUTE = 3,
    MT_PLATEAU_BYTES = 1 << 20 /* keeping less than this is not worth a verdict */
};

/* Starts a row with no requests. It keeps the pointers that it is given. */
void mt_route_init(mt_route *route, apr_pool_t *pool, const char *vhost, const char *method,
                   const char *handler, const char *name);

/* The number of which the route's `id` is the hexadecimal form. */
uint64_t mt_route_key_id(const mt_route_key *key);

void mt_route_add_peaks(mt_route *route, apr_pool_t *pool, int64_t up_to_bytes, int64_t requests);

/* Sorts mt_worst, highest first. */
void mt_worst_sort(mt_list *worst);

/* The values of a route's `since_reload`, by mt_reload_outcome. The first is NULL. */
extern const char *const mt_reload_outcome_names[];
mt_reload_outcome mt_route_since_reload(const mt_route *route);

/* Takes the growth rule's answer: all but the growth per hour. Follow it with mt_route_conclude. */
void mt_route_set_growth(mt_route *route, const mt_growth_answer *answer);

/* Joins what the rule says of two parts of a route. mt_route_merge does this too. */
void mt_route_join_growth(mt_route *route, const mt_route *other);

/* Adds `other` to `route`, whose key stays. Follow the last addition with mt_route_conclude. */
void mt_route_merge(mt_route *route, apr_pool_t *pool, const mt_route *other);

void mt_route_set_means(mt_route *route);

/* Works out means, percentiles and the verdict. A verdict of MT_GROWING stays, since only the
 * growth rule can tell that. */
void mt_route_conclude(mt_route *route);

/* Whether most of its work ran in another process that has no agent, whatever its verdict. */
bool mt_route_is_external(const mt_route *route);

/* The most that one request needed, or MT_ABSENT if no peak was measured or reported. */
int64_t mt_route_peak(const mt_route *route);

/* The larger of what it keeps and the most that one request needed. */
int64_t mt_route_impact_bytes(const mt_route *route);

/* The order in which to fix routes, as for qsort: growing ones first, then by impact. */
int mt_route_compare_urgency(const mt_route *one, const mt_route *other);

/* "GET /orders/{id}" */
const char *mt_route_title(apr_pool_t *pool, const mt_route *route);

/* Whether it takes the virtual host to tell these rows apart. */
bool mt_routes_span_vhosts(const mt_list *routes);

/* NULL if no row has that id. */
const mt_route *mt_route_find(const mt_list *routes, const char *id);

#endif
