#include "store/table.h"

#include <string.h>

static const uint64_t CHANGING = (uint64_t)1 << 31, EPOCH = (uint64_t)1 << 32;
static const uint64_t ROW_MASK = 0xffff; /* an index entry is its hash's other bits and the row */

enum {
    /* How many rows are compared to find one to reuse. Looking at all would make a flood cost
     * more the bigger the table is. */
    ROWS_SEEN_WITH_PRIORITY = 128,
    ROWS_SEEN_IN_PASSING = 2,
    ATTEMPTS = 3,
    /* Where this many names in a full folder have been greedy in one window, that is usual. */
    STANDOUTS_PER_WINDOW = 8
};

uint32_t mt_table_rows(const mt_table *table)
{
    return 1 + (uint32_t)mt_max(0, mt_min(MT_LOAD(table->state->rows_taken), table->max_routes));
}

int64_t mt_row_epoch(const mt_row *row)
{
    uint64_t state = atomic_load(&row->state);
    return state & CHANGING ? -1 : (int64_t)(state / EPOCH);
}

MT_HOT void mt_table_unpin(const mt_table *table, mt_row_id id)
{
    if (id.row != MT_OTHER_ROW) {
        atomic_fetch_sub(&table->rows[id.row].state, 1);
    }
}

MT_WARM bool mt_table_pin_again(const mt_table *table, mt_row_id id)
{
    if (id.row == MT_OTHER_ROW || id.row > table->max_routes) {
        return id.row == MT_OTHER_ROW;
    }
    uint64_t state = atomic_fetch_add(&table->rows[id.row].state, 1);
    bool is_same = !(state & CHANGING) && state / EPOCH == id.epoch;
    if (!is_same) {
        mt_table_unpin(table, id);
    }
    return is_same;
}

/* NULL if the entry is empty or stale. Stale entries are never removed, only overwritten. */
static mt_row *row_of_entry(const mt_table *table, uint64_t entry)
{
    uint64_t row = entry & ROW_MASK;
    bool is_current = row && row <= table->max_routes &&
                      !((atomic_load(&table->rows[row].hash) ^ entry) & ~ROW_MASK);
    return is_current ? &table->rows[row] : NULL;
}

MT_HOT static bool pin(const mt_table *table, uint64_t hash, mt_period now, mt_row_id *id)
{
    _Atomic uint64_t *entries = &table->index[hash & table->index_mask];
    for (int i = 0; i < MT_INDEX_PROBES; i++) {
        uint64_t entry = atomic_load(&entries[i]);
        if (!((entry ^ hash) & ~ROW_MASK) && (entry & ROW_MASK) - 1 < table->max_routes) {
            mt_row *row = &table->rows[entry & ROW_MASK];
            mt_tally_prefetch(&row->tally, now);
            if (atomic_load(&row->hash) != hash) {
                continue;
            }
            uint64_t state = atomic_fetch_add(&row->state, 1);
            if (!(state & CHANGING) && atomic_load(&row->hash) == hash) {
                *id = (mt_row_id){(uint32_t)(row - table->rows), (uint32_t)(state / EPOCH)};
                return true;
            }
            atomic_fetch_sub(&row->state, 1);
        }
    }
    return false;
}

/* False if another row has that hash already, or there is no place. */
static bool add_to_index(const mt_table *table, uint64_t hash, const mt_row *row)
{
    _Atomic uint64_t *entries = &table->index[hash & table->index_mask];
    uint64_t own = (hash & ~ROW_MASK) | (uint64_t)(row - table->rows);
    for (int i = 0; i < MT_INDEX_PROBES; i++) {
        uint64_t entry = atomic_load(&entries[i]);
        if (!row_of_entry(table, entry) &&
            atomic_compare_exchange_strong(&entries[i], &entry, own)) {
            return true;
        }
        if (!((entry ^ hash) & ~ROW_MASK)) {
            return entry == own;
        }
    }
    return false;
}

/* Any memory kept outranks any peak, since the ledger's sums cannot be rebuilt from later
 * requests. A stray sample or two is not worth that. */
static int64_t significance(int64_t need_bytes, int64_t kept_bytes)
{
    const int64_t keeping_rank = (int64_t)1 << 48;
    return kept_bytes >= MT_KEPT_BYTES_FOR_OWN_NAME ? keeping_rank + mt_shared_number(kept_bytes)
                                                    : mt_max(need_bytes, kept_bytes);
}

/* -1 for a row that has nothing to show. */
static int64_t row_significance(const mt_row *row, mt_period now, bool *is_protected)
{
    /* A verdict outlives the workers that earned it, and so must its row. */
    int64_t kept =
        mt_max(MT_LOAD(row->kept_bytes), mt_row_is_growing(row) ? MT_KEPT_BYTES_FOR_OWN_NAME : 0);
    *is_protected =
        kept >= MT_KEPT_BYTES_FOR_OWN_NAME || mt_tally_count(&row->tally, now, MT_TALLY_GREEDY) > 0;
    if (kept <= 0 && !mt_tally_count(&row->tally, now, MT_TALLY_REQUESTS)) {
        return -1;
    }
    return significance(mt_tally_need_bytes(&row->tally, now), kept);
}

