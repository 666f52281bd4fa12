/* Which of the blocks that a suspect's requests leave behind are reported as its leak. */
#include "unit.h"

#include "account/cohorts.h"

enum { ROUTE = 7, LEAK_BYTES = 6000, SET_UP_BYTES = 20000, LEAK_STACK = 1, SET_UP_STACK = 2 };

static void keep(mt_account *request, uint32_t stack, int64_t bytes)
{
    static uintptr_t address;
    mt_estimate *estimate =
        mt_estimate_for(&request->capture.estimates, &(mt_origin){.stack = stack});
    mt_ledger_add(&mt_the_ledger, &estimate->lasting, MT_KEPT_HEAP, address += MT_MIB, bytes);
}

static mt_report serve(uint16_t thread, bool is_its_first)
{
    mt_account request = {
        .thread = thread,
        .orders = {.leak_interval = LEAK_BYTES / 2, .leak_bytes = LEAK_BYTES, .suspect = 1},
        .capture = {.interval = LEAK_BYTES / 2, .seeks_leak = true}};
    keep(&request, LEAK_STACK, LEAK_BYTES);
    if (is_its_first) {
        keep(&request, SET_UP_STACK, SET_UP_BYTES);
    }
    mt_report report = {0};
    mt_cohort_add(ROUTE, &request, &report);
    while (request.capture.estimates) {
        mt_estimate_drop(&request.capture.estimates);
    }
    return report;
}

static void what_a_new_thread_sets_up_is_not_reported(void **state)
{
    enum { REQUESTS = 60, REQUESTS_PER_THREAD = 5 };
    mt_ledger_init(&mt_the_ledger, MT_LEDGER_INTERVAL, 1);
    int reports = 0;
    for (int i = 0; i < REQUESTS; i++) {
        mt_report report = serve(1 + i / REQUESTS_PER_THREAD, i % REQUESTS_PER_THREAD == 0);
        for (int j = 0; j < report.count; j++, reports++) {
            assert_int_equal(report.stacks[j].stack, LEAK_STACK);
        }
    }
    assert_true(reports > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_a_new_thread_sets_up_is_not_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
