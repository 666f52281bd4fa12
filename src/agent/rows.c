#include "agent/rows.h"

#include <stdlib.h>
#include <string.h>

#include "agent/link.h"
#include "base/hash.h"
#include "runtime/core.h"

typedef struct {
    uint32_t epoch; /* 0 while it has not been used */
    int64_t kept_bytes, last_use;
} row;

static struct {
    pthread_mutex_t lock;   /* for a whole ending, so that samples follow their own record */
    mt_wire_record *record; /* of the request that is ending */
    _Atomic bool must_resend;
    mt_kept_routes *routes;
    int64_t uses;
    int next_balance; /* where the search for changes goes on */
    mt_word background[MT_KEPT_KINDS];
    uint64_t hashes[MT_WIRE_ROWS];
    row rows[MT_WIRE_ROWS];
    mt_route_balance balances[MT_ROUTE_BALANCES], sent[MT_ROUTE_BALANCES];
} self;

bool mt_rows_start(void)
{
    free(self.routes);
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&self.lock, NULL);
    mt_owner_set_mirror(&mt_background, self.background);
    self.routes = mt_kept_routes_create(&mt_the_ledger, MT_WIRE_ROWS, self.balances);
    return self.routes != NULL;
}

static bool matters_less(const row *one, const row *other)
{
    return one->kept_bytes != other->kept_bytes ? one->kept_bytes < other->kept_bytes
                                                : one->last_use < other->last_use;
}

/* MT_OTHER_ROW if it has none. */
static uint32_t find(uint64_t hash)
{
    for (uint32_t i = MT_OTHER_ROW + 1; i < MT_WIRE_ROWS; i++) {
        if (self.hashes[i] == hash && self.rows[i].epoch) {
            return i;
        }
    }
    return MT_OTHER_ROW;
}

/* A new route displaces the one that keeps least, so a leak outlasts any number of others. */
static uint32_t add(uint64_t hash)
{
    uint32_t least = MT_OTHER_ROW + 1;
    for (uint32_t i = least + 1; i < MT_WIRE_ROWS; i++) {
        least = matters_less(&self.rows[i], &self.rows[least]) ? i : least;
    }
    self.hashes[least] = hash;
    self.rows[least].epoch++;
    return least;
}

/* Under the ledger's lock, which any free that changes a balance takes too. */
static void add_changed_balances(mt_wire_record *record)
{
    pthread_mutex_lock(&mt_the_ledger.lock);
    for (int i = 0; i < MT_ROUTE_BALANCES && record->balance_count < MT_WIRE_BALANCES; i++) {
        int place = self.next_balance;
        self.next_balance = (place + 1) % MT_ROUTE_BALANCES;
        const mt_route_balance *balance = &self.balances[place];
        if (memcmp((const void *)balance, (const void *)&self.sent[place], sizeof *balance) != 0) {
            mt_wire_balance *changed = &record->balances[record->balance_count++];
            changed->place = place;
            changed->balance = self.sent[place] = *balance;
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

static void forget_sent_balances(void)
{
    for (int place = 0; place < MT_ROUTE_BALANCES; place++) {
        /* MT_ABSENT equals no real balance, so it forces a resend. Unused ones are skipped. */
        mt_row_id route = MT_LOAD(self.balances[place].route);
        if (place == 0 || route.epoch) {
            MT_STORE(self.sent[place].bytes[MT_KEPT_HEAP], MT_ABSENT);
        }
    }
}

MT_WARM static void publish(mt_account *account, const mt_request_end *ending,
                            const mt_kept_status *kept_status)
{
    mt_wire_record *record = self.record;
    record->row = ending->row;
    record->kept_status = *kept_status;
    self.rows[ending->row.row].kept_bytes = kept_status->kept_bytes;
    self.rows[ending->row.row].last_use = ++self.uses;
    if (atomic_exchange(&self.must_resend, false)) {
        forget_sent_balances();
    }
    add_changed_balances(record);
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        record->background[kind] = MT_LOAD(self.background[kind]);
    }
    record->ledger_interval_bytes = MT_LOAD(mt_the_ledger.interval);
    if (account->capture.peak_since || account->orders.profile.epoch) {
        record->flags |= MT_WIRE_SAMPLED;
    }
    size_t size = mt_wire_record_size(record->balance_count) - sizeof(mt_wire_head);
    if (!mt_link_send(MT_WIRE_RECORD, record, size)) {
        mt_rows_resend();
    }
}

/* Adds what the application has said to the hash of a path, as collector/backends/routes.c adds it
 * to the key. */
static uint64_t add_answer(uint64_t path, const mt_route_hashes *hashes,
                           const mt_wire_record *record)
{
    const char *name = record->route;
    if (!hashes->stem) {
        return path;
    }
    if (record->status == MT_NOT_FOUND_STATUS && (!*name || *name == '?')) {
        return hashes->stem;
    }
    path = hashes->known && !mt_is_client_error(record->status) ? hashes->known : path;
    return *name ? mt_hash(*name == '?' ? path : hashes->stem, name, strlen(name)) : path;
}

/* A path that would be folded into its folder gets a row if it keeps enough, as in the table. */
static uint32_t place_of(const mt_account *account, const mt_route_hashes *hashes,
                         mt_wire_record *record)
{
    uint64_t hash = add_answer(hashes->usual, hashes, record);
    uint64_t exact = add_answer(hashes->exact, hashes, record);
    if (exact != hash &&
        (find(exact) || mt_keeping_earns_name(exact, mt_owner_bytes(&account->owner)))) {
        record->flags |= MT_WIRE_EXACT;
        hash = exact;
    }
    uint32_t place = find(hash);
    return place ? place : add(hash);
}

MT_WARM void mt_rows_end(mt_account *account, const mt_route_hashes *hashes, mt_wire_record *record)
{
    pthread_mutex_lock(&self.lock);
    uint32_t place = place_of(account, hashes, record);
    self.record = record;
    mt_core_end(account,
                &(mt_request_end){self.routes, {place, self.rows[place].epoch}, 0, publish});
    pthread_mutex_unlock(&self.lock);
}

void mt_rows_resend(void)
{
    self.must_resend = true;
}
