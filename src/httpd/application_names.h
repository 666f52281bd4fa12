/* The names that WordPress and Django have for their requests, where mod_php or mod_wsgi runs
 * them. */
#ifndef MEMTRACK_HTTPD_APPLICATION_NAMES_H
#define MEMTRACK_HTTPD_APPLICATION_NAMES_H

/* Once in each child or daemon that may rebind, while it has one thread. */
void mt_application_names_start(void);

#endif
