/* Resolves a whole profile. */
#ifndef MEMTRACK_CLI_PROFILES_RESOLVE_H
#define MEMTRACK_CLI_PROFILES_RESOLVE_H

#include "model/profile.h"

/* A profile like this one, with files and lines wherever this machine's binaries, or those in
 * `folders`, have them. It warns about each binary that allocates much and yields no lines. */
mt_profile *mt_resolve_profile(const mt_profile *profile, const apr_array_header_t *folders);

#endif
