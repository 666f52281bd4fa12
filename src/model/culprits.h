/* From a stack to the line that is to blame, and that line in words. */
#ifndef MEMTRACK_MODEL_CULPRITS_H
#define MEMTRACK_MODEL_CULPRITS_H

#include "model/profile.h"
#include "model/snapshot.h"

/* "/srv/shop/export.php:41", or without a line "mod_auth.so:parse_token". */
const char *mt_frame_location(apr_pool_t *pool, const mt_frame *frame);

/* Fills in all but the kind and the figures. Returns the frame that is blamed, or NULL if there is
 * none. */
const mt_frame *mt_culprit_from_site(mt_culprit *culprit, const mt_site *site, apr_pool_t *pool);

/* The largest of that kind, or NULL. */
const mt_culprit *mt_first_culprit(const mt_route *route, mt_sample_kind kind);

/* "at export.php:41 in the plugin shop-reports", or "in parse_token in the module mod_auth.so".
 * With a holder, "into shop.RECENT, at views.py:12". */
const char *mt_culprit_words(apr_pool_t *pool, const mt_culprit *culprit);

#endif
