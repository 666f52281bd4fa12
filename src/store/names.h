/* Limits the routes' cardinality: it counts the distinct names in each URL folder, and once a
 * folder has MT_NAMES_PER_FOLDER, further ones are folded into "{name}". */
#ifndef MEMTRACK_STORE_NAMES_H
#define MEMTRACK_STORE_NAMES_H

#include "model/route_key.h"
#include "store/shared.h"

enum { MT_NAMES_PER_FOLDER = 64, MT_NAMES_PER_ROUTE = 16 };

typedef struct {
    _Atomic uint64_t *entries; /* shared: the hash of a path, and how many names it has */
    size_t count;
    uint64_t seed;
} mt_names;

/* Remembers the new names in the key's route, or turns them into "{name}" where their folder is
 * full. Returns whether the route changed. */
bool mt_names_fold(const mt_names *names, mt_route_key *key);

/* The same without recording new names, for a request that may yet end in a 404. */
bool mt_names_foresee(const mt_names *names, mt_route_key *key);

/* These rename the route as mt_route_rename does, and return true, unless the limit is reached: on
 * names from model/known_routes.h in one folder, or on names that an application gives. */
bool mt_names_take_known(const mt_names *names, mt_route_key *key, const char *name,
                         size_t folder_length);
bool mt_names_take_application(const mt_names *names, mt_route_key *key, const char *name);

void mt_names_empty(const mt_names *names);

#endif
