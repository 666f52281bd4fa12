#include "model/route_culprits.h"

#include <math.h>
#include <string.h>

#include "model/schema.h"

/* More than one host lists, so that a line that is second on every host can still come first. */
enum { MOST_CULPRITS = 8 };

static void merge_one(mt_route *route, apr_pool_t *pool, const mt_culprit *other)
{
    MT_EACH (mt_culprit, own, route->culprits) {
        if (own->kind == other->kind && !strcmp(own->location, other->location)) {
            int64_t sum = mt_add(own->bytes, other->bytes);
            *own = other->bytes > own->bytes ? *other : *own;
            own->bytes = own->kind == MT_KEPT ? sum : own->bytes;
            return;
        }
    }
    *(mt_culprit *)mt_list_add(pool, &route->culprits, &mt_culprit_schema) = *other;
}

void mt_route_merge_culprits(mt_route *route, apr_pool_t *pool, const mt_list *culprits)
{
    bool is_first = !mt_length(route->culprits); /* then their order stays as it is */
    MT_EACH (const mt_culprit, culprit, culprits) {
        merge_one(route, pool, culprit);
    }
    if (!is_first) {
        mt_list_sort_down(route->culprits, offsetof(mt_culprit, bytes));
    }
    if (mt_length(route->culprits) > MOST_CULPRITS) {
        route->culprits->nelts = MOST_CULPRITS;
    }
    MT_EACH (mt_culprit, culprit, route->culprits) {
        if (culprit->kind == MT_KEPT && culprit->percent != MT_ABSENT && culprit->bytes > 0 &&
            route->kept_bytes >= culprit->bytes) {
            culprit->percent = llround(100 * (double)culprit->bytes / (double)route->kept_bytes);
        }
    }
}
