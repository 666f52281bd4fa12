/* A free asks the ledger without its lock. A wrong "no" would leave the block on its route for
 * ever, so it must not come however the entries around the block's own are moved. */
#include "unit.h"

#include "account/ledger.h"

enum { PASSERS = 64, ROUNDS = 20000, READERS = 2 };

static mt_ledger ledger;
static mt_owner owners[2];
static mt_word is_over, looks, misses;

/* All of a family share one mark and one chain. */
static uintptr_t address_of(int family, int member)
{
    return (uintptr_t)(member + 1) << 44 | (uintptr_t)(family + 1) << 12;
}

static void *look_for_the_resident(void *unused)
{
    uintptr_t resident = address_of(0, PASSERS);
    while (!MT_LOAD(is_over)) {
        bool is_found = mt_ledger_may_hold(&ledger, resident) &&
                        mt_ledger_holds(&ledger, resident) &&
                        mt_ledger_holds_within(&ledger, resident - 64, resident + 64);
        MT_ADD(misses, !is_found);
        MT_ADD(looks, 1);
    }
    return unused;
}

/* The passers stand before the resident in its chain. Each is then reused in another chain, where
 * it leads a search that has stopped on it to the wrong end. */
static void move_passers(int from, int to)
{
    for (int member = 0; member < PASSERS; member++) {
        mt_ledger_remove(&ledger, address_of(from, member), NULL);
        mt_ledger_add(&ledger, &owners[0], MT_KEPT_HEAP, address_of(to, member), 1);
    }
}

static void a_search_without_the_lock_never_misses_an_entry(void **state)
{
    mt_ledger_init(&ledger, MT_LEDGER_INTERVAL, 1);
    mt_ledger_add(&ledger, &owners[0], MT_KEPT_HEAP, address_of(0, PASSERS), 1);
    pthread_t readers[READERS];
    for (int i = 0; i < READERS; i++) {
        assert_int_equal(pthread_create(&readers[i], NULL, look_for_the_resident, NULL), 0);
    }
    for (int round = 0; round < ROUNDS / PASSERS || MT_LOAD(looks) < 10 * ROUNDS; round++) {
        move_passers(round % 2 == 0, round % 2);
        mt_ledger_transfer(&ledger, &owners[0], &owners[1]);
    }
    MT_STORE(is_over, true);
    for (int i = 0; i < READERS; i++) {
        pthread_join(readers[i], NULL);
    }
    assert_int_equal(misses, 0);
    assert_int_equal(mt_owner_bytes(&owners[1]), PASSERS + 1);
}

static void a_range_loses_its_own_entries_and_no_other(void **state)
{
    /* Across a step of the hash, and at each alignment that an allocator has. */
    const uintptr_t first = ((uintptr_t)0x7f35 << 24) - 4096;
    enum { STEP = 8, COUNT = 1024, SKIPPED = 67, REMOVED = 801 };
    mt_owner owner = {0};
    for (uintptr_t i = 0; i < COUNT; i++) {
        mt_ledger_add(&ledger, &owner, MT_KEPT_HEAP, first + i * STEP, 1);
    }
    uintptr_t start = first + (uintptr_t)SKIPPED * STEP, end = start + (uintptr_t)REMOVED * STEP;
    assert_true(mt_ledger_holds_within(&ledger, start, end));
    assert_int_equal(mt_ledger_remove_within(&ledger, start, end), REMOVED);
    assert_false(mt_ledger_holds_within(&ledger, start, end));
    assert_true(mt_ledger_holds(&ledger, start - STEP) && mt_ledger_holds(&ledger, end));
    assert_int_equal(mt_ledger_remove_within(&ledger, first, first + (uintptr_t)COUNT * STEP),
                     COUNT - REMOVED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_without_the_lock_never_misses_an_entry),
        cmocka_unit_test(a_range_loses_its_own_entries_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
