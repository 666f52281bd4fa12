#include "collector/inspections.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/backends/routes.h"
#include "collector/scoring.h"
#include "collector/turns.h"
#include "model/culprits.h"
#include "model/human.h"
#include "model/schema.h"
#include "model/secrets.h"
#include "store/holders.h"
#include "store/suspects.h"

/* With fewer inspections behind it, a worker cannot yet tell that a holder grows. So it does not
 * undo what the worker before it found. */
enum { PROVING_INSPECTIONS = 4 };

typedef struct {
    const mt_collector *collector;
    const mt_worker *worker;
    int pool;
    int64_t pid;
} source;

static mt_inspections *all_of(const source *from)
{
    return from->collector->segment->inspections;
}

/* The table's number for a route as the worker knows it, or 0. */
static uint64_t table_route(const source *from, uint64_t own)
{
    mt_row_id id = from->worker ? mt_worker_route(from->worker, own) : mt_row_numbered(own);
    return mt_table_row(&from->collector->segment->table, mt_row_number(id)) ? mt_row_number(id)
                                                                             : 0;
}

/* Ruby cannot say whether a variable's name, or a thread's key, was written in the code. */
static void hide_secrets(char *text, size_t size)
{
    for (char *at = text; at < text + size; at++) {
        size_t length = *at == '@' || (*at == ':' && at > text && at[-1] == '[')
                            ? strspn(at + 1, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                             "0123456789_-@.+=")
                            : 0;
        char name[MT_NAME_SIZE];
        apr_cpystrn(name, at + 1, (size_t)mt_min((int64_t)length + 1, sizeof name));
        if (length && mt_has_secret(name + strspn(name, "@"))) {
            memset(at + 1, '*', length);
        }
    }
}

static int find_holder(const source *from, uint64_t id)
{
    const mt_inspections *all = all_of(from);
    for (int i = 0; i < MT_HOLDERS; i++) {
        if (MT_LOAD(all->versions[i]) && all->holders[i].pool == from->pool &&
            all->holders[i].note.id == id) {
            return i;
        }
    }
    return -1;
}

/* A free place, or that of a holder which matters less; or -1. No pool can take them all. */
static int make_room(const source *from, int64_t trend)
{
    const mt_inspections *all = all_of(from);
    int free_place = -1, weakest = -1, own = 0;
    for (int i = 0; i < MT_HOLDERS; i++) {
        if (!MT_LOAD(all->versions[i])) {
            free_place = free_place < 0 ? i : free_place;
            continue;
        }
        own += all->holders[i].pool == from->pool;
        weakest = all->holders[i].note.trend < trend ? i : weakest;
        trend = mt_min(trend, all->holders[i].note.trend);
    }
    return own >= 3 * MT_INSPECTED_HOLDERS ? -1 : free_place >= 0 ? free_place : weakest;
}

static void store_holder(const source *from, int place, const mt_stored_holder *holder)
{
    mt_version *version = &all_of(from)->versions[place];
    if (mt_write_begin(version, MT_LOAD(*version), from->collector->now)) {
        all_of(from)->holders[place] = *holder;
        mt_write_end(version);
    }
}

static void take_holder(const source *from, mt_holder_note *note)
{
    note->name[sizeof note->name - 1] = note->path[sizeof note->path - 1] = '\0';
    hide_secrets(note->name, sizeof note->name - 1);
    hide_secrets(note->path, sizeof note->path - 1);
    int count = 0;
    for (int i = 0; i < MT_ROUTES_PER_HOLDER; i++) {
        mt_holder_share share = note->shares[i];
        note->shares[i].route = 0;
        if (share.route && (share.route = table_route(from, share.route))) {
            note->shares[count++] = share;
        }
    }
    int found = find_holder(from, note->id);
    int place = found < 0 ? make_room(from, note->trend) : found;
    if (place < 0) {
        return;
    }
    mt_stored_holder holder = found < 0 ? (mt_stored_holder){0} : all_of(from)->holders[found];
    if (found >= 0 && holder.pid != from->pid && holder.note.trend > note->trend &&
        (note->trend == MT_HOLDER_NEW || note->trend == MT_HOLDER_RISING)) {
        note = &all_of(from)->holders[found].note;
    }
    else {
        holder.pid = from->pid;
    }
    holder.pool = from->pool;
    holder.inspection = MT_LOAD(all_of(from)->pools[from->pool].count) + 1;
    holder.is_logged &= note->trend == MT_HOLDER_GROWING;
    holder.note = *note;
    store_holder(from, place, &holder);
}

