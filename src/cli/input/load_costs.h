/* What a backend's worker on this machine paid to load each gem or package. */
#ifndef MEMTRACK_CLI_INPUT_LOAD_COSTS_H
#define MEMTRACK_CLI_INPUT_LOAD_COSTS_H

#include "model/snapshot.h"

typedef struct {
    const char *name; /* in brackets for code that is no package's */
    const char *kind; /* "gem", "package", "plugin" and so on, or "code" */
    int64_t bytes;
} mt_load_cost;

/* A list of mt_load_cost, largest first. NULL if the process has no such record that we may read.
 */
mt_list *mt_load_costs_read(apr_pool_t *pool, int64_t pid);

#endif
