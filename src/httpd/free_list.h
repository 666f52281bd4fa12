/* The memory of requests. It is used again and never freed. Call these between mt_enter and
 * mt_leave. */
#ifndef MEMTRACK_HTTPD_FREE_LIST_H
#define MEMTRACK_HTTPD_FREE_LIST_H

#include "httpd/request.h"

/* NULL without memory. */
mt_request *mt_free_list_take_shared(void);
void mt_free_list_give_shared(mt_request *request);

/* Each thread caches one. Taking a lock would stall until all of httpd's pending stores are
 * done. */
static inline mt_request *mt_free_list_take(void)
{
    mt_request *request = mt_thread.spare;
    mt_thread.spare = NULL;
    return MT_LIKELY(request) ? request : mt_free_list_take_shared();
}

/* HTTP/2's threads come and go, and would take theirs with them. */
static inline void mt_free_list_give(mt_request *request)
{
    request->use++;
    if (MT_UNLIKELY(mt_thread.spare || request->pooled.master_pool)) {
        mt_free_list_give_shared(request);
    }
    else {
        mt_thread.spare = request;
    }
}

#endif
