/* What WordPress calls a request. A name is made only of what WordPress itself has registered, so a
 * client can neither invent one nor get a word of its URL or form into one. */
#ifndef MEMTRACK_RUNTIME_WORDPRESS_H
#define MEMTRACK_RUNTIME_WORDPRESS_H

#include "base/autoload.h"

/* On PHP's thread, when the script has ended and its variables are still there. It allocates
 * nothing, so it is safe at memory_limit. Returns false if it has no name to give. One that starts
 * with "?" belongs after the path. */
bool mt_wordpress_route(char *out, size_t size);

/* At the same moment. Returns false unless WordPress has loaded its options. */
bool mt_wordpress_autoload(mt_autoload *found);

#endif
