/* The hours file: each route's summary for each hour of the last 30 days.
 *
 * It is a sparse table of a fixed size, in the machine's byte order, so that an hour can be written
 * and a route read without touching the rest. Each cell names its hour, so one that is old or
 * damaged is simply absent. */
#ifndef MEMTRACK_FORMAT_HOURS_H
#define MEMTRACK_FORMAT_HOURS_H

#include "model/snapshot.h"

/* Its name is the state file's, and then this. */
#define MT_HOURS_SUFFIX ".hours"

enum {
    MT_HOURS = 30 * 24,
    MT_HOURS_ROUTES = 1024 /* a new route takes the place of the one that has been idle longest */
};

typedef struct mt_hours mt_hours;

/* Reads its index. NULL and `problem` unless it is an hours file, or empty. The caller keeps the
 * descriptor open for as long as it uses the result. */
mt_hours *mt_hours_open(apr_pool_t *pool, int descriptor, const char **problem);

/* The routes that it knows, as mt_route with nothing but an id and a key. A name that was stored
 * with a secret comes without it, and its hours are then found under the new id. */
mt_list *mt_hours_routes(mt_hours *hours);

/* Renames such routes in the file itself. */
apr_status_t mt_hours_hide_old_secrets(mt_hours *hours);

/* The mt_hour in which a route had requests or kept memory, oldest first. */
mt_list *mt_hours_of(const mt_hours *hours, const char *route_id);

/* Adds to the hour of `time` what each of `routes` has done since the last call. Their counts are
 * totals since the start of a run, which `run` tells from any other. */
apr_status_t mt_hours_add(mt_hours *hours, const mt_list *routes, int64_t run, int64_t time);

#endif
