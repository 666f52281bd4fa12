/* A row's state in the search for its culprits. See suspects.h. */
#ifndef MEMTRACK_STORE_SUSPICION_H
#define MEMTRACK_STORE_SUSPICION_H

#include "base/atomics.h"

/* It starts zeroed. The search restarts in rounds, so that culprits stay current as code
 * changes. */
typedef struct {
    mt_word leak_age;    /* the least age, in requests, of leak samples that are still wanted */
    mt_word leak_age_at; /* when the collector set that */
    mt_word listed_at;
    mt_word heap_bytes; /* a moving average of what its requests allocate */
    mt_word strangers;  /* its requests that matched no registered pattern */

    mt_word peak_round;      /* when the present round for peaks began */
    mt_word captures_all;    /* other routes have its path, or its latest spike was a death */
    mt_word peak_bytes;      /* the highest of this round */
    mt_word explained_bytes; /* the most of a peak that samples have covered in it */
    mt_word spikes;          /* since the last that was 25 % above all before it */

    /* For store/fixes.h. Requests and reloads are the row's totals at that moment. */
    struct mt_last_spike {
        mt_word time, requests, reloads;
        mt_word first_time;                     /* of the first spike after that reload */
        mt_word changed_at, requests_at_change; /* of its culprit's file */
    } last_spike;
} mt_suspicion;

/* The size of the table of URL patterns: 32 KiB. */
enum { MT_STEMS = 4096 };

typedef struct {
    mt_word count;      /* of patterns; while it is 0, requests skip the lookup */
    mt_word renewed_at; /* a reload or a reset starts a new round for every route */
} mt_suspects_state;

#endif
