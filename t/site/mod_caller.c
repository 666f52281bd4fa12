/* A module that uses mod_memtrack.h, well and badly. Its handler takes the use as its query. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <httpd.h>
#include <http_config.h>
#include <http_protocol.h>

#include "mod_memtrack.h"

enum { MB = 1000000 };

static void nest(request_rec *r)
{
    memtrack_span outer = memtrack_span_open(r, "outer");
    apr_palloc(r->pool, MB);
    memtrack_span inner = memtrack_span_open(r, "inner <b>\n");
    free(malloc(3 * (size_t)MB));
    memtrack_span_close(r, inner);
    memtrack_span_close(r, outer);

    apr_int64_t peak = -1, nothing = -1;
    memtrack_figure(r, "peak_bytes", &peak);
    memtrack_figure(r, "nothing", &nothing);
    memtrack_route(r, "named by a module");
    int taken = memtrack_gauge(r, "queue", 7.5) + memtrack_gauge(NULL, "cache.items", 12) +
                memtrack_gauge(r, "no name", 1);
    ap_rprintf(r, "[%" APR_INT64_T_FMT ", %" APR_INT64_T_FMT ", %d]", peak, nothing, taken);
}

static void *from_another_thread(void *r)
{
    memtrack_span_open(r, "foreign");
    memtrack_route(r, "foreign");
    return NULL;
}

static void misuse(request_rec *r)
{
    static memtrack_span of_the_last_request;
    memtrack_span twice = memtrack_span_open(r, "closed twice");
    memtrack_span_close(r, twice);
    memtrack_span never = memtrack_span_open(r, "never closed");
    memtrack_span_close(r, twice);
    memtrack_span_close(r, of_the_last_request);
    memtrack_span_close(r, (memtrack_span)r + 2);
    memtrack_span_close(NULL, never);
    memtrack_span_open(r, NULL);
    of_the_last_request = never;
    free(malloc(2 * (size_t)MB));

    pthread_t thread;
    if (pthread_create(&thread, NULL, from_another_thread, r) == 0)
        pthread_join(thread, NULL);
    for (int depth = 0; depth < 1000; depth++)
        memtrack_span_open(r, "deep");
    ap_rputs("ok", r);
}

static int handle(request_rec *r)
{
    if (strcmp(r->handler, "caller") != 0)
        return DECLINED;
    if (r->args && !strcmp(r->args, "misuse"))
        misuse(r);
    else
        nest(r);
    return OK;
}

static void register_hooks(apr_pool_t *pool)
{
    ap_hook_handler(handle, NULL, NULL, APR_HOOK_MIDDLE);
}

#pragma GCC visibility push(default)
AP_DECLARE_MODULE(caller) = {STANDARD20_MODULE_STUFF, .register_hooks = register_hooks};
#pragma GCC visibility pop
