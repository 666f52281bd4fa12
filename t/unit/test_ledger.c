#include "unit.h"

#include "dice.h"
#include "account/kept_routes.h"

enum { INTERVAL_BYTES = 32 << 10, PAGE = 4096, HOLDERS = 4, PLACES = 200, THREADS = 4 };

static mt_ledger *new_ledger(apr_pool_t *pool)
{
    mt_ledger *ledger = apr_pcalloc(pool, sizeof *ledger);
    mt_ledger_init(ledger, INTERVAL_BYTES, dice_for(0).state);
    return ledger;
}

/* These share three hash chains, so that chains are long. */
static uintptr_t crowded_address(int64_t place)
{
    return (uintptr_t)(place + 1) << 36 | (uintptr_t)(place % 3) << 4;
}

static void assert_near(int64_t estimate, int64_t truth, int percent)
{
    assert_in_range(estimate, truth - truth / 100 * percent, truth + truth / 100 * percent);
}

/* The model is two plain arrays: each owner's weight at each address, and each page's owner. */

typedef struct {
    mt_ledger *ledger;
    mt_owner owners[HOLDERS];
    mt_word mirror[MT_KEPT_KINDS];
    int64_t weights[PLACES][HOLDERS];
    mt_owner *pages[PLACES];
} world;

static void remove_block(world *now, int64_t place, int64_t watched)
{
    assert_int_equal(mt_ledger_remove(now->ledger, crowded_address(place), &now->owners[watched]),
                     now->weights[place][watched]);
    for (int owner = 0; owner < HOLDERS; owner++) {
        now->weights[place][owner] = 0;
    }
}

/* Unmaps for a NULL owner. */
static void map_pages(world *now, int64_t first, int64_t end, mt_owner *owner)
{
    int64_t held = 0, watched = 0, said_watched = 0;
    for (int64_t page = first; page < end; page++) {
        held += now->pages[page] ? PAGE : 0;
        watched += now->pages[page] == now->owners ? PAGE : 0;
        now->pages[page] = owner;
    }
    if (owner) {
        mt_ledger_map(now->ledger, owner, first * PAGE, end * PAGE, 1);
        return;
    }
    assert_int_equal(
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): &now->owners[0] is not NULL */
        mt_ledger_unmap(now->ledger, first * PAGE, end * PAGE, now->owners, &said_watched), held);
    assert_int_equal(said_watched, watched);
}

static void transfer(world *now, int64_t from, int64_t to)
{
    mt_ledger_transfer(now->ledger, &now->owners[from], &now->owners[to]);
    for (int place = 0; place < PLACES; place++) {
        now->weights[place][to] += now->weights[place][from];
        now->weights[place][from] = 0;
        if (now->pages[place] == &now->owners[from]) {
            now->pages[place] = &now->owners[to];
        }
    }
}

static void take_step(world *now, dice *with)
{
    int64_t choice = roll(with, 20), place = roll(with, PLACES), owner = roll(with, HOLDERS);
    if (choice < 8) {
        int64_t weight = 1 + roll(with, MT_MIB);
        mt_ledger_add(now->ledger, &now->owners[owner], place % 2 ? MT_KEPT_POOL : MT_KEPT_HEAP,
                      crowded_address(place), weight);
        now->weights[place][owner] += weight;
    }
    else if (choice < 13) {
        remove_block(now, place, owner);
    }
    else if (choice < 19) {
        map_pages(now, place, mt_min(place + 1 + roll(with, 12), PLACES),
                  choice < 16 ? &now->owners[owner] : NULL);
    }
    else {
        transfer(now, owner, (owner + 1 + roll(with, HOLDERS - 1)) % HOLDERS);
    }
}

static void compare(const world *now, int64_t asked)
{
    int64_t all[MT_KEPT_KINDS] = {0};
    bool is_held = false;
    for (int owner = 0; owner < HOLDERS; owner++) {
        int64_t bytes[MT_KEPT_KINDS] = {0};
        for (int place = 0; place < PLACES; place++) {
            bytes[place % 2 ? MT_KEPT_POOL : MT_KEPT_HEAP] += now->weights[place][owner];
            bytes[MT_KEPT_MAPPED] += now->pages[place] == &now->owners[owner] ? PAGE : 0;
        }
        for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
            assert_int_equal(now->owners[owner].bytes[kind], bytes[kind]);
            all[kind] += bytes[kind];
        }
        is_held |= now->weights[asked][owner] != 0;
    }
    assert_memory_equal(now->mirror, all, sizeof all);
    assert_int_equal(mt_ledger_holds(now->ledger, crowded_address(asked)), is_held);
    assert_true(!is_held || mt_ledger_may_hold(now->ledger, crowded_address(asked)));
}

static void a_ledger_with_room_matches_the_model_exactly(void **state)
{
    world *now = apr_pcalloc(*state, sizeof *now);
    now->ledger = new_ledger(*state);
    for (int owner = 0; owner < HOLDERS; owner++) {
        mt_owner_set_mirror(&now->owners[owner], now->mirror);
    }
    dice with = dice_for(1);
    for (int step = 0; step < 20000; step++) {
        take_step(now, &with);
        compare(now, roll(&with, PLACES));
    }
}

