/* Divides a request's meter among the nodes of a tree.
 *
 * A mark gives what has happened since the last mark to the innermost open node. Opening and
 * closing take no reading, so the caller marks first. Nothing here allocates, and the probes do no
 * more work for a traced request than for any other. Only for the thread that is bound to it. */
#ifndef MEMTRACK_ACCOUNT_TRACE_H
#define MEMTRACK_ACCOUNT_TRACE_H

#include "account/account.h"
#include "base/trace_node.h"

enum { MT_TRACE_DEPTH = 32 };

/* One opening of a node. */
typedef struct {
    uintptr_t key;
    int node;
    int64_t base_bytes; /* what the request held when it began */
    int64_t own_bytes;  /* what it has added to that itself */
} mt_trace_frame;

typedef struct {
    int depth, count, reported_depth;
    int64_t dropped;
    mt_span_figures last; /* the meter and the clock at the last mark; the peak is what was held */
    mt_trace_frame frames[MT_TRACE_DEPTH];
    int reported[MT_TRACE_DEPTH]; /* the way to the latest reported node */
    mt_trace_node nodes[MT_TRACE_NODES];
} mt_tracer;

/* The first mark covers all that the request has done since `start`. */
void mt_tracer_start(mt_tracer *tracer, mt_meter *meter, int64_t start);
void mt_tracer_mark(mt_tracer *tracer, mt_meter *meter, int64_t now);

/* Opens a node under the innermost, or its sibling of the same kind and name again, which adds
 * `count` to that. `name` is stored text, and `key` is not 0. A full tree makes room by folding its
 * lightest leaf into "(other)", so that a heavy part is named however late it comes. */
void mt_tracer_open(mt_tracer *tracer, uintptr_t key, mt_span_kind kind, const char *name,
                    int count);

bool mt_tracer_is_open(const mt_tracer *tracer, uintptr_t key);

/* Closes that opening and all that lie in it, if it is still open; with 0, everything. */
void mt_tracer_close(mt_tracer *tracer, uintptr_t key);

/* Closes the subrequests that lie in that opening, or with 0 all of them. */
void mt_tracer_close_subrequests(mt_tracer *tracer, uintptr_t key);

/* Adds an application's own node, `depth` levels of reported nodes below the innermost open one.
 * It joins a reported sibling of the same name. */
void mt_tracer_report(mt_tracer *tracer, int64_t depth, const char *name, int64_t count,
                      const mt_span_figures *figures);

#endif
