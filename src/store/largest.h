/* The largest worker and the largest request that httpd or a backend has had, for sizing. They
 * outlive the worker. The two are separate marks: a small request that overlaps a spike also sees
 * the worker at its peak, and only the spike's own record names the route. */
#ifndef MEMTRACK_STORE_LARGEST_H
#define MEMTRACK_STORE_LARGEST_H

#include "model/snapshot.h"
#include "store/shared.h"

/* A worker or a request at its largest. */
typedef struct {
    apr_time_t time;
    int64_t bytes;       /* of a worker: its own, without what it shares */
    int64_t route_bytes; /* the part that one route is to blame for, or 0 */
    mt_route_key key;    /* of that route; without a virtual host if only a URL is known */
} mt_mark_holder;

/* A high-water mark that is forgotten after 8 days. It starts zeroed. */
typedef struct {
    mt_word bytes, time; /* copies, to be read without the seqlock */
    mt_version version;
    mt_mark_holder holder;
} mt_mark;

typedef struct {
    mt_mark worker, spike;
    mt_word most_running; /* requests at once in one worker */
} mt_largest;

/* Whether that size would raise the mark. */
bool mt_mark_wants(const mt_mark *mark, int64_t bytes, apr_time_t now);

/* Raises the mark, if so. */
void mt_mark_offer(mt_mark *mark, const mt_mark_holder *holder);

/* The same, where no route is known. */
void mt_mark_raise(mt_mark *mark, int64_t bytes, apr_time_t now);

/* MT_ABSENT if it is empty or forgotten. */
int64_t mt_mark_bytes(const mt_mark *mark, apr_time_t now);

/* Offers a worker that has died, and the largest request that it never finished. */
void mt_largest_add_death(mt_largest *largest, const mt_child *worker, apr_time_t now);

void mt_largest_reset(mt_largest *largest);

/* Sets the members of `sizing` that describe httpd's largest child and request. */
void mt_largest_read(const mt_largest *largest, apr_time_t now, mt_sizing *sizing,
                     apr_pool_t *pool);

#endif
