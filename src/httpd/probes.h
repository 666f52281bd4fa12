/* Starts the probes in a child, each only if it passes its self-test. */
#ifndef MEMTRACK_HTTPD_PROBES_H
#define MEMTRACK_HTTPD_PROBES_H

#include "account/account.h"
#include "model/snapshot.h"

typedef struct {
    mt_probes states;
    bool has_unknown_interpreter; /* whose requests count as external */
    bool rebinds;                 /* functions are wrapped */
    mt_list *notices;             /* mt_notice: why a probe is not on */
} mt_probe_status;

/* While the child has one thread. Without `intercept` nothing is rebound. */
mt_probe_status mt_probes_start(apr_pool_t *pool, bool intercept, const mt_account_events *events,
                                mt_word *pool_block_bytes);

#endif
