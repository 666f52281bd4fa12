/* The culprits that have been found, in the shared segment: a case for each route and kind. So a
 * culprit outlives the worker that showed it, and the collector, which is the only writer. */
#ifndef MEMTRACK_STORE_CASES_H
#define MEMTRACK_STORE_CASES_H

#include "model/snapshot.h"
#include "store/shared.h"

enum { MT_CASES = 128, MT_CULPRITS_PER_CASE = 4, MT_STORED_STACK_SIZE = 6000 };

typedef struct {
    int64_t weight;   /* bytes at the peak, or thousandths of a sample that was kept; 0 if unused */
    int64_t is_stale; /* an earlier round of evidence named it, and the present one has not yet */
    char location[MT_LONGEST_FRAME_TEXT + 16], function[120], package[80], package_kind[16];
    char advice[200];
    char stack[MT_STORED_STACK_SIZE]; /* location, function and package of each frame, terminated */
} mt_stored_culprit;

typedef struct {
    uint64_t report;      /* from which the culprits of a peak come */
    int64_t time;         /* of that report, or when the present round on a leak began */
    int64_t age;          /* that the evidence of this round has lasted, within a factor of two */
    int64_t total_weight; /* of all evidence, whether or not its culprit found room */
    int64_t fresh_weight; /* that of the present round */
    int64_t is_logged;    /* the error log has named its first culprit */
    int64_t is_fatal;     /* the request of that report died at its memory limit */
    mt_stored_culprit culprits[MT_CULPRITS_PER_CASE];
} mt_case;

typedef struct {
    /* Apart from the cases, so that looking for one touches a single page. */
    struct {
        _Atomic uint64_t route; /* an mt_row_number; 0 while the place is free */
        mt_word kind;
        mt_version version;
    } places[MT_CASES];
    mt_case cases[MT_CASES];
} mt_cases;

enum { MT_SAMPLE_WEIGHT = 1000 };

/* The case's place, or -1. */
int mt_case_find(const mt_cases *cases, uint64_t route, mt_evidence_kind kind);

/* Adds to the weight of the culprit with that location. A new one takes the place of the lightest
 * if it is heavier. */
void mt_case_add(mt_case *to, const mt_culprit *culprit, int64_t weight);

/* Appends those that the evidence bears out to `culprits`, heaviest first. A leak's culprits get
 * their share of `kept_bytes`. */
void mt_case_read(const mt_cases *cases, int place, int64_t kept_bytes, mt_list **culprits,
                  apr_pool_t *pool);

/* Gives each concluded route its culprits. Where requests have died at their memory limit, those of
 * the peak are from one that died since `oldest`, or there are none. */
void mt_cases_read(const mt_cases *cases, mt_list *routes, apr_time_t oldest, apr_pool_t *pool);

#endif