/* An idle row goes to anybody. One in use goes only to a greedy request or one that keeps memory,
 * and if it is greedy or keeps memory itself, only to a stronger one. */
static mt_row *choose_victim(const mt_table *table, const mt_row_priority *priority, mt_period now)
{
    int64_t strength = significance(priority->need_bytes, priority->kept_bytes);
    int64_t count =
        mt_min(strength ? ROWS_SEEN_WITH_PRIORITY : ROWS_SEEN_IN_PASSING, table->max_routes);
    uint64_t hand = (uint64_t)MT_ADD(table->state->hand, count);
    int64_t least = strength ? INT64_MAX : 0;
    mt_row *victim = NULL;
    for (; count > 0 && least >= 0; count--) {
        mt_row *row = &table->rows[1 + hand++ % table->max_routes];
        bool is_protected;
        int64_t worth = row_significance(row, now, &is_protected);
        if (worth < least && !(is_protected && worth >= strength) &&
            MT_LOAD(row->state) % EPOCH == 0) {
            least = worth;
            victim = row;
        }
    }
    return victim;
}

static void vacate(const mt_table *table, mt_row *row, mt_period now)
{
    atomic_store(&row->hash, 0);
    mt_tally_move(&table->rows[MT_OTHER_ROW].tally, &row->tally, now);
    mt_worst_empty(&row->worst_floor, row->worst, MT_WORST_PER_ROUTE);
    memset(&row->growth, 0, sizeof row->growth);
    memset(&row->backend_growth, 0, sizeof row->backend_growth);
    memset(row->inspected, 0, sizeof row->inspected);
    memset(&row->suspicion, 0, sizeof row->suspicion);
    MT_STORE(row->backend, 0);
    MT_STORE(row->destination, 0);
    MT_STORE(row->tried_since, 0);
    MT_STORE(row->standouts, 0);
    MT_STORE(row->was_suspected, false);
    MT_STORE(row->kept_series.count, 0);
    mt_row_forget_requests(row);
    MT_ADD(table->state->displaced, 1);
}

/* An empty row, marked as changing hands, or NULL. */
static mt_row *take_row(const mt_table *table, const mt_row_priority *priority, mt_period now)
{
    mt_row *row = NULL;
    if ((uint64_t)MT_LOAD(table->state->rows_taken) < table->max_routes) {
        uint64_t taken = (uint64_t)MT_ADD(table->state->rows_taken, 1);
        row = taken < table->max_routes ? &table->rows[1 + taken] : NULL;
    }
    row = row ? row : choose_victim(table, priority, now);
    uint64_t unpinned = row ? MT_LOAD(row->state) / EPOCH * EPOCH : 0;
    if (!row || !atomic_compare_exchange_strong(&row->state, &unpinned, unpinned | CHANGING)) {
        return NULL;
    }
    atomic_thread_fence(memory_order_release); /* a reader that sees a change sees the mark */
    if (MT_LOAD(row->hash)) {
        vacate(table, row, now);
    }
    return row;
}

static bool insert(const mt_table *table, const mt_route_key *key, uint64_t hash,
                   const mt_row_priority *priority, mt_period now, mt_row_id *id)
{
    mt_row *row = take_row(table, priority, now);
    if (!row) {
        return false;
    }
    /* Not a struct copy: past their ends, the key's buffers hold bits of other requests. */
    strncpy(row->key.vhost, key->vhost, sizeof row->key.vhost);
    strncpy(row->key.method, key->method, sizeof row->key.method);
    strncpy(row->key.handler, key->handler, sizeof row->key.handler);
    strncpy(row->key.route, key->route, sizeof row->key.route);
    MT_STORE(row->kept_bytes, priority->kept_bytes);
    atomic_store(&row->hash, hash);
    uint64_t before = atomic_fetch_add(&row->state, EPOCH - CHANGING + 1);
    *id = (mt_row_id){(uint32_t)(row - table->rows), (uint32_t)(before / EPOCH + 1)};
    if (add_to_index(table, hash, row)) {
        return true;
    }
    atomic_store(&row->hash, 0);
    MT_STORE(row->kept_bytes, 0);
    mt_table_unpin(table, *id);
    return false;
}

static uint64_t hash_of(uint64_t stem, const mt_route_key *key)
{
    return mt_hash_words(stem, key->route) | (uint64_t)1 << 63;
}

