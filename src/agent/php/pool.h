/* What php-fpm does not tell an extension: which pool a worker is in, and how large that may get.
 */
#ifndef MEMTRACK_AGENT_PHP_POOL_H
#define MEMTRACK_AGENT_PHP_POOL_H

#include <stdbool.h>

bool mt_fpm_is_master(void);

/* In the master, before it forks. The first call that finds it running reads its configuration,
 * which a worker may have no right to. */
void mt_fpm_read_pools(void);

/* In a worker. The title has the path of the master's configuration. */
const char *mt_fpm_pool_name(void);
const char *mt_fpm_master_title(void);

/* 0 if it is not known. */
int mt_fpm_max_children(const char *pool_name);

#endif
