#include "collector/weighing.h"

#include <string.h>

#include <apr_strings.h>

#include "model/culprits.h"
#include "model/human.h"
#include "model/schema.h"
#include "store/suspects.h"

enum {
    /* Evidence on a leak comes in rounds, each twice as old as the last. What earlier ones found
     * counts as a few samples, and is dropped unless the first new ones bear it out. */
    INHERITED_WEIGHT = 3 * MT_SAMPLE_WEIGHT,
    CONFIRMING_WEIGHT = 3 * MT_SAMPLE_WEIGHT / 2,
    ENOUGH_WEIGHT = 16 * MT_SAMPLE_WEIGHT,
    MOST_SAMPLES_PER_REPORT = 16 /* so that no one worker outweighs the others */
};

/* NULL unless it is still that route's. */
static mt_row *row_of(const mt_segment *segment, uint64_t route)
{
    mt_row_id id = mt_row_numbered(route);
    bool exists = id.row != MT_OTHER_ROW && id.row < mt_table_rows(&segment->table);
    return exists && mt_row_epoch(&segment->table.rows[id.row]) == id.epoch
               ? &segment->table.rows[id.row]
               : NULL;
}

bool mt_is_wanted(const mt_collector *collector, const mt_evidence *evidence)
{
    return row_of(collector->segment, evidence->route) &&
           (evidence->kind != MT_KEPT || evidence->suspect == mt_row_numbered(evidence->route).row);
}

/* What would be lost with it: nothing, a peak of some size, or a leak. */
static int64_t worth_of(const mt_collector *collector, int place)
{
    const mt_segment *segment = collector->segment;
    const mt_row *row = row_of(segment, MT_LOAD(segment->cases->places[place].route));
    if (!row) {
        return 0;
    }
    const mt_case *held = &segment->cases->cases[place];
    if (MT_LOAD(segment->cases->places[place].kind) == MT_KEPT) {
        return mt_row_is_suspected(row) ? INT64_MAX : 1;
    }
    return held->time < mt_segment_oldest(segment, collector->now) ? 0 : held->total_weight;
}

/* The place of the case that is worth least, if that is less than the evidence's; or -1. */
static int make_room(const mt_collector *collector, const mt_evidence *evidence)
{
    int place = -1;
    int64_t least = evidence->kind == MT_KEPT ? INT64_MAX : evidence->total_bytes;
    for (int i = 0; i < MT_CASES && least > 0; i++) {
        int64_t worth = worth_of(collector, i);
        place = worth < least ? i : place;
        least = mt_min(least, worth);
    }
    return place;
}

static void forget_culprits(mt_case *held, bool only_stale)
{
    for (int i = 0; i < MT_CULPRITS_PER_CASE; i++) {
        mt_stored_culprit *culprit = &held->culprits[i];
        if (!only_stale || culprit->is_stale) {
            held->total_weight = mt_max(mt_subtract(held->total_weight, culprit->weight), 0);
            culprit->weight = culprit->is_stale = 0;
        }
    }
}

/* The culprits of a peak are those of one request in the window: the latest that died at its memory
 * limit, or else the highest, or a later one that comes close to it. */
static bool takes_over(const mt_collector *collector, const mt_case *held,
                       const mt_evidence *evidence)
{
    return evidence->is_fatal ||
           held->time < mt_segment_oldest(collector->segment, collector->now) ||
           (!held->is_fatal && evidence->total_bytes >= held->total_weight / 10 * 9);
}

static void weigh_peak(const mt_collector *collector, mt_case *held, const mt_evidence *evidence,
                       const mt_culprit *culprit)
{
    if (evidence->report != held->report && takes_over(collector, held, evidence)) {
        forget_culprits(held, false);
        held->is_fatal = evidence->is_fatal != 0;
        held->report = evidence->report;
        held->total_weight = evidence->total_bytes;
        held->time = collector->now;
    }
    if (evidence->report == held->report) {
        mt_case_add(held, culprit, evidence->bytes);
    }
}

static void begin_round(mt_case *held)
{
    double scale = INHERITED_WEIGHT / (double)mt_max(held->total_weight, INHERITED_WEIGHT);
    for (int i = 0; i < MT_CULPRITS_PER_CASE; i++) {
        mt_stored_culprit *culprit = &held->culprits[i];
        culprit->weight = (int64_t)((double)mt_shared_number(culprit->weight) * scale);
        culprit->is_stale = true;
    }
    held->total_weight = mt_min(held->total_weight, INHERITED_WEIGHT);
    held->fresh_weight = 0;
}

