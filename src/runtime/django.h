/* What Django calls a request: the URL pattern that it matched, such as "/orders/<int:pk>/". */
#ifndef MEMTRACK_RUNTIME_DJANGO_H
#define MEMTRACK_RUNTIME_DJANGO_H

#include "base/numbers.h"

/* As a worker starts, since it takes the loader's lock. */
void mt_django_start(void);

/* With the GIL. `arguments` is the tuple that a function was called with, and `response` what it
 * returned. Returns false unless that is Django's WSGI application, and a pattern matched. */
bool mt_django_route(void *arguments, void *response, char *out, size_t size);

#endif
