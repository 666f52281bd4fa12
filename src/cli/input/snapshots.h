/* Gets a server's snapshot from its status page, or from a file that holds ?json or ?compact. */
#ifndef MEMTRACK_CLI_INPUT_SNAPSHOTS_H
#define MEMTRACK_CLI_INPUT_SNAPSHOTS_H

#include "cli/input/source.h"
#include "model/snapshot.h"

/* Some 40,000 routes as JSON, and many more as ?compact. */
#define MT_SNAPSHOT_LIMIT_BYTES (128 * MT_MIB)

/* Each returns NULL, or what is wrong. The snapshot refers to nothing but `pool`. */
const char *mt_snapshot_parse(apr_pool_t *pool, mt_source_content content, mt_snapshot *snapshot);

/* `all_time` asks a server for its totals since the start. The message names the source. */
const char *mt_snapshot_fetch(apr_pool_t *pool, const mt_source_options *options,
                              const char *source, bool all_time, mt_snapshot *snapshot);

/* The same, but it exits with that message. */
mt_snapshot mt_snapshot_require(apr_pool_t *pool, const mt_source_options *options,
                                const char *source, bool all_time);

/* What a fleet calls the server behind `source`: a URL's host and port, with this machine's name
 * in place of loopback, or else the path. Servers in a fleet often share their ServerName. */
const char *mt_host_name(apr_pool_t *pool, const char *source);

/* The largest size at birth among the children of the present generation, or MT_ABSENT. */
int64_t mt_boot_bytes(const mt_snapshot *snapshot);

/* The largest of its workers once the application was loaded. MT_ABSENT without an agent. */
int64_t mt_worker_boot_bytes(const mt_backend *backend);

#endif
