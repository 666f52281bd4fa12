#include "collector/scoring.h"

#include <stdlib.h>

#include <apr_strings.h>

#include "collector/code_files.h"
#include "model/culprits.h"
#include "model/human.h"
#include "model/schema.h"
#include "store/culprits.h"
#include "store/fixes.h"
#include "store/suspects.h"

enum {
    /* A leak is sampled in rounds, each with samples twice as old as the last. A new round scales
     * the old scores down to INHERITED_SCORE in all. Once it has CONFIRMING_SCORE of its own, the
     * stacks that it has not seen are dropped. At ENOUGH_SCORE it asks for older samples. */
    INHERITED_SCORE = 3 * MT_VOTE,
    CONFIRMING_SCORE = 3 * MT_VOTE / 2,
    ENOUGH_SCORE = 16 * MT_VOTE,
    MOST_VOTES_PER_BATCH = 16 /* so that no one worker outweighs the others */
};

/* The least time between compactions. If live stacks fill the store, another would free nothing. */
static const apr_interval_time_t BETWEEN_DROPS = apr_time_from_sec(60);

/* A score table's rank for eviction: 0 if it is outdated, a peak's bytes, INT64_MAX for a suspected
 * leak, and 1 for a leak that has stopped. */
static int64_t worth_of(const mt_collector *collector, int place)
{
    const mt_segment *segment = collector->segment;
    const mt_row *row =
        mt_table_row(&segment->table, MT_LOAD(segment->scores->places[place].route));
    if (!row) {
        return 0;
    }
    const mt_score_table *held = &segment->scores->tables[place];
    if (MT_LOAD(segment->scores->places[place].kind) == MT_KEPT) {
        return mt_row_is_suspected(row) ? INT64_MAX : 1;
    }
    return held->time < mt_segment_oldest(segment, collector->now) ? 0 : held->total_score;
}

/* The index of the lowest-ranked score table, if the sample outranks it; or -1. */
static int make_room(const mt_collector *collector, const mt_sample *sample)
{
    int place = -1;
    int64_t least = sample->kind == MT_KEPT ? INT64_MAX : sample->batch.total_bytes;
    for (int i = 0; i < MT_SCORE_TABLES && least > 0; i++) {
        int64_t worth = worth_of(collector, i);
        place = worth < least ? i : place;
        least = mt_min(least, worth);
    }
    return place;
}

static void forget_stacks(mt_score_table *held, bool only_stale)
{
    for (int i = 0; i < MT_SCORED_STACKS; i++) {
        mt_scored_stack *each = &held->stacks[i];
        if (!only_stale || each->is_stale) {
            held->total_score = mt_max(mt_subtract(held->total_score, each->score), 0);
            each->score = each->is_stale = 0;
        }
    }
}

/* Adds to the stack's score. A new stack evicts the lowest, unless it scores less. Returns the
 * score that is lost either way. */
static int64_t add_score(mt_score_table *held, mt_stored_id stack, int64_t score)
{
    mt_scored_stack *lowest = held->stacks;
    for (mt_scored_stack *at = held->stacks; at < held->stacks + MT_SCORED_STACKS; at++) {
        if (at->score > 0 && at->stack == stack) {
            *at = (mt_scored_stack){stack, false, mt_add(at->score, score)};
            return 0;
        }
        lowest = at->score < lowest->score ? at : lowest;
    }
    int64_t lost = mt_max(mt_min(score, lowest->score), 0);
    *lowest = score >= lowest->score ? (mt_scored_stack){stack, false, score} : *lowest;
    return lost;
}

/* A peak's culprits come from one request in the window: the latest that died at its memory limit,
 * or else the latest that reached 90 % of the stored peak. */
static bool takes_over(const mt_collector *collector, const mt_score_table *held,
                       const mt_batch *batch)
{
    return batch->is_fatal || held->time < mt_segment_oldest(collector->segment, collector->now) ||
           (!held->is_fatal && batch->total_bytes >= held->total_score / 10 * 9);
}

static void score_peak(const mt_collector *collector, mt_score_table *held, const mt_sample *sample,
                       mt_stored_id stack)
{
    if (sample->batch.id != held->batch && takes_over(collector, held, &sample->batch)) {
        forget_stacks(held, false);
        held->is_fatal = sample->batch.is_fatal != 0;
        held->batch = sample->batch.id;
        held->total_score = sample->batch.total_bytes;
        held->time = collector->now;
    }
    if (sample->batch.id == held->batch) {
        add_score(held, stack, sample->weight);
    }
}

static void begin_round(mt_score_table *held)
{
    double scale = INHERITED_SCORE / (double)mt_max(held->total_score, INHERITED_SCORE);
    for (int i = 0; i < MT_SCORED_STACKS; i++) {
        mt_scored_stack *each = &held->stacks[i];
        each->score = (int64_t)((double)mt_shared_number(each->score) * scale);
        each->is_stale = true;
    }
    held->total_score = mt_min(held->total_score, INHERITED_SCORE);
    held->fresh_score = 0;
}

/* Workers sample at different intervals, so bytes do not compare. A batch has one vote for each
 * sampled block, divided among its stacks by their bytes. */
