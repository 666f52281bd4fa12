/* memtrack logs --hours: since when each route has been in trouble. */
#ifndef MEMTRACK_CLI_HOURS_H
#define MEMTRACK_CLI_HOURS_H

#include "cli/terminal/listing.h"

/* Writes the whole listing. `path` is an hours file, the state file beside it, or the folder that
 * holds the default one. */
void mt_list_hours(mt_listing *listing, const char *path);

#endif
