/* Sums the lines of gcstat logs by route and by child, in bounded memory and in any order. */
#ifndef MEMTRACK_CLI_LOG_SUMMARY_H
#define MEMTRACK_CLI_LOG_SUMMARY_H

#include "model/snapshot.h"

typedef struct mt_log_summary mt_log_summary;

typedef struct {
    int64_t pid;
    const char *backend; /* whose worker it is; NULL for a child of httpd */
    mt_verdict verdict;  /* of its size and its routes: growing or ok */
    bool judged;
    int64_t first_time, last_time;
    int64_t requests;
    int64_t anon_first_bytes, anon_last_bytes, anon_max_bytes;
    int64_t growth_bytes;             /* from its first line to its last */
    int64_t growth_bytes_per_request; /* absent unless it is growing */
    const mt_route *top_route;        /* the one that keeps most in it; NULL if none does */
    int64_t top_route_kept_bytes;
} mt_logged_child;

typedef struct {
    const mt_route *route;
    int64_t since; /* it has grown from then on, if not from earlier */
} mt_logged_leak;

typedef struct {
    int64_t requests, first_time, last_time;
    mt_list *routes;   /* mt_route */
    mt_list *leaks;    /* mt_logged_leak, the newest first */
    mt_list *children; /* mt_logged_child: those that grew most, in that order */
    int64_t child_count;
} mt_log_totals;

mt_log_summary *mt_log_summary_make(apr_pool_t *pool);
void mt_log_summary_add(mt_log_summary *summary, const mt_record *record);

/* Call it once, after the last record. */
mt_log_totals mt_log_summary_finish(mt_log_summary *summary);

#endif
