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
void mt_find_plateaus(const mt_inquiry *inquiry);

/* Sentences on a holder: its size, and what to do about one that grows. */
const char *mt_holder_evidence(const mt_inquiry *inquiry, const mt_holder *holder);
const char *mt_holder_advice(const mt_inquiry *inquiry, const mt_holder *holder);

/* Words the finding anew if an inspection has found a cache or garbage behind the plateau. */
void mt_explain_plateau(const mt_inquiry *inquiry, const mt_route *route, mt_finding *finding);

/* Those for which no route is to blame. Returns whether there is one. */
bool mt_find_growing_holders(const mt_inquiry *inquiry);

void mt_find_exhaustion(const mt_inquiry *inquiry);
void mt_find_spikes(const mt_inquiry *inquiry);

/* The first culprit of the route's peak if it held half of that or more, and else NULL. */
const mt_culprit *mt_main_peak_culprit(const mt_route *route);

/* ", at export.php:41 in the plugin shop-reports", to follow a route's peak; or nothing. */
const char *mt_at_peak_culprit(const mt_inquiry *inquiry, const mt_route *route);

/* The first also fills in the workers' trends. */
void mt_find_backend_growth(const mt_inquiry *inquiry);
void mt_find_external(const mt_inquiry *inquiry);
void mt_find_partial_reports(const mt_inquiry *inquiry);

/* Whether the route, a spike, is one of many alike on its site. The first of them that is asked
 * about adds the finding for all. `sites` is what mt_survey_sites returned. */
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
