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

/* The smallest sampling interval that an agent accepts, in bytes: it cannot detect a forged
 * ticket. */
enum { MT_FINEST_AGENT_INTERVAL = 4 << 10 };

/* MemTrackProfileStrings. */
typedef enum { MT_IGNORE_STRINGS, MT_COUNT_STRINGS, MT_SHOW_STRINGS } mt_string_mode;

typedef struct {
    int64_t interval;       /* the mean bytes between samples of memory; 0 for none */
    int64_t min_peak_bytes; /* under MT_PROFILE_ALWAYS, a lower peak sends no samples */
    uint16_t memory_reasons, cpu_reasons;
    uint16_t epoch;    /* of the profile, which changes with each reset; 0 unless it is profiled */
    uint8_t strings;   /* an mt_string_mode */
    uint8_t is_traced; /* an agent is to send its spans */
} mt_profile_orders;

/* A zero orders nothing. */
typedef struct {
    int64_t greedy_bytes;      /* from this peak on, a request's stacks are sent */
    int64_t spike_from_bytes;  /* stacks are taken once it holds this; 0 lets the worker choose */
    int64_t leak_interval;     /* the mean bytes between stacks, to find a leak; 0 for none */
    int64_t leak_bytes;        /* what its route seems to keep per request */
    int64_t leak_age;          /* requests that a sample must survive to count as kept */
    int64_t suspect;           /* identifies the route that is suspected */
    int64_t ledger_interval;   /* a smaller interval for the ledger; 0 for the default */
    int32_t is_suspected;      /* its route may be growing */
    int32_t lacks_inspections; /* they are off, or the last one of its worker's pool failed */
    int64_t inspection;        /* who may be inspected after it, or 0; see inspection.h */
    mt_profile_orders profile;
} mt_orders;

#endif
