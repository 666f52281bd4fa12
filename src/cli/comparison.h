/* Holds a server's figures to limits and to a baseline, for `memtrack check`. */
#ifndef MEMTRACK_CLI_COMPARISON_H
#define MEMTRACK_CLI_COMPARISON_H

#include "cli/budget.h"

typedef struct {
    int64_t max_boot, max_peak, max_growth, max_objects; /* each may be absent */
    int64_t tolerance_percent, slack_bytes;              /* over a baseline */
    bool is_slack_given; /* then it holds for interpreters' peaks too */
    mt_list *patterns;   /* const char *; none for every route */
    bool needs_routes;   /* a server that served nothing fails */
    bool is_strict;      /* what could not be judged fails */
} mt_limits;

/* One figure that failed, or that could not be judged. */
typedef struct {
    const char *subject, *figure; /* such as "GET /a" and "peak_bytes" */
    int64_t found, allowed;
    const char *reason;
    const mt_culprit *culprit; /* or NULL */
} mt_objection;

typedef struct {
    int64_t checks;                 /* that passed or failed */
    mt_list *failures, *not_judged; /* mt_objection */
} mt_comparison;

mt_unit mt_figure_unit(const char *name);

/* Drops the routes that no pattern names. */
void mt_select_routes(apr_pool_t *pool, const mt_limits *limits, mt_budget *budget);

/* Without a baseline, its `named` is NULL and its boot sizes absent. */
mt_comparison mt_compare(apr_pool_t *pool, const mt_limits *limits, const mt_budget *now,
                         const mt_budget *baseline);

#endif
