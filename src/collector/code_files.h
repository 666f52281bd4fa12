/* Notices when the script or the binary of a culprit is changed. */
#ifndef MEMTRACK_COLLECTOR_CODE_FILES_H
#define MEMTRACK_COLLECTOR_CODE_FILES_H

#include <apr_pools.h>
#include <apr_time.h>

#include "store/score_tables.h"

/* Watches `path` from now on, unless it does so already. */
void mt_code_file_watch(mt_code_file *file, const char *path);

/* When its content last changed or it was removed, as far as is known; 0 if it was never seen.
 * Neither `touch` nor a deploy of the same text is a change. */
apr_time_t mt_code_file_check(mt_code_file *file, apr_time_t now, apr_pool_t *pool);

#endif
