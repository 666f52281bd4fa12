/* What a request that is being captured carries in its account. capture.h works on it. */
#ifndef MEMTRACK_ACCOUNT_ESTIMATES_H
#define MEMTRACK_ACCOUNT_ESTIMATES_H

#include "account/ledger.h"
#include "base/origin.h"

/* What the samples of one origin stand for. */
typedef struct mt_estimate {
    mt_origin origin;
    int64_t count, bytes;
    mt_owner owner;
    struct mt_estimate *next;
} mt_estimate;

typedef struct {
    int64_t interval;  /* the mean gap between samples; 0 while not capturing */
    int64_t countdown; /* for pools and buckets; the heap's is the thread's */
    uint16_t epoch;    /* of the table, to which the origins refer */
    const char *text;  /* what the allocation under way is a copy of, or NULL */
    size_t text_limit; /* it ends here, or at a NUL */
    int64_t last_script_mapping;
    mt_estimate rest; /* takes what finds no room, and heads the list of the others */
} mt_capture;

#endif
