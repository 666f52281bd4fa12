#include "model/workers.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_strings.h>

static int64_t most_bytes(const mt_child *worker)
{
    return mt_max(worker->anon_max_bytes, mt_worker_likely_bytes(worker));
}

/* PSS discounts shared pages. To it is added what the worker had at its peak beyond its present
 * size, which was private. The result is at least its growth since birth. */
int64_t mt_worker_own_bytes(const mt_child *worker)
{
    int64_t most = most_bytes(worker), pss = worker->pss_bytes;
    if (pss == MT_ABSENT) {
        return most;
    }
    int64_t at_peak = mt_min(mt_add(pss, mt_subtract(most, worker->anon_bytes)), most);
    return mt_max(mt_max(pss, at_peak), mt_subtract(most, worker->birth_bytes));
}

int64_t mt_worker_held_bytes(const mt_child *worker)
{
    int64_t gained = mt_subtract(worker->anon_bytes, mt_max(worker->birth_bytes, 0));
    return mt_max(worker->pss_bytes == MT_ABSENT ? gained : mt_min(gained, worker->pss_bytes), 0);
}

int64_t mt_running_spike_bytes(const mt_child *worker)
{
    int64_t bytes =
        mt_length(worker->running) ? APR_ARRAY_IDX(worker->running, 0, mt_running).bytes : 0;
    bytes = mt_min(bytes, mt_subtract(most_bytes(worker), mt_max(worker->birth_bytes, 0)));
    return mt_max(bytes, 0);
}

void mt_running_route(const mt_running *request, char route[MT_ROUTE_SIZE])
{
    char path[MT_URL_SIZE], decoded[MT_URL_SIZE];
    apr_cpystrn(path, request->url, sizeof path);
    path[strcspn(path, "?")] = '\0';
    bool is_decoded =
        apr_unescape_url(decoded, path, APR_ESCAPE_STRING, NULL, NULL, 0, NULL) == APR_SUCCESS;
    mt_route_from_path(route, is_decoded ? decoded : path, false, NULL, NULL);
}
