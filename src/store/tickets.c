#include "store/tickets.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* state = uses * PHASES + phase. The count of uses keeps a CAS from succeeding on a reused
 * entry. */
enum { FREE, RESERVED, ISSUED, PARKED, PHASES };

static uint64_t state_of(const mt_tickets *all, const mt_ticket_place *place)
{
    return atomic_load(&all->states[place - all->places]);
}

static void set_phase(mt_tickets *all, const mt_ticket_place *place, uint64_t phase)
{
    atomic_store(&all->states[place - all->places], state_of(all, place) / PHASES * PHASES + phase);
}

int mt_tickets_used(const mt_tickets *all)
{
    return (int)mt_max(0, mt_min(MT_LOAD(all->used), MT_TICKETS));
}

/* Takes the lowest free entry, so that a quiet server touches few pages. */
MT_WARM mt_ticket_place *mt_ticket_reserve(mt_tickets *all, uint64_t proof, int64_t pid)
{
    for (int i = 0; i < MT_TICKETS; i++) {
        uint64_t seen = MT_LOAD(all->states[i]);
        if (seen % PHASES == FREE &&
            atomic_compare_exchange_strong(&all->states[i], &seen, seen + PHASES + RESERVED)) {
            mt_raise(&all->used, i + 1);
            all->places[i].id = (mt_ticket_id){(uint64_t)i + 1, proof};
            all->places[i].child_pid = pid;
            return &all->places[i];
        }
    }
    return NULL;
}

MT_WARM void mt_ticket_issue(mt_tickets *all, const mt_ticket_place *place)
{
    set_phase(all, place, ISSUED);
}

MT_WARM void mt_ticket_park(mt_tickets *all, const mt_ticket_place *place)
{
    set_phase(all, place, PARKED);
}

void mt_ticket_free(mt_tickets *all, const mt_ticket_place *place)
{
    set_phase(all, place, FREE);
}

mt_ticket_place *mt_ticket_find(mt_tickets *all, mt_ticket_id id)
{
    mt_ticket_place *place = id.request - 1 < MT_TICKETS ? &all->places[id.request - 1] : NULL;
    return place && state_of(all, place) % PHASES >= ISSUED && place->id.proof == id.proof ? place
                                                                                           : NULL;
}

bool mt_ticket_is_issued(const mt_tickets *all, const mt_ticket_place *place)
{
    return state_of(all, place) % PHASES == ISSUED;
}

bool mt_ticket_is_parked(const mt_tickets *all, const mt_ticket_place *place)
{
    return state_of(all, place) % PHASES == PARKED;
}

bool mt_ticket_is_claimed(const mt_ticket_place *place)
{
    return atomic_load(&place->claimed) == place->id.proof;
}

/* The clock can be set back. */
apr_interval_time_t mt_ticket_wait(const mt_ticket_place *place, apr_time_t now)
{
    return llabs(now - mt_max(place->parked.record.time, 0));
}

static void clean_flag(bool *flag)
{
    *flag = *(const unsigned char *)flag != 0;
}

#define CLEAN_TEXT(array) mt_clean_text(array, sizeof(array))

static void clean_key(mt_route_key *key)
{
    CLEAN_TEXT(key->vhost);
    CLEAN_TEXT(key->method);
    CLEAN_TEXT(key->handler);
    CLEAN_TEXT(key->route);
}

mt_route_key mt_ticket_key(const mt_ticket_place *place)
{
    mt_route_key key = place->key;
    clean_key(&key);
    return key;
}

static void clean(mt_parked *parked)
{
    mt_record *record = &parked->record;
    clean_key(&record->key);
    CLEAN_TEXT(record->url);
    CLEAN_TEXT(record->backend);
    bool *const flags[] = {&parked->may_fold,   &parked->is_renamed, &record->size_read,
                           &record->overlapped, &record->external,   &record->spike,
                           &record->greedy,     &record->exhausted};
    for (size_t i = 0; i < MT_COUNT_OF(flags); i++) {
        clean_flag(flags[i]);
    }
    record->time = mt_min(mt_max(record->time, 0), MT_LATEST_RECORD_TIME);
    record->pid = mt_min(mt_max(record->pid, 1), INT_MAX); /* it may become a log's file name */
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        record->values[measure] = mt_shared_number(record->values[measure]);
    }
}

bool mt_ticket_take(mt_tickets *all, const mt_ticket_place *place, mt_ticket_place *copy)
{
    uint64_t seen = state_of(all, place);
    if (seen % PHASES != PARKED) {
        return false;
    }
    memcpy(copy, place, sizeof *copy);
    clean(&copy->parked);
    return atomic_compare_exchange_strong(&all->states[place - all->places], &seen,
                                          seen - PARKED + FREE);
}

static uint64_t alias_hash(const mt_ticket_place *place)
{
    return place->hashes.known ? place->hashes.known : place->hashes.usual;
}

void mt_alias_set(mt_tickets *all, const mt_ticket_place *place, mt_row_id row)
{
    uint64_t hash = alias_hash(place);
    size_t at = hash % MT_ALIASES;
    atomic_store(&all->aliases[at].route_hash, 0);
    atomic_store(&all->aliases[at].row, row);
    atomic_store(&all->aliases[at].route_hash, hash);
}

MT_WARM bool mt_alias_find(const mt_tickets *all, const mt_ticket_place *place, mt_row_id *row)
{
    uint64_t hash = alias_hash(place);
    size_t at = hash % MT_ALIASES;
    bool was_own = atomic_load(&all->aliases[at].route_hash) == hash;
    *row = atomic_load(&all->aliases[at].row);
    return was_own && atomic_load(&all->aliases[at].route_hash) == hash;
}
