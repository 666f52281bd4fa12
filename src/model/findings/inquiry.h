/* The context that every step of mt_snapshot_conclude gets, and helpers to compose its
 * sentences. */
#ifndef MEMTRACK_MODEL_FINDINGS_INQUIRY_H
#define MEMTRACK_MODEL_FINDINGS_INQUIRY_H

#include <apr_strings.h>

#include "model/schema.h"
#include "model/human.h"

typedef struct {
    mt_snapshot *snapshot;
    apr_pool_t *pool;
    const mt_list *suspects; /* the routes that are not ok, what to fix first on top */
    bool has_many_vhosts;
} mt_inquiry;

mt_inquiry mt_inquiry_open(mt_snapshot *snapshot, apr_pool_t *pool);

/* For composing sentences, wherever an `inquiry` is in scope. */
#define MT_SAY(...) apr_psprintf(inquiry->pool, __VA_ARGS__)
#define MT_SIZE(bytes) mt_human_bytes(inquiry->pool, bytes)
#define MT_SOME(count, one, many) mt_human_some(inquiry->pool, count, one, many)

/* Appends a finding with this one-sentence headline. The pointer holds until the next is added. */
mt_finding *mt_add_finding(const mt_inquiry *inquiry, const char *kind, const char *text);

/* Sorts the findings from index `first` on by the memory at stake. Equals keep their order. */
void mt_rank_findings(const mt_inquiry *inquiry, int first);

/* NULL for no name, which means httpd. */
const mt_backend *mt_backend_named(const mt_inquiry *inquiry, const char *name);

/* The most requests that one worker of that backend, or of httpd, has had at once. */
int64_t mt_concurrency_of(const mt_inquiry *inquiry, const char *backend);

/* The route as a sentence's subject: its title, and its virtual host where there are several. */
const char *mt_route_subject(const mt_inquiry *inquiry, const mt_route *route);

#endif
