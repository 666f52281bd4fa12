/* php-fpm ends its workers with signals when it stops or reloads, and kills those that are slow to
 * go. That is no death, and a worker may get no CPU to say so. So the master tells the collector of
 * each worker that it is about to end. */
#ifndef MEMTRACK_AGENT_PHP_GOODBYE_H
#define MEMTRACK_AGENT_PHP_GOODBYE_H

#include <stdint.h>

/* In the master, as it starts. `release` is what its workers will give in their hello. */
void mt_fpm_announce_dismissals(uint64_t release);

/* In a worker, at the start of each request. SIGTERM between requests is then an orderly end. */
void mt_fpm_prepare_goodbye(void);

#endif
