/* What WordPress autoloaded for a route's latest request. */
#ifndef MEMTRACK_STORE_AUTOLOAD_H
#define MEMTRACK_STORE_AUTOLOAD_H

#include "base/autoload.h"
#include "model/snapshot.h"
#include "store/shared.h"

typedef struct {
    mt_version version;
    mt_autoload latest;
} mt_autoload_place;

/* Does nothing if `found` has no size. Its names are untrusted, and are stored without secrets. */
void mt_autoload_store(mt_autoload_place *place, const mt_autoload *found, apr_time_t now);

void mt_autoload_read(const mt_autoload_place *place, mt_route *route, apr_pool_t *pool);

#endif
