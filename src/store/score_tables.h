/* The stacks behind leaks and spikes, in the shared segment: a score table for each route and kind.
 * So they outlive the worker that took them, and the collector, which is the only writer. */
#ifndef MEMTRACK_STORE_SCORE_TABLES_H
#define MEMTRACK_STORE_SCORE_TABLES_H

#include "base/sample.h"
#include "store/shared.h"
#include "store/stack_store.h"

enum { MT_SCORE_TABLES = 128, MT_SCORED_STACKS = 4 * MT_STACKS_PER_BATCH };

/* A score is in bytes for a peak. For a leak, each sampled block that was kept is one vote. */
enum { MT_VOTE = 1000 };

typedef struct {
    mt_stored_id stack;
    uint32_t is_stale; /* an earlier round named it, and the present one has not yet */
    int64_t score;     /* 0 if unused */
} mt_scored_stack;

/* See collector/code_files.h. It starts zeroed. */
typedef struct {
    char path[MT_LONGEST_FRAME_TEXT + 8];
    int64_t status_time, changed_at;
    uint64_t hash;
} mt_code_file;

typedef struct {
    uint64_t batch;      /* from which the stacks of a peak come */
    int64_t time;        /* of that batch, or when the present round on a leak began */
    int64_t age;         /* that the samples of this round have lasted, within a factor of two */
    int64_t total_score; /* of a peak, also that of the stacks which were too small to be sent */
    int64_t fresh_score; /* that of the present round */
    int64_t is_logged;   /* the error log has named its first culprit */
    int64_t is_fatal;    /* the request of that batch died at its memory limit */
    int64_t is_watched;  /* `file` is that of the first culprit, by the present scores */
    mt_code_file file;
    mt_scored_stack stacks[MT_SCORED_STACKS];
} mt_score_table;

typedef struct {
    /* Apart from the score tables, so that looking for one touches a single page. */
    struct {
        _Atomic uint64_t route; /* an mt_row_number; 0 while the place is free */
        mt_word kind;
        mt_version version;
    } places[MT_SCORE_TABLES];
    mt_score_table tables[MT_SCORE_TABLES];
    mt_stack_store stacks; /* not the profile's, which can fill up and is emptied by a reset */
} mt_score_tables;

/* The score table's place, or -1. */
static inline int mt_score_table_find(const mt_score_tables *scores, uint64_t route,
                                      mt_sample_kind kind)
{
    for (int i = 0; i < MT_SCORE_TABLES && route; i++) {
        if (MT_LOAD(scores->places[i].route) == route && MT_LOAD(scores->places[i].kind) == kind) {
            return i;
        }
    }
    return -1;
}

#endif