static void score_leak(const mt_collector *collector, mt_score_table *held, mt_suspicion *suspicion,
                       const mt_sample *sample, mt_stored_id stack)
{
    const mt_segment *segment = collector->segment;
    bool is_renewed = held->time <= MT_LOAD(segment->header->suspects.renewed_at);
    if (!is_renewed && sample->batch.age < held->age / 2) {
        return;
    }
    if (!mt_round_holds(segment, held->time, collector->now) ||
        sample->batch.age / 2 >= held->age) {
        begin_round(held);
        held->time = collector->now;
        held->age = sample->batch.age;
    }
    double votes = (double)mt_min(sample->batch.blocks, MOST_VOTES_PER_BATCH);
    int64_t score =
        (int64_t)(MT_VOTE * votes * (double)sample->weight / (double)sample->batch.total_bytes);
    held->total_score = mt_add(held->total_score, score - add_score(held, stack, score));
    held->fresh_score = mt_add(held->fresh_score, score);
    if (held->fresh_score >= CONFIRMING_SCORE) {
        forget_stacks(held, true);
    }
    int64_t age = mt_shared_number(mt_max(held->age, 0));
    MT_STORE(suspicion->leak_age, held->fresh_score >= ENOUGH_SCORE ? 2 * age : age / 2);
    MT_STORE(suspicion->leak_age_at, collector->now);
}

/* A copying collection: the store cannot free one stack, so it is emptied and the live ones are
 * added again. */
static void drop_unused_stacks(const mt_collector *collector)
{
    mt_score_tables *scores = collector->segment->scores;
    mt_stack_store *old = apr_pmemdup(collector->scratch, &scores->stacks, sizeof *old);
    MT_ADD(scores->stacks.resets, 1);
    for (int i = 0; i < MT_SCORE_TABLES; i++) {
        for (int j = 0; j < MT_SCORED_STACKS &&
                        mt_table_row(&collector->segment->table, MT_LOAD(scores->places[i].route));
             j++) {
            mt_scored_stack *each = &scores->tables[i].stacks[j];
            each->stack = each->score ? mt_stack_store_copy(&scores->stacks, old, each->stack) : 0;
        }
    }
    mt_inspections *inspections = collector->segment->inspections;
    for (int i = 0; i < MT_HOLDERS; i++) {
        mt_stored_id *lines = inspections->holders[i].lines;
        for (int role = 0; MT_LOAD(inspections->versions[i]) && role <= MT_MAKING_LINE; role++) {
            lines[role] = mt_stack_store_copy(&scores->stacks, old, lines[role]);
        }
    }
}

mt_stored_id mt_keep_stack(const mt_collector *collector, const mt_stack *stack)
{
    static apr_time_t dropped_at;
    mt_stack_store *store = &collector->segment->scores->stacks;
    apr_array_header_t *asked;
    mt_symbols_resolve_stack(collector->segment->symbols, stack, collector->scratch, &asked);
    mt_stored_id id = mt_stack_store_add(store, stack);
    if (!id && stack->depth && llabs(collector->now - dropped_at) > BETWEEN_DROPS) {
        dropped_at = collector->now;
        drop_unused_stacks(collector);
        id = mt_stack_store_add(store, stack);
    }
    return id;
}

static bool is_since_reload(const mt_row *row, mt_reload_outcome outcome)
{
    return mt_row_answer(row, MT_IN_HTTPD).since_reload == outcome ||
           mt_row_answer(row, MT_IN_BACKEND).since_reload == outcome;
}

/* Whether the route is being tested again after a reload. Until it leaks again, what the new
 * workers keep may be warm-up, and must not replace the known culprit. */
static bool is_retried(const mt_row *row)
{
    return is_since_reload(row, MT_RELOAD_TOO_EARLY);
}

static bool has_holder(const mt_row *row)
{
    return MT_LOAD(row->inspected[MT_IN_HTTPD].has_holder) ||
           MT_LOAD(row->inspected[MT_IN_BACKEND].has_holder);
}

/* Locks the score table at that index, and empties it unless it is for this route and kind. NULL if
 * it is locked. Release it with mt_write_end. */
static mt_score_table *open_score_table(const mt_collector *collector, int place, uint64_t route,
                                        int64_t kind)
{
    mt_score_tables *scores = collector->segment->scores;
    mt_version *version = &scores->places[place].version;
    if (!mt_write_begin(version, MT_LOAD(*version), collector->now)) {
        return NULL;
    }
    if (MT_LOAD(scores->places[place].route) != route ||
        MT_LOAD(scores->places[place].kind) != kind) {
        scores->tables[place] = (mt_score_table){0};
        MT_STORE(scores->places[place].route, route);
        MT_STORE(scores->places[place].kind, kind);
    }
    scores->tables[place].is_watched = false;
    return &scores->tables[place];
}

