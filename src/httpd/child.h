/* This child: its probes, its slot, and its size. */
#ifndef MEMTRACK_HTTPD_CHILD_H
#define MEMTRACK_HTTPD_CHILD_H

#include "account/kept_routes.h"
#include "httpd/server.h"
#include "httpd/probes.h"

typedef struct {
    mt_child_slot *slot; /* NULL until the child has started; private if the segment had none */
    mt_kept_routes *kept_routes;
    mt_probe_status probes;
    int64_t pid;
    int generation;
    volatile bool is_exiting;
    _Atomic bool is_retiring;
} mt_child_state;

extern mt_child_state mt_self;

/* Asks the kernel, and publishes the answer. */
mt_process_size mt_child_read_size(apr_time_t now);

/* Gives the cached reading, and returns false if it has expired. A reading costs a tiny request 5 %
 * of its time, so a busy child reads only now and then. */
bool mt_child_recent_size(apr_time_t now, mt_process_size *size);

#endif