static bool pin_or_insert(const mt_table *table, const mt_route_key *key, uint64_t hash,
                          const mt_row_priority *priority, mt_period now, mt_row_id *id)
{
    int attempts = priority->need_bytes || priority->kept_bytes ? ATTEMPTS : 1;
    while (!pin(table, hash, now, id)) {
        if (!attempts--) {
            return false;
        }
        if (insert(table, key, hash, priority, now, id)) {
            break;
        }
    }
    return true;
}

/* Whether a greedy request is unlike the others of its "{name}" route. */
static bool stands_out(mt_row *folded, int64_t need_bytes, mt_period now)
{
    uint64_t window = now.stamp / MT_SLICES * (STANDOUTS_PER_WINDOW + 1);
    uint64_t count = (uint64_t)MT_LOAD(folded->standouts) - window;
    if (count != STANDOUTS_PER_WINDOW) {
        MT_STORE(folded->standouts,
                 (int64_t)(window + (count < STANDOUTS_PER_WINDOW ? count : 0) + 1));
        return true;
    }
    return mt_tally_count(&folded->tally, now, MT_TALLY_GREEDY) > 0 &&
           need_bytes / 2 > mt_tally_need_bytes(&folded->tally, now);
}

/* For a greedy request: pins its "{name}" route, unless it deserves a row of its own. */
static bool pin_among_the_heavy(const mt_table *table, mt_route_key *key, uint64_t stem,
                                const mt_row_priority *priority, mt_period now, mt_row_id *id)
{
    mt_route_key folded = *key;
    if (!mt_names_fold(&table->names, &folded) ||
        !pin_or_insert(table, &folded, hash_of(stem, &folded), priority, now, id)) {
        return false;
    }
    if (stands_out(&table->rows[id->row], priority->need_bytes, now)) {
        mt_table_unpin(table, *id);
        return false;
    }
    *key = folded;
    return true;
}

MT_WARM mt_route_hashes mt_table_hashes(const mt_table *table, const mt_route_key *key,
                                        bool may_fold, mt_period now)
{
    uint64_t stem = mt_route_key_stem(key, table->seed), exact = hash_of(stem, key);
    mt_route_hashes hashes = {.exact = exact, .usual = exact, .stem = stem | 1};
    mt_route_key folded = *key;
    mt_row_id id;
    if (may_fold && mt_names_foresee(&table->names, &folded)) {
        if (pin(table, exact, now, &id)) {
            mt_table_unpin(table, id);
        }
        else {
            hashes.usual = hash_of(stem, &folded);
        }
    }
    return hashes;
}

static MT_APART mt_row_id pin_newcomer(const mt_table *table, mt_route_key *key, uint64_t stem,
                                       const mt_row_priority *priority, mt_period now)
{
    mt_row_id id;
    uint64_t hash = hash_of(stem, key);
    bool keeps = mt_keeping_earns_name(hash, priority->kept_bytes);
    if (priority->need_bytes && !keeps && priority->may_fold &&
        pin_among_the_heavy(table, key, stem, priority, now, &id)) {
        return id;
    }
    if ((priority->need_bytes || keeps) && pin_or_insert(table, key, hash, priority, now, &id)) {
        return id;
    }
    if (priority->may_fold && mt_names_fold(&table->names, key)) {
        hash = hash_of(stem, key);
    }
    return pin_or_insert(table, key, hash, priority, now, &id) ? id : (mt_row_id){MT_OTHER_ROW, 0};
}

MT_HOT mt_row_id mt_table_pin(const mt_table *table, mt_route_key *key,
                              const mt_row_priority *priority, mt_period now)
{
    mt_row_id id;
    uint64_t stem = mt_route_key_stem(key, table->seed);
    return MT_LIKELY(pin(table, hash_of(stem, key), now, &id))
               ? id
               : pin_newcomer(table, key, stem, priority, now);
}

mt_row *mt_table_row(const mt_table *table, uint64_t route)
{
    if (route == MT_OTHER_ROUTE) {
        return &table->rows[MT_OTHER_ROW];
    }
    mt_row_id id = mt_row_numbered(route);
    bool exists = id.row != MT_OTHER_ROW && id.row < mt_table_rows(table);
    return exists && mt_row_epoch(&table->rows[id.row]) == id.epoch ? &table->rows[id.row] : NULL;
}

void mt_row_add_gains(mt_row *row, mt_side side, const mt_gains *gains, apr_time_t now)
{
    mt_growth_state *rule = side == MT_IN_BACKEND ? &row->backend_growth : &row->growth;
    mt_growth_add(rule, gains, now);
    if (mt_growth_is_suspected(rule)) {
        MT_STORE(row->was_suspected, true);
    }
}

void mt_row_forget_requests(mt_row *row)
{
    MT_STORE(row->gauges.present, 0);
    MT_STORE(row->autoload.version, 0);
    mt_median_empty(&row->warm_heap_bytes);
    mt_median_empty(&row->warm_objects);
    if (row->leftovers.requests) {
        row->leftovers.requests = 0;
    }
}
