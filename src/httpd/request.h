/* What the module knows of a request that is under way.
 *
 * The account outlives the request's pool, because the memory comes back only when that pool is
 * gone. So it lives in memory of the module's own, and the request_rec only points to it. */
#ifndef MEMTRACK_HTTPD_REQUEST_H
#define MEMTRACK_HTTPD_REQUEST_H

#include "httpd/module.h"

#include "account/trace.h"
#include "httpd/pools/wrappers.h"
#include "httpd/settings.h"
#include "model/known_routes.h"
#include "runtime/core.h"
#include "store/children.h"
#include "store/destinations.h"
#include "store/gauges.h"
#include "store/tickets.h"

typedef struct mt_connection mt_connection;
typedef struct mt_request mt_request;

/* What is learnt on the way. It is zeroed for each request, and its pointers are into the
 * request's pool. */
typedef struct {
    mt_connection *connection;
    apr_time_t start; /* 0 until the request has been read */
    const char *path; /* as it came; httpd decodes it in place */
    const char *query;
    const char *handler;          /* the last handler tried, apart from an ErrorDocument's */
    const request_rec *answering; /* the request_rec for which it was tried */
    const char *own_route;        /* named by the application or another module */
    const mt_known_name *known;   /* a well-known application's name for it, unless it gets a 4xx */
    const void *included_script;  /* the Lua state of a subrequest, which may not name the page */
    bool has_usable_path, is_static;
    bool is_running, is_overlapped, has_fresh_size;
    bool is_ignored, is_named, may_fold, is_name_fixed;
    uint64_t arrivals; /* the child's count of requests begun, this one included */
    int64_t greedy_bytes;
    const mt_scope *scope; /* from which it has its orders */
    bool is_tracing, keeps_trace;
    const request_rec *new_subrequest; /* created, and not yet in the trace */
    bool has_autoload;
    bool has_report;             /* the record holds the application's measures already */
    mt_destination *destination; /* NULL unless it has gone to a backend on this machine */
    mt_ticket_place *ticket;
    const mt_php_error *php_error; /* of which its script has died */
    mt_php_log php_log;
    mt_process_size size_before;
    mt_request *interrupted; /* the request to rebind afterwards, if its `use` is still this */
    uint64_t interrupted_use;
} mt_progress;

struct mt_request {
    union { /* first, so that an account leads to its request */
        _Alignas(MT_CACHE_LINE) mt_account account;
        mt_pooled_account pooled;
    };
    mt_progress progress;
    mt_record record;
    mt_autoload autoload;     /* if its progress says so */
    mt_gauge_values gauges;   /* for its route, once that is known */
    mt_tracer *tracer;        /* made for the first traced request that it serves */
    mt_running_slot *running; /* NULL unless it is listed */
    mt_request *next;         /* among the free, or the ended */
    uint64_t use;             /* counts the requests that it has served */
    size_t proof_count;
    uint64_t proofs[16];    /* for its next tickets */
    mt_php_error php_error; /* outlives the pool, for progress.php_error to point to */
};

/* Also for a subrequest or a redirect. NULL if it has no account. */
static inline mt_request *mt_request_of(const request_rec *r)
{
    return ap_get_module_config(r->request_config, &memtrack_module);
}

/* The request that this thread is charging, or NULL. */
static inline mt_request *mt_bound_request(void)
{
    return (mt_request *)mt_thread.account;
}

/* As mt_request_of, but NULL on any thread other than the one that is working on it. */
static inline mt_request *mt_own_request(const request_rec *r)
{
    mt_request *request = mt_request_of(r);
    return request == mt_bound_request() ? request : NULL;
}

/* From now on this thread charges the request, unless it is NULL or ignored. */
static inline void mt_request_bind(mt_request *request)
{
    mt_core_bind(request && !request->progress.is_ignored ? &request->account : NULL);
}

/* Puts it on its child's list of those running, if there is room, and takes it off. */
void mt_request_list(mt_request *request);
void mt_request_unlist(mt_request *request);

/* Takes the request out of the records and of the list of those running, and stops charging it.
 * Requests that run beside it still count as overlapped. */
void mt_request_ignore(mt_request *request);

/* Before a reading in mid-request: adds the pool allocations that a partial probe has missed. A
 * large pool is walked only at every few calls. */
void mt_request_catch_up(mt_request *request);

#endif