static void a_full_ledger_coarsens_stays_fair_and_recovers(void **state)
{
    enum { BLOCKS = 300000, BLOCK_BYTES = 30000 };
    mt_ledger *ledger = new_ledger(*state);
    mt_owner early = {0}, late = {0};
    dice with = dice_for(2);
    for (uintptr_t block = 1; block <= BLOCKS; block++) {
        if (mt_sampling_gap(&with.state, ledger->interval) < BLOCK_BYTES) {
            mt_ledger_add(ledger, block <= BLOCKS / 3 ? &early : &late, MT_KEPT_HEAP,
                          block * BLOCK_BYTES, mt_sampling_weight(BLOCK_BYTES, ledger->interval));
        }
    }
    assert_true(ledger->interval > INTERVAL_BYTES);
    assert_near(mt_owner_bytes(&early), (int64_t)BLOCKS / 3 * BLOCK_BYTES, 8);
    assert_near(mt_owner_bytes(&late), (int64_t)BLOCKS / 3 * 2 * BLOCK_BYTES, 8);
    for (uintptr_t block = 1; block <= BLOCKS; block++) {
        mt_ledger_remove(ledger, block * BLOCK_BYTES, NULL);
    }
    assert_int_equal(mt_owner_bytes(&early) | mt_owner_bytes(&late) | ledger->count, 0);
    assert_int_equal(ledger->interval, INTERVAL_BYTES);
}

static void too_many_mappings_are_estimated(void **state)
{
    const int64_t mappings = 3 * (int64_t)MT_LEDGER_RANGES;
    mt_ledger *ledger = new_ledger(*state);
    mt_owner owner = {0};
    for (int64_t i = mappings; i > 0; i--) {
        mt_ledger_map(ledger, &owner, 2 * i * PAGE, (2 * i + 1) * PAGE, 1);
    }
    assert_near(mt_owner_bytes(&owner), mappings * PAGE, 10);
    mt_ledger_unmap(ledger, 0, UINTPTR_MAX, NULL, &(int64_t){0});
    assert_int_equal(mt_owner_bytes(&owner) | ledger->range_count, 0);
}

/* Threads that end requests and free blocks as the heap probe does: it asks without the lock, and
 * a wrong "no" would leave a freed block on a route for ever. */

typedef struct {
    mt_ledger *ledger;
    mt_kept_routes *kept_routes;
    mt_route_balance balances[MT_ROUTE_BALANCES];
    mt_word threads, missed, kept_bytes;
} child;

static void *serve(void *context)
{
    enum { ROUNDS = 20000, OWN = PLACES / THREADS };
    child *self = context;
    int64_t thread = MT_ADD(self->threads, 1), weights[OWN] = {0};
    dice with = dice_for((uint64_t)thread);
    for (int64_t round = 1; round <= ROUNDS; round++) {
        int64_t own = roll(&with, OWN), weight = weights[own];
        uintptr_t address = crowded_address(thread * OWN + own);
        if (weight) {
            bool is_seen =
                mt_ledger_may_hold(self->ledger, address) && mt_ledger_holds(self->ledger, address);
            MT_ADD(self->missed, !is_seen);
        }
        mt_account request = {0};
        weights[own] = weight ? 0 : 1 + roll(&with, MT_MIB);
        MT_ADD(self->kept_bytes, weights[own] - weight);
        pthread_mutex_lock(&self->ledger->lock);
        weight ? (void)mt_ledger_remove(self->ledger, address, NULL)
               : mt_ledger_add(self->ledger, &request.owner, MT_KEPT_HEAP, address, weights[own]);
        pthread_mutex_unlock(&self->ledger->lock);
        /* More routes than balances, and rows that change hands. */
        mt_row_id route = {(uint32_t)roll(&with, PLACES), (uint32_t)round / 1000};
        mt_kept_routes_take(self->kept_routes, &request, route, 1);
    }
    return NULL;
}

static void threads_lose_no_block_and_no_byte(void **state)
{
    child self = {.ledger = new_ledger(*state)};
    self.kept_routes = mt_kept_routes_create(self.ledger, PLACES, self.balances);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, serve, &self), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    free(self.kept_routes);
    int64_t published = 0;
    for (int i = 0; i < MT_ROUTE_BALANCES; i++) {
        published += self.balances[i].bytes[MT_KEPT_HEAP];
    }
    assert_int_equal(self.missed, 0);
    assert_true(published > 0);
    assert_int_equal(published, self.kept_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {MT_POOL_TEST(a_ledger_with_room_matches_the_model_exactly),
                                       MT_POOL_TEST(a_full_ledger_coarsens_stays_fair_and_recovers),
                                       MT_POOL_TEST(too_many_mappings_are_estimated),
                                       MT_POOL_TEST(threads_lose_no_block_and_no_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
