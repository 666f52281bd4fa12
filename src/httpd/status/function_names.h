/* The names of functions, from the symbol table in a binary's file. */
#ifndef MEMTRACK_HTTPD_STATUS_FUNCTION_NAMES_H
#define MEMTRACK_HTTPD_STATUS_FUNCTION_NAMES_H

#include "model/profile.h"

/* NULL if the file is unreadable or of another build, or does not name the function. Each table is
 * read once into `pool`. */
const char *mt_function_name(apr_pool_t *pool, const mt_frame *frame);

#endif
