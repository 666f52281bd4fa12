/* What other code can ask of a request, or tell about it: modules through mod_memtrack.h, scripts
 * through mod_lua, and access logs through LogFormat. */
#ifndef MEMTRACK_HTTPD_FEATURES_API_H
#define MEMTRACK_HTTPD_FEATURES_API_H

#include "httpd/request.h"

/* The optional functions and %{NAME}^mt; the library for mod_lua. */
void mt_api_register(void);
void mt_lua_register(void);

/* Only on the request's own thread. With NULL the first does nothing, and the second sets a gauge
 * of the server. */
void mt_api_route(mt_request *request, const char *name);
bool mt_api_gauge(mt_request *request, const char *name, double value);

#endif
