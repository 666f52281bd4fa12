/* Counts the names seen in each folder, so that a folder with endless names becomes one route. */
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

/* The same, but it remembers nothing: the request may yet turn out to be for no page at all. */
bool mt_names_foresee(const mt_names *names, mt_route_key *key);

/* These give the route a name, as mt_route_rename does, unless there are too many already: of those
 * from model/known_routes.h in one folder, or of those that an application gives. They return
 * whether. */
bool mt_names_take_known(const mt_names *names, mt_route_key *key, const char *name,
                         size_t folder_length);
bool mt_names_take_application(const mt_names *names, mt_route_key *key, const char *name);

void mt_names_empty(const mt_names *names);

#endif
