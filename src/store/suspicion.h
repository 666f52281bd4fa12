/* What a row of the table knows of the search for its culprits. See suspects.h. */
#ifndef MEMTRACK_STORE_SUSPICION_H
#define MEMTRACK_STORE_SUSPICION_H

#include "base/atomics.h"

/* It starts zeroed. The search goes in rounds, so that a culprit follows the code as it changes. */
typedef struct {
    mt_word leak_age;    /* what evidence of the leak must have lasted to add anything */
    mt_word leak_age_at; /* when the collector said so */
    mt_word listed_at;
    mt_word heap_bytes; /* what its recent requests have allocated, on average */
    mt_word strangers;  /* its requests whose paths did not lead here */

    mt_word peak_round;      /* when it began */
    mt_word captures_all;    /* other routes have its path, or its latest spike was a death */
    mt_word peak_bytes;      /* the highest of this round */
    mt_word explained_bytes; /* the most of a peak that samples have covered in it */
    mt_word spikes;          /* since the highest */

    /* For store/fixes.h. Requests and reloads are the row's totals at that moment. */
    struct mt_last_spike {
        mt_word time, requests, reloads;
        mt_word first_time;                     /* of a spike since the reload before it */
        mt_word changed_at, requests_at_change; /* of its culprit's file */
    } last_spike;
} mt_suspicion;

/* The stems of the routes that are looked into: 4,096 in 32 KiB. */
enum { MT_STEMS = 4096 };

typedef struct {
    mt_word count;      /* while it is 0, no request looks any further */
    mt_word renewed_at; /* a reload or a reset starts a new round for every route */
} mt_suspects_state;

#endif
