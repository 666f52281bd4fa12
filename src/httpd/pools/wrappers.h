/* Charges pool and bucket allocations, by the pool's ancestry: under the request, under its
 * connection, or elsewhere. The last kind outlives both, and so goes into the ledger. */
#ifndef MEMTRACK_HTTPD_POOLS_WRAPPERS_H
#define MEMTRACK_HTTPD_POOLS_WRAPPERS_H

#include "account/account.h"
#include "model/snapshot.h"

/* Every account in a child of httpd is the start of one of these. */
typedef struct {
    mt_account account;
    apr_pool_t *pool;            /* the request's */
    apr_pool_t *connection_pool; /* its connection's, or for HTTP/2 its stream's */
    apr_pool_t *master_pool;     /* for HTTP/2, the real connection's */
    int releases_until_walk;     /* pools to release before the whole tree is walked again */
} mt_pooled_account;

/* After mt_core_open. Charges what the request's pool holds already. */
void mt_pools_open(mt_pooled_account *self, apr_pool_t *pool, apr_pool_t *connection_pool,
                   apr_pool_t *master_pool);

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped. Needs
 * mt_pool_layout_holds, as does everything here. */
const char *mt_pools_bind(void);

/* After mt_rebind_apply: on, or partial if libapr's calls to itself cannot be seen. */
mt_probe_state mt_pools_test(void);

/* Charges what a function of libapr allocated by a call that cannot be seen. Returns `memory`. */
void *mt_pools_charge(apr_pool_t *pool, void *memory, size_t size);

/* Corrects the meter by what the wrappers did not see. It looks into subpools only where the
 * wrappers are off or miss calls. Only on the thread that is working on the request. */
void mt_pools_measure(mt_pooled_account *self);

#endif
