/* Works out a request's key and URL. httpd overwrites or forgets most of it on the way, so each
 * part is taken when it is true. */
#ifndef MEMTRACK_HTTPD_NAMING_H
#define MEMTRACK_HTTPD_NAMING_H

#include "httpd/request.h"

/* In the parent. A name has a port only where another virtual host has the same name. */
void mt_name_virtual_hosts(server_rec *all, apr_pool_t *pconf);

/* Sets the record's method and URL. */
void mt_name_begin(mt_request *request, const request_rec *r);

/* Hooks: the path has passed httpd's checks; no handler but the core's is left. */
int mt_name_path(request_rec *r);
int mt_name_static(request_rec *r);

/* Call from the handler hook. Returns whether `r` produces the response itself, and is neither an
 * include nor an error page. */
bool mt_name_handler(request_rec *r);

/* Passenger has no handler's name, but marks the pool of each request that it takes. */
bool mt_is_for_passenger(const request_rec *r);

/* Sets the rest of the key as it is before the answer. False if it is not to be recorded. */
bool mt_name_early(mt_request *request, request_rec *r);

/* Sets the rest of the key and the status, unless the request is not to be recorded. */
void mt_name_finish(mt_request *request, request_rec *r);

#endif
