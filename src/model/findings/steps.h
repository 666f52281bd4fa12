/* The steps of mt_snapshot_conclude. Each mt_find_ function appends its findings, if any. */
#ifndef MEMTRACK_MODEL_FINDINGS_STEPS_H
#define MEMTRACK_MODEL_FINDINGS_STEPS_H

#include <apr_hash.h>

#include "model/findings/inquiry.h"

/* The child for which `figure` is highest, if that reaches `least`. */
const mt_child *mt_highest_child(const mt_inquiry *inquiry, int64_t (*figure)(const mt_child *),
                                 int64_t least);

/* A sentence with a space before it, if the child is growing steadily; else empty. */
const char *mt_child_outlook(const mt_inquiry *inquiry, const mt_child *child);

void mt_find_growth(const mt_inquiry *inquiry);
void mt_find_fixes(const mt_inquiry *inquiry);

/* Those that keep at least `least_bytes`, and less than `limit_bytes`. */
void mt_find_plateaus(const mt_inquiry *inquiry, int64_t least_bytes, int64_t limit_bytes);

/* Whether a worker keeps several times what one large request takes, and has the threads for it. */
bool mt_keeps_one_for_each_thread(const mt_inquiry *inquiry, const mt_route *route);

/* Sentences on a holder: its size, and what to do about one that grows. */
const char *mt_holder_evidence(const mt_inquiry *inquiry, const mt_holder *holder);
const char *mt_holder_advice(const mt_inquiry *inquiry, const mt_holder *holder);

/* Rewrites the finding if an inspection has found a cache or garbage behind the plateau. */
void mt_explain_plateau(const mt_inquiry *inquiry, const mt_route *route, mt_finding *finding);

/* Workers that grow while no route is to blame. It also fills in all workers' trends. */
void mt_find_growing_workers(const mt_inquiry *inquiry);

/* Whether httpd's child has far more threads than serve requests. */
bool mt_has_many_threads(const mt_inquiry *inquiry, const mt_child *child);

/* What an inspected worker has that is no leak. */
void mt_find_idle_heap(const mt_inquiry *inquiry);
bool mt_has_much_free_space(const mt_inspection *inspection);
int64_t mt_resident_free_bytes(const mt_inspection *inspection);

#define MT_THREADS_ADVICE "Find the code that starts threads, and make them end, or use a pool."
#define MT_GARBAGE_ADVICE                                                                         \
    "Nothing, if every worker can afford that much. Otherwise, make fewer objects that refer to " \
    "each other, or let the collector run more often."
#define MT_PER_THREAD_ADVICE                                                                     \
    "Nothing, if every worker can afford that much. Otherwise, use fewer threads, stream large " \
    "responses, or clear what each thread stores when its request ends."

void mt_find_exhaustion(const mt_inquiry *inquiry);
void mt_find_spikes(const mt_inquiry *inquiry);

/* The first culprit of the route's peak if it held half of that or more, and else NULL. */
const mt_culprit *mt_main_peak_culprit(const mt_route *route);

/* ", at export.php:41 in the plugin shop-reports", to follow a route's peak; or nothing. */
const char *mt_at_peak_culprit(const mt_inquiry *inquiry, const mt_route *route);

/* Advice on how to get the backend's requests measured. `backend` may be NULL. */
const char *mt_agent_advice(const mt_inquiry *inquiry, const mt_backend *backend);

void mt_find_external(const mt_inquiry *inquiry);
bool mt_is_mostly_unseen(const mt_snapshot *snapshot); /* most requests are of external routes */
void mt_find_partial_reports(const mt_inquiry *inquiry);

/* Whether the route is one of many on its site with similar spikes. The first such call adds one
 * finding for all. `sites` is what mt_survey_sites returned. */
apr_hash_t *mt_survey_sites(const mt_inquiry *inquiry);
bool mt_find_heavy_site(const mt_inquiry *inquiry, apr_hash_t *sites, const mt_route *route);

/* Whether the route's spike is that of a program that it runs. If so, this adds the finding. */
bool mt_find_program_spike(const mt_inquiry *inquiry, const mt_route *route);

/* "GET /a held 80 MiB" if one request had most of `all_bytes`, or "6 requests held 288 MiB
 * together". NULL if that is under `least_bytes`. `count` and `all_bytes` may be absent, or cover
 * more than the list of mt_running does. */
const char *mt_what_requests_held(const mt_inquiry *inquiry, const mt_list *running, int64_t count,
                                  int64_t all_bytes, int64_t least_bytes);

void mt_find_deaths(const mt_inquiry *inquiry);
void mt_find_killed_run(const mt_inquiry *inquiry);
void mt_find_blindness(const mt_inquiry *inquiry);
void mt_find_other_causes(const mt_inquiry *inquiry);
void mt_find_autoloaded_options(const mt_inquiry *inquiry);
void mt_find_coarse_ledger(const mt_inquiry *inquiry);

/* These two also fill in the conclusions of their part of the snapshot. */
void mt_find_parent_growth(const mt_inquiry *inquiry);
void mt_find_overcommitment(const mt_inquiry *inquiry);

#endif