/* Reports come from workers that sample at different intervals, so each sample is one vote. */
static void weigh_leak(const mt_collector *collector, mt_case *held, mt_suspicion *suspicion,
                       const mt_evidence *evidence, const mt_culprit *culprit)
{
    const mt_segment *segment = collector->segment;
    bool is_renewed = held->time <= MT_LOAD(segment->header->suspects.renewed_at);
    if (!is_renewed && evidence->age < held->age / 2) {
        return;
    }
    if (!mt_round_holds(segment, held->time, collector->now) || evidence->age / 2 >= held->age) {
        begin_round(held);
        held->time = collector->now;
        held->age = evidence->age;
    }
    double samples = (double)mt_min(evidence->samples, MOST_SAMPLES_PER_REPORT);
    int64_t weight = (int64_t)(MT_SAMPLE_WEIGHT * samples * (double)evidence->bytes /
                               (double)evidence->total_bytes);
    mt_case_add(held, culprit, weight);
    held->total_weight = mt_add(held->total_weight, weight);
    held->fresh_weight = mt_add(held->fresh_weight, weight);
    if (held->fresh_weight >= CONFIRMING_WEIGHT) {
        forget_culprits(held, true);
    }
    int64_t age = mt_shared_number(mt_max(held->age, 0));
    MT_STORE(suspicion->leak_age, held->fresh_weight >= ENOUGH_WEIGHT ? 2 * age : age / 2);
    MT_STORE(suspicion->leak_age_at, collector->now);
}

void mt_weigh(const mt_collector *collector, const mt_evidence *evidence, const mt_culprit *culprit)
{
    mt_cases *cases = collector->segment->cases;
    mt_row *row = row_of(collector->segment, evidence->route);
    if (row && evidence->kind == MT_AT_PEAK) {
        mt_raise(&row->suspicion.explained_bytes, evidence->total_bytes);
    }
    int found = mt_case_find(cases, evidence->route, (mt_evidence_kind)evidence->kind);
    int place = found < 0 && row ? make_room(collector, evidence) : found;
    if (!row || place < 0) {
        return;
    }
    mt_version *version = &cases->places[place].version;
    mt_case *held = &cases->cases[place];
    if (!mt_write_begin(version, MT_LOAD(*version), collector->now)) {
        return;
    }
    if (found < 0) {
        forget_culprits(held, false);
        memset(held, 0, offsetof(mt_case, culprits));
        MT_STORE(cases->places[place].route, evidence->route);
        MT_STORE(cases->places[place].kind, evidence->kind);
    }
    if (evidence->kind == MT_KEPT) {
        weigh_leak(collector, held, &row->suspicion, evidence, culprit);
    }
    else {
        weigh_peak(collector, held, evidence, culprit);
    }
    mt_write_end(version);
}

static bool is_fixed(const mt_row *row)
{
    return !mt_row_is_suspected(row) &&
           (MT_LOAD(row->growth.since_reload) == MT_RELOAD_FIXED ||
            MT_LOAD(row->backend_growth.since_reload) == MT_RELOAD_FIXED);
}

void mt_close_fixed_cases(const mt_collector *collector)
{
    mt_cases *cases = collector->segment->cases;
    for (int i = 0; i < MT_CASES; i++) {
        const mt_row *row = row_of(collector->segment, MT_LOAD(cases->places[i].route));
        if (row && MT_LOAD(cases->places[i].kind) == MT_KEPT && is_fixed(row)) {
            MT_STORE(cases->places[i].route, 0);
        }
    }
}

static void log_culprit(const mt_collector *collector, const mt_row *row, const mt_culprit *culprit)
{
    apr_pool_t *pool = collector->scratch;
    bool is_leak = culprit->kind == MT_KEPT;
    collector->say(
        MT_SAY_NOTICE, APR_SUCCESS,
        apr_psprintf(pool,
                     is_leak ? "%s %s on %s leaks about %s per request, %s (%s)."
                             : "%s %s on %s holds %s in one request, %s (%s).",
                     MT_SHARED_TEXT(pool, row->key.method), MT_SHARED_TEXT(pool, row->key.route),
                     MT_SHARED_TEXT(pool, row->key.vhost),
                     mt_human_bytes(pool, is_leak ? mt_row_leak_bytes(row) : culprit->bytes),
                     mt_culprit_words(pool, culprit), culprit->location));
}

void mt_log_new_culprits(const mt_collector *collector)
{
    mt_cases *cases = collector->segment->cases;
    for (int i = 0; i < MT_CASES; i++) {
        const mt_row *row = row_of(collector->segment, MT_LOAD(cases->places[i].route));
        mt_list *culprits = NULL;
        if (row && !cases->cases[i].is_logged &&
            (MT_LOAD(cases->places[i].kind) != MT_KEPT || mt_growth_is_steady(&row->growth) ||
             mt_growth_is_steady(&row->backend_growth))) {
            mt_case_read(cases, i, 0, &culprits, collector->scratch);
        }
        if (culprits) {
            cases->cases[i].is_logged = true;
            log_culprit(collector, row, mt_list_item(culprits, 0));
        }
    }
}
