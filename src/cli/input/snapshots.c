#include "cli/input/snapshots.h"

#include <string.h>

#include <apr_network_io.h>
#include <apr_strings.h>
#include <apr_uri.h>

#include "format/compact.h"
#include "format/json_read.h"
#include "format/snapshot_read.h"
#include "model/old_secrets.h"
#include "model/route.h"

/* The first release did not say whether a route was judged. It treated this many requests as
 * warm-up. */
enum { RELEASED_WARM_UP_REQUESTS = 256 };

static void judge_as_released(mt_route *route)
{
    if (route->requests_needed == MT_ABSENT && route->kept_bytes != MT_ABSENT &&
        !mt_route_is_external(route)) {
        route->judged = route->verdict == MT_GROWING || route->requests > RELEASED_WARM_UP_REQUESTS;
        route->requests_needed =
            route->judged ? 0 : RELEASED_WARM_UP_REQUESTS + 1 - route->requests;
    }
}

static const char *parse(apr_pool_t *pool, mt_source_content content, mt_snapshot *snapshot)
{
    size_t mark = mt_byte_order_mark(content.bytes, content.length);
    content = (mt_source_content){content.bytes + mark, content.length - mark};
    if (!strncmp(content.bytes, MT_COMPACT_MAGIC, strlen(MT_COMPACT_MAGIC))) {
        return mt_compact_read(pool, content.bytes, snapshot);
    }
    if (!content.length || content.bytes[strspn(content.bytes, " \r\n")] == '<') {
        return content.length ? "is a web page, not a snapshot from mod_memtrack" : "is empty";
    }
    return mt_json_read(pool, content.bytes, content.length, snapshot);
}

const char *mt_snapshot_parse(apr_pool_t *pool, mt_source_content content, mt_snapshot *snapshot)
{
    const char *problem = parse(pool, content, snapshot);
    if (!problem) {
        mt_hide_old_secrets(pool, &mt_snapshot_schema, snapshot);
    }
    bool is_of_first_release = !problem && snapshot->server.dropped_messages == MT_ABSENT;
    if (is_of_first_release) {
        MT_EACH (mt_route, route, snapshot->routes) {
            judge_as_released(route);
        }
    }
    return problem;
}

const char *mt_snapshot_fetch(apr_pool_t *pool, const mt_source_options *options,
                              const char *source, bool all_time, mt_snapshot *snapshot)
{
    apr_pool_t *scratch = NULL;
    apr_pool_create(&scratch, pool);
    mt_source_content content;
    const char *url =
        mt_source_with_query(pool, source, all_time ? "compact&window=all" : "compact");
    const char *problem = mt_source_read(scratch, options, url, MT_SNAPSHOT_LIMIT_BYTES, &content);
    if (!problem && (problem = mt_snapshot_parse(pool, content, snapshot))) {
        problem = apr_pstrcat(pool, mt_source_label(pool, source), ": ", problem, NULL);
    }
    problem = apr_pstrdup(pool, problem);
    apr_pool_destroy(scratch);
    return problem;
}

mt_snapshot mt_snapshot_require(apr_pool_t *pool, const mt_source_options *options,
                                const char *source, bool all_time)
{
    mt_snapshot snapshot;
    const char *problem = mt_snapshot_fetch(pool, options, source, all_time, &snapshot);
    if (problem) {
        mt_fail("%s", problem);
    }
    return snapshot;
}

const char *mt_host_name(apr_pool_t *pool, const char *source)
{
    apr_uri_t uri;
    if (!mt_source_is_url(source) || apr_uri_parse(pool, source, &uri) != APR_SUCCESS ||
        !uri.hostname) {
        return mt_stored_copy(pool, mt_source_label(pool, source));
    }
    char own[APRMAXHOSTLEN + 1];
    const char *host = uri.hostname;
    if ((!strcasecmp(host, "localhost") || !strcmp(host, "127.0.0.1") || !strcmp(host, "::1")) &&
        apr_gethostname(own, sizeof own, pool) == APR_SUCCESS) {
        host = own;
    }
    return mt_stored_copy(pool, uri.port_str ? apr_psprintf(pool, "%s:%d", host, uri.port) : host);
}

int64_t mt_boot_bytes(const mt_snapshot *snapshot)
{
    int64_t most = MT_ABSENT;
    MT_EACH (const mt_child, child, snapshot->children) {
        if (child->generation == snapshot->server.generation) {
            most = mt_max(most, child->birth_bytes);
        }
    }
    return most;
}

int64_t mt_worker_boot_bytes(const mt_backend *backend)
{
    int64_t most = MT_ABSENT;
    MT_EACH (const mt_child, worker, backend->workers) {
        most = mt_max(most, backend->agent ? worker->birth_bytes : MT_ABSENT);
    }
    return most;
}
