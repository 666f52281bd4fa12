/* What an account carries while its request is sampled. See capture.h. */
#ifndef MEMTRACK_ACCOUNT_CAPTURE_STATE_H
#define MEMTRACK_ACCOUNT_CAPTURE_STATE_H

#include "account/ledger.h"
#include "base/sample.h"

/* Where samples came from. The numbers are those of calls.h, and 0 is none. It has no padding, so
 * that equal ones have equal bytes. */
typedef struct {
    uint32_t stack;
    uint16_t class_name, string, kind, size_bits; /* see mt_sample */
} mt_origin;

/* The estimated totals of all allocations with one origin. */
typedef struct mt_aggregate {
    mt_origin origin;
    int64_t count, weight;       /* blocks and bytes allocated; or CPU time */
    int64_t at_peak_bytes;       /* held when the sum over all aggregates was highest */
    mt_owner persistent;         /* owns what can outlive the request */
    mt_owner transient;          /* owns what ends with it: pools, buckets, PHP's heap */
    struct mt_own_site *site;    /* the profile's owner of what it keeps, or NULL */
    struct mt_account *profiled; /* its request, while its samples may get labels; or NULL */
    struct mt_aggregate *next;
} mt_aggregate;

/* A block that may be a growing block (growing_block.h). */
typedef struct {
    uintptr_t address;
    int64_t bytes;
    uint32_t stack;
} mt_large_block;

typedef struct {
    int64_t interval;  /* the mean gap between samples; 0 while not capturing */
    int64_t countdown; /* for all but the heap, whose countdown is the thread's */
    int64_t widest;    /* many samples double the interval, up to this */
    int64_t samples;
    int64_t peak_bytes; /* the sum of each at_peak_bytes */
    int64_t peak_since; /* when it began to look for the peak's culprit, or 0 */
    bool seeks_leak;
    bool is_timed;        /* its CPU time is being sampled */
    bool takes_transient; /* false while only a leak is sought */
    bool is_refused;      /* the interpreter ended the request at its memory limit */
    bool awaits_check;    /* what it leaves counts as retained once it is found reachable */
    const char *text;     /* what the allocation under way is a copy of, or NULL */
    size_t text_limit;    /* it ends here, or at a NUL */
    int64_t last_script_mapping;
    mt_aggregate *aggregates, *cpu_times;
    mt_large_block large;
} mt_capture;

#endif
