/* Routes that a well-known application keeps apart by the query, and that the URL alone tells.
 * These are WordPress's, under the names that its agent gives them. */
#ifndef MEMTRACK_MODEL_KNOWN_ROUTES_H
#define MEMTRACK_MODEL_KNOWN_ROUTES_H

#include "model/route_key.h"

/* Sets a name for mt_route_rename, if the request is one of those. `route` is that of its path,
 * and `query` is raw. No value that could be a secret gets into the name. */
bool mt_known_route(char name[MT_ROUTE_SIZE], const char *route, const char *query);

#endif
