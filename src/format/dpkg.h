/* The lists of files that dpkg keeps. */
#ifndef MEMTRACK_FORMAT_DPKG_H
#define MEMTRACK_FORMAT_DPKG_H

#include <apr_pools.h>

/* The Debian package that installed `path`, or NULL. */
const char *mt_dpkg_owner(apr_pool_t *pool, const char *path);

#endif
