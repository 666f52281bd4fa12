/* Route names for well-known applications that follow from the URL alone, without an agent.
 * WordPress's are the same as its agent gives. */
#ifndef MEMTRACK_MODEL_KNOWN_ROUTES_H
#define MEMTRACK_MODEL_KNOWN_ROUTES_H

#include "model/front_controllers.h"
#include "model/route_key.h"

typedef struct {
    char name[MT_ROUTE_SIZE]; /* for mt_route_rename */
    size_t folder_length;  /* of the prefix under which such names are counted; see store/names.h */
    const char *parameter; /* a query parameter whose value is in the name, or NULL */
} mt_known_name;

/* False unless the request is one of those. `controller` is its script's, or NULL. `route` is that
 * of its path, and `query` is raw or NULL. No value that could be a secret gets into the name. */
bool mt_known_route(mt_known_name *known, const mt_front_controller *controller, const char *route,
                    const char *query);

#endif
