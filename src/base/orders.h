/* What a worker is told to find out about a request. It is plain data, since it passes between
 * processes. */
#ifndef MEMTRACK_BASE_ORDERS_H
#define MEMTRACK_BASE_ORDERS_H

#include "base/sample.h"

/* The reasons for which a request is profiled. */
enum {
    MT_PROFILE_ALWAYS = 1,  /* a directive says so */
    MT_PROFILE_DEMANDED = 2 /* it began during a profile on demand, which may be of another route */
};

/* An agent takes no finer gap between samples, since it cannot tell a made-up ticket. */
enum { MT_FINEST_AGENT_INTERVAL = 4 << 10 };

/* MemTrackProfileStrings. */
typedef enum { MT_IGNORE_STRINGS, MT_COUNT_STRINGS, MT_SHOW_STRINGS } mt_string_mode;

typedef struct {
    int64_t interval;       /* the mean gap between samples of memory; 0 for none */
    int64_t min_peak_bytes; /* with a lower peak, MT_PROFILE_ALWAYS is no reason to send those */
    uint16_t memory_reasons, cpu_reasons;
    uint16_t epoch;    /* of the profile, which changes with each reset; 0 unless it is profiled */
    uint8_t strings;   /* an mt_string_mode */
    uint8_t is_traced; /* an agent is to tell its spans */
} mt_profile_orders;

/* All zero for a request that is not to be looked into. */
typedef struct {
    int64_t greedy_bytes;     /* a request that peaks at this has its peak explained */
    int64_t spike_from_bytes; /* stacks are taken once it holds this; 0 lets the worker choose */
    int64_t leak_interval;    /* the mean gap between samples of what may be kept; 0 for none */
    int64_t leak_bytes;       /* what its route seems to keep per request */
    int64_t leak_age;         /* samples are to last this many of its requests to count as kept */
    int64_t suspect;          /* which route that is */
    int64_t ledger_interval;  /* a finer gap for the ledger's own samples; 0 for the usual one */
    int64_t is_suspected;     /* its route may be growing */
    int64_t inspection;       /* the turn for one after this request, or 0; see inspection.h */
    mt_profile_orders profile;
} mt_orders;

#endif
