/* The stacks behind leaks and spikes: one score table for each route and kind of sample. They are
 * in the segment so that they outlive the workers, and the collector, which is the only writer. */
#ifndef MEMTRACK_STORE_SCORE_TABLES_H
#define MEMTRACK_STORE_SCORE_TABLES_H

#include "base/sample.h"
#include "store/shared.h"
#include "store/stack_store.h"

enum { MT_SCORE_TABLES = 128, MT_SCORED_STACKS = 4 * MT_STACKS_PER_BATCH };

/* A peak's scores are bytes. A leak's are votes: MT_VOTE for each sampled block that was kept. */
enum { MT_VOTE = 1000 };

typedef struct {
    mt_stored_id stack;
    uint32_t is_stale; /* scored in an earlier round, and not yet in this one */
    int64_t score;     /* 0 if unused */
} mt_scored_stack;

/* See collector/code_files.h. It starts zeroed. */
typedef struct {
    char path[MT_LONGEST_FRAME_TEXT + 8];
    int64_t status_time, changed_at;
    uint64_t hash;
} mt_code_file;

typedef struct {
    uint64_t batch;      /* the batch from which a peak's stacks come */
    int64_t time;        /* of that batch, or when the present round on a leak began */
    int64_t age;         /* of this round's samples, in requests, within a factor of two */
    int64_t total_score; /* for a peak, it includes the stacks too small to be sent */
    int64_t fresh_score; /* the part of the total that this round added */
    int64_t is_logged;   /* the error log has named its first culprit */
    int64_t is_fatal;    /* the request of that batch died at its memory limit */
    int64_t is_watched;  /* `file` is up to date with the present top culprit */
    mt_code_file file;
    mt_scored_stack stacks[MT_SCORED_STACKS];
} mt_score_table;

typedef struct {
    /* The keys are apart from the tables, so that a lookup touches one page. */
    struct {
        _Atomic uint64_t route; /* an mt_row_number; 0 if free */
        mt_word kind;
        mt_version version;
    } places[MT_SCORE_TABLES];
    mt_score_table tables[MT_SCORE_TABLES];
    mt_stack_store stacks; /* not the profile's, which can fill up and is emptied by a reset */
} mt_score_tables;

/* The index of that score table, or -1. */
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
