/* mod_wsgi makes an interpreter and loads the application inside whichever request comes first.
 * That memory is the worker's own, so it is charged to no route. */
#ifndef MEMTRACK_HTTPD_WSGI_LOADING_H
#define MEMTRACK_HTTPD_WSGI_LOADING_H

/* In a child or a daemon, while it has one thread. Does nothing without mod_wsgi. */
void mt_wsgi_loading_bind(void);

#endif