void mt_score_holder(const mt_collector *collector, uint64_t route, mt_stored_id stack)
{
    static const mt_sample leak = {.kind = MT_KEPT};
    mt_score_tables *scores = collector->segment->scores;
    int place = mt_score_table_find(scores, route, MT_KEPT);
    place = place < 0 ? make_room(collector, &leak) : place;
    mt_score_table *held = place < 0 ? NULL : open_score_table(collector, place, route, MT_KEPT);
    if (held) {
        forget_stacks(held, false);
        add_score(held, stack, held->total_score = ENOUGH_SCORE);
        held->is_logged = true;
        mt_write_end(&scores->places[place].version);
    }
}

void mt_score(const mt_collector *collector, const mt_sample *sample)
{
    mt_score_tables *scores = collector->segment->scores;
    bool is_leak = sample->kind == MT_KEPT;
    bool is_shared = is_leak && sample->batch.suspect == MT_OTHER_SUSPECT;
    uint64_t route = is_shared ? MT_OTHER_ROUTE : sample->route;
    mt_row *row = mt_table_row(&collector->segment->table, route);
    if (!row || (is_leak && !is_shared && sample->batch.suspect != mt_row_numbered(route).row)) {
        return;
    }
    if (!is_leak) {
        mt_raise(&row->suspicion.explained_bytes, sample->batch.total_bytes);
    }
    int found = mt_score_table_find(scores, route, (mt_sample_kind)sample->kind);
    if (is_leak &&
        (has_holder(row) || (found >= 0 && scores->tables[found].is_logged && is_retried(row)))) {
        return;
    }
    int place = found < 0 ? make_room(collector, sample) : found;
    mt_stored_id stack = place < 0 ? 0 : mt_keep_stack(collector, &sample->stack);
    mt_score_table *held = stack ? open_score_table(collector, place, route, sample->kind) : NULL;
    if (!held) {
        return;
    }
    if (is_leak) {
        score_leak(collector, held, &row->suspicion, sample, stack);
    }
    else {
        score_peak(collector, held, sample, stack);
    }
    mt_write_end(&scores->places[place].version);
}

static void check_file(const mt_collector *collector, int place, mt_row *row, bool is_leak)
{
    mt_score_table *held = &collector->segment->scores->tables[place];
    const mt_list *culprits =
        held->is_watched
            ? NULL
            : mt_culprits_of_score_table(collector->segment, place, collector->scratch);
    if (culprits) {
        mt_code_file_watch(&held->file, APR_ARRAY_IDX(culprits, 0, mt_culprit).path);
        held->is_watched = true;
    }
    apr_time_t known = held->file.changed_at;
    apr_time_t changed_at = mt_code_file_check(&held->file, collector->now, collector->scratch);
    if (changed_at != known) {
        mt_fix_note_change(row, is_leak, changed_at);
    }
}

void mt_look_for_fixes(const mt_collector *collector)
{
    mt_score_tables *scores = collector->segment->scores;
    for (int i = 0; i < MT_SCORE_TABLES; i++) {
        mt_row *row = mt_table_row(&collector->segment->table, MT_LOAD(scores->places[i].route));
        bool is_leak = MT_LOAD(scores->places[i].kind) == MT_KEPT;
        if (!row) {
            continue;
        }
        check_file(collector, i, row, is_leak);
        if (is_leak && !mt_row_is_suspected(row) && is_since_reload(row, MT_RELOAD_FIXED)) {
            MT_STORE(scores->places[i].route, 0);
        }
    }
}

static void log_culprit(const mt_collector *collector, const mt_row *row, const mt_culprit *culprit)
{
    apr_pool_t *pool = collector->scratch;
    bool is_leak = culprit->kind == MT_KEPT;
    const char *subject =
        row == &collector->segment->table.rows[MT_OTHER_ROW]
            ? "The row " MT_ROUTE_OTHER
            : apr_psprintf(pool, "%s %s on %s", MT_SHARED_TEXT(pool, row->key.method),
                           MT_SHARED_TEXT(pool, row->key.route),
                           MT_SHARED_TEXT(pool, row->key.vhost));
    collector->say(
        MT_SAY_NOTICE, APR_SUCCESS,
        apr_psprintf(pool,
                     is_leak ? "%s grows by about %s per request, %s (%s)."
                             : "%s holds %s in one request, %s (%s).",
                     subject,
                     mt_human_bytes(pool, is_leak ? mt_row_leak_bytes(row) : culprit->bytes),
                     mt_culprit_words(pool, culprit), culprit->location));
}

void mt_log_new_culprits(const mt_collector *collector)
{
    mt_score_tables *scores = collector->segment->scores;
    for (int i = 0; i < MT_SCORE_TABLES; i++) {
        const mt_row *row =
            mt_table_row(&collector->segment->table, MT_LOAD(scores->places[i].route));
        const mt_list *culprits = NULL;
        if (row && !scores->tables[i].is_logged &&
            (MT_LOAD(scores->places[i].kind) != MT_KEPT ||
             (mt_row_is_growing(row) && !has_holder(row)))) {
            culprits = mt_culprits_of_score_table(collector->segment, i, collector->scratch);
        }
        if (culprits) {
            scores->tables[i].is_logged = true;
            log_culprit(collector, row, mt_list_item(culprits, 0));
        }
    }
}
