/* A process's resident memory by the file that it maps, from /proc on this machine. */
#ifndef MEMTRACK_CLI_INPUT_MAPPINGS_H
#define MEMTRACK_CLI_INPUT_MAPPINGS_H

#include "model/snapshot.h"

typedef struct {
    const char *name; /* a path, or a name in brackets for memory that no file owns */
    const char *kind; /* "program", "module", "library", "file" or "memory" */
    int64_t private_bytes, shared_bytes;
    int64_t pss_bytes; /* the private, and its share of the shared */
} mt_mapping;

/* A list of mt_mapping, most PSS first. It exits if the process cannot be read. */
mt_list *mt_mappings_read(apr_pool_t *pool, int64_t pid);

/* The youngest child that runs the same program as `pid`; `pid` itself if there is none. */
int64_t mt_youngest_child(apr_pool_t *pool, int64_t pid);

/* Whether `parent` has a child `pid`. */
bool mt_is_child(apr_pool_t *pool, int64_t parent, int64_t pid);

#endif