static void take_line(const source *from, const mt_line_note *line)
{
    int place = (uint64_t)line->role <= MT_MAKING_LINE ? find_holder(from, line->holder) : -1;
    mt_stored_id stack = place < 0 ? 0 : mt_keep_stack(from->collector, &line->stack);
    if (stack) {
        mt_stored_holder holder = all_of(from)->holders[place];
        holder.lines[line->role] = stack;
        store_holder(from, place, &holder);
    }
}

/* What is known of a route's holders. */
typedef struct {
    int64_t spare_bytes;           /* that its caches have still to take */
    const mt_stored_holder *worst; /* with a name, of those that gain; or NULL */
} route_holders;

static route_holders holders_of(const source *from, uint64_t route)
{
    const mt_inspections *all = all_of(from);
    route_holders found = {0};
    int64_t worst_rate = MT_ABSENT;
    for (int i = 0; i < MT_HOLDERS; i++) {
        const mt_holder_note *note = &all->holders[i].note;
        for (int at = 0; MT_LOAD(all->versions[i]) && at < MT_ROUTES_PER_HOLDER; at++) {
            const mt_holder_share *share = &note->shares[at];
            if (share->route == route && note->trend == MT_HOLDER_CACHE) {
                found.spare_bytes +=
                    mt_max(mt_shared_number(mt_subtract(note->full_bytes, note->bytes)), 0);
            }
            if (share->route == route && note->trend >= MT_HOLDER_RISING && *note->name &&
                share->bytes_per_request > worst_rate) {
                found.worst = &all->holders[i];
                worst_rate = share->bytes_per_request;
            }
        }
    }
    return found;
}

static void take_route(const source *from, const mt_route_note *note)
{
    mt_side side = from->worker ? MT_IN_BACKEND : MT_IN_HTTPD;
    uint64_t route = table_route(from, note->route);
    mt_row *row = mt_table_row(&from->collector->segment->table, route);
    if (!row) {
        return;
    }
    route_holders found = holders_of(from, route);
    const mt_stored_holder *worst = note->trend == MT_ROUTE_CLEAR ? NULL : found.worst;
    mt_inspected_route_add(&row->inspected[side], mt_row_rule(row, side), note, found.spare_bytes,
                           from->collector->now);
    MT_STORE(row->inspected[side].has_holder, worst != NULL);
    if (mt_row_is_suspected(row)) {
        MT_STORE(row->was_suspected, true);
    }
    for (int role = 0; worst && note->trend == MT_ROUTE_GROWING && role <= MT_MAKING_LINE; role++) {
        if (worst->lines[role]) {
            mt_score_holder(from->collector, route, worst->lines[role]);
            return;
        }
    }
}

static void take_leftovers(const source *from, const mt_leftover_note *note)
{
    mt_row *row = mt_table_row(&from->collector->segment->table, table_route(from, note->route));
    if (row && note->requests >= row->leftovers.requests) {
        mt_leftover_note cleaned = *note;
        cleaned.holder[sizeof cleaned.holder - 1] = '\0';
        hide_secrets(cleaned.holder, sizeof cleaned.holder);
        row->leftovers = cleaned;
    }
}

static void take_retention_notice(const source *from, bool is_due)
{
    mt_word *pid = &all_of(from)->pools[from->pool].checking_pid;
    if (is_due || MT_LOAD(*pid) == from->pid) {
        MT_STORE(*pid, is_due ? from->pid : 0);
    }
}

static void drop_other_holders(const source *from, const mt_heap_note *heap, int64_t inspection)
{
    mt_inspections *all = all_of(from);
    for (int i = 0; i < MT_HOLDERS; i++) {
        const mt_stored_holder *holder = &all->holders[i];
        if (MT_LOAD(all->versions[i]) && holder->pool == from->pool &&
            holder->inspection != inspection &&
            (holder->note.trend != MT_HOLDER_GROWING || holder->pid == from->pid ||
             heap->compared >= PROVING_INSPECTIONS)) {
            MT_STORE(all->versions[i], 0);
        }
    }
}

