#include "agent/rows.h"

#include <stdlib.h>
#include <string.h>

#include "account/kept_routes.h"

typedef struct {
    uint32_t epoch; /* 0 while it has not been used */
    int64_t kept_bytes, last_use;
} row;

static struct {
    pthread_mutex_t lock;
    mt_kept_routes *routes;
    int64_t uses;
    int next_share; /* where the search for changes goes on */
    mt_word background[MT_KEPT_KINDS];
    uint64_t hashes[MT_WIRE_ROWS];
    row rows[MT_WIRE_ROWS];
    mt_route_share shares[MT_ROUTE_SHARES], sent[MT_ROUTE_SHARES];
} self;

bool mt_rows_start(void)
{
    free(self.routes);
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&self.lock, NULL);
    mt_owner_set_mirror(&mt_background, self.background);
    self.routes = mt_kept_routes_create(&mt_the_ledger, MT_WIRE_ROWS, self.shares);
    return self.routes != NULL;
}

static bool matters_less(const row *one, const row *other)
{
    return one->kept_bytes != other->kept_bytes ? one->kept_bytes < other->kept_bytes
                                                : one->last_use < other->last_use;
}

/* A new route displaces the one that keeps least, so a leak outlasts any number of others. */
static uint32_t place_of(uint64_t hash)
{
    for (uint32_t i = MT_OTHER_ROW + 1; i < MT_WIRE_ROWS; i++) {
        if (self.hashes[i] == hash && self.rows[i].epoch) {
            return i;
        }
    }
    uint32_t least = MT_OTHER_ROW + 1;
    for (uint32_t i = least + 1; i < MT_WIRE_ROWS; i++) {
        least = matters_less(&self.rows[i], &self.rows[least]) ? i : least;
    }
    self.hashes[least] = hash;
    self.rows[least].epoch++;
    return least;
}

/* Under the ledger's lock, which any free that changes a share takes too. */
static void add_changed_shares(mt_wire_record *record)
{
    pthread_mutex_lock(&mt_the_ledger.lock);
    for (int i = 0; i < MT_ROUTE_SHARES && record->share_count < MT_WIRE_SHARES; i++) {
        int place = self.next_share;
        self.next_share = (place + 1) % MT_ROUTE_SHARES;
        const mt_route_share *share = &self.shares[place];
        if (memcmp((const void *)share, (const void *)&self.sent[place], sizeof *share) != 0) {
            mt_wire_share *changed = &record->shares[record->share_count++];
            changed->place = place;
            changed->share = self.sent[place] = *share;
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

MT_WARM void mt_rows_take(mt_account *account, uint64_t route_hash, mt_wire_record *record)
{
    pthread_mutex_lock(&self.lock);
    uint32_t place = place_of(route_hash);
    row *taker = &self.rows[place];
    record->row = (mt_row_id){place, taker->epoch};
    mt_taken taken = mt_kept_routes_take(self.routes, account, record->row, 0);
    record->kept_bytes = taker->kept_bytes = taken.kept_bytes;
    record->growth = taken.evidence;
    taker->last_use = ++self.uses;
    add_changed_shares(record);
    pthread_mutex_unlock(&self.lock);

    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        record->background[kind] = MT_LOAD(self.background[kind]);
    }
    record->ledger_interval_bytes = MT_LOAD(mt_the_ledger.interval);
}

void mt_rows_resend(void)
{
    pthread_mutex_lock(&self.lock);
    for (int place = 0; place < MT_ROUTE_SHARES; place++) {
        /* No share has this, and one that has never been used need not be sent. */
        mt_row_id route = MT_LOAD(self.shares[place].route);
        if (place == 0 || route.epoch) {
            MT_STORE(self.sent[place].bytes[MT_KEPT_HEAP], MT_ABSENT);
        }
    }
    pthread_mutex_unlock(&self.lock);
}
