/* The names of functions that a binary does not export, from the symbol table in its file. */
#ifndef MEMTRACK_HTTPD_STATUS_FUNCTION_NAMES_H
#define MEMTRACK_HTTPD_STATUS_FUNCTION_NAMES_H

#include <apr_pools.h>

#include "base/origin.h"

/* The function at `address`, which counts from the binary's base. NULL if the file is stripped,
 * unreadable or of another build than the loaded one. Each table is read once into `pool`. */
const char *mt_function_name(apr_pool_t *pool, const mt_loaded_binary *binary, uintptr_t address);

#endif
