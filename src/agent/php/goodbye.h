/* php-fpm ends its workers with signals when it stops or reloads. That is no death, so a worker
 * says goodbye first. */
#ifndef MEMTRACK_AGENT_PHP_GOODBYE_H
#define MEMTRACK_AGENT_PHP_GOODBYE_H

/* In the master, as it starts. */
void mt_fpm_allow_goodbyes(void);

/* In a worker, at the start of each request. */
void mt_fpm_prepare_goodbye(void);

#endif