static void take_heap(const source *from, const mt_heap_note *heap)
{
    mt_inspected_pool *pool = &all_of(from)->pools[from->pool];
    MT_STORE(pool->last_try.outcome, heap->outcome);
    MT_STORE(pool->last_try.error, heap->error);
    MT_STORE(pool->last_try.anon_bytes, heap->anon_bytes);
    if (heap->outcome == MT_INSPECTED &&
        mt_write_begin(&pool->version, MT_LOAD(pool->version), from->collector->now)) {
        pool->latest = (mt_stored_inspection){from->pid, apr_time_sec(from->collector->now), *heap};
        mt_write_end(&pool->version);
        drop_other_holders(from, heap, MT_ADD(pool->count, 1) + 1);
    }
    mt_turn_end(from->collector, from->pool, from->pid, heap->cpu_micros);
}

void mt_inspection_take(const mt_collector *collector, mt_inspection_part *part,
                        const mt_worker *worker)
{
    mt_backends *backends = collector->segment->backends;
    const source from = {collector, worker,
                         worker ? (int)(mt_worker_backend(backends, worker) - backends->places)
                                : MT_HTTPD_POOL,
                         worker ? MT_LOAD(mt_worker_slot(backends, worker)->pid) : part->pid};
    switch (part->kind) {
    case MT_REQUEST_PART:
        mt_turn_request(collector, from.pool, from.pid, part->turn.token);
        break;
    case MT_BEGIN_PART:
        mt_turn_begin(collector, from.pool, from.pid, &part->turn);
        break;
    case MT_HOLDER_PART:
        take_holder(&from, &part->holder);
        break;
    case MT_LINE_PART:
        take_line(&from, &part->line);
        break;
    case MT_ROUTES_PART:
        for (int i = 0; i < MT_ROUTES_PER_PART && part->routes[i].route; i++) {
            take_route(&from, &part->routes[i]);
        }
        break;
    case MT_LEFTOVERS_PART:
        for (int i = 0; i < MT_LEFTOVERS_PER_PART && part->leftovers[i].route; i++) {
            take_leftovers(&from, &part->leftovers[i]);
        }
        break;
    case MT_RETENTION_PART:
        take_retention_notice(&from, part->is_check_due);
        break;
    default:
        take_heap(&from, &part->heap);
    }
}

static void receive(const mt_collector *collector, const void *message, size_t size)
{
    if (mt_inspection_part_is_sound(message, size)) {
        mt_inspection_take(collector, apr_pmemdup(collector->scratch, message, size), NULL);
    }
}

/* Once its route and its line are known. */
static bool log_holder(const mt_collector *collector, const mt_stored_holder *stored)
{
    apr_pool_t *pool = collector->scratch;
    const mt_holder_share *share = stored->note.shares;
    const mt_row *row = mt_table_row(&collector->segment->table, share->route);
    const mt_list *lines = row ? mt_holder_culprits(collector->segment, stored, pool) : NULL;
    if (!lines) {
        return false;
    }
    const mt_culprit *line = mt_list_item(lines, 0);
    collector->say(MT_SAY_NOTICE, APR_SUCCESS,
                   apr_psprintf(pool, "%s %s on %s leaks about %s per request %s (%s).",
                                MT_SHARED_TEXT(pool, row->key.method),
                                MT_SHARED_TEXT(pool, row->key.route),
                                MT_SHARED_TEXT(pool, row->key.vhost),
                                mt_human_bytes(pool, mt_shared_number(share->bytes_per_request)),
                                mt_culprit_words(pool, line), line->location));
    return true;
}

static void tick(const mt_collector *collector)
{
    mt_inspections *all = collector->segment->inspections;
    mt_turn_review(collector);
    for (int i = 0; i < MT_HOLDERS; i++) {
        mt_stored_holder *holder = &all->holders[i];
        if (MT_LOAD(all->versions[i]) && holder->note.trend == MT_HOLDER_GROWING &&
            *holder->note.name && !holder->is_logged) {
            holder->is_logged = log_holder(collector, holder);
        }
    }
}

const mt_duty mt_inspections_duty = {.message_type = MT_MESSAGE_INSPECTION,
                                     .receive = receive,
                                     .tick_interval = APR_USEC_PER_SEC,
                                     .tick = tick};
