#include "httpd/status/lines.h"

#include "httpd/messages.h"
#include "httpd/server.h"
#include "httpd/settings.h"
#include "model/profile_lines.h"

enum { TIMEOUT_MILLIS = 5000, PAUSE_MILLIS = 20 };

typedef struct {
    apr_pool_t *pool;
    int waited_millis;
} asking;

/* All at once, so that the collector reads each binary only once. */
static void ask_for_all(const mt_profile *profile)
{
    apr_array_header_t *ignored = apr_array_make(profile->pool, 1, sizeof(mt_frame));
    bool is_whole = true;
    for (apr_hash_index_t *at = apr_hash_first(profile->pool, profile->frames); at;
         at = apr_hash_next(at)) {
        apr_array_clear(ignored);
        is_whole &= mt_symbols_resolve_frame(mt_shared->symbols, apr_hash_this_val(at), ignored);
    }
    if (!is_whole) {
        mt_wake_collector();
    }
}

static apr_array_header_t *await_answer(void *context, const mt_frame *frame)
{
    asking *self = context;
    apr_array_header_t *frames = apr_array_make(self->pool, 1, sizeof(mt_frame));
    while (!mt_symbols_resolve_frame(mt_shared->symbols, frame, frames) &&
           self->waited_millis < TIMEOUT_MILLIS) {
        apr_array_clear(frames);
        apr_sleep(apr_time_from_msec(PAUSE_MILLIS));
        self->waited_millis += PAUSE_MILLIS;
    }
    return frames;
}

mt_profile *mt_status_with_lines(mt_profile *profile)
{
    MT_EACH (const char *const, path, mt_global.own_paths) {
        mt_profile_add_own_path(profile, *path);
    }
    ask_for_all(profile);
    return mt_profile_with_lines(profile, await_answer, &(asking){profile->pool, 0});
}
