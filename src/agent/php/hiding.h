/* Keeps the ticket from scripts. php-fpm lets no extension remove a FastCGI parameter, so each way
 * to it is closed: $_SERVER, $_ENV, filter_input() and getenv(). */
#ifndef MEMTRACK_AGENT_PHP_HIDING_H
#define MEMTRACK_AGENT_PHP_HIDING_H

/* Once all extensions have started. */
void mt_fpm_hide_ticket(void);

/* At the start of each request. Returns its ticket, or NULL. */
const char *mt_fpm_ticket(void);

#endif
