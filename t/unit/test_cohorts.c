/* Which of the blocks that a suspect's requests leave behind are sent as its leak. */
#include "unit.h"

#include "account/calls.h"
#include "account/cohorts.h"

enum { ROUTE = 7, LEAK_BYTES = 6000, SET_UP_BYTES = 20000, LEAK_STACK = 1, SET_UP_STACK = 2 };

static void keep(mt_account *request, uint32_t stack, int64_t bytes)
{
    static uintptr_t address;
    mt_aggregate *aggregate =
        mt_aggregate_for(&request->capture.aggregates, &(mt_origin){.stack = stack});
    mt_ledger_add(&mt_the_ledger, &aggregate->persistent, MT_KEPT_HEAP, address += MT_MIB, bytes);
}

static mt_top_stacks serve(int64_t suspect, uint16_t thread, bool is_its_first)
{
    mt_account request = {
        .thread = thread,
        .orders = {.leak_interval = LEAK_BYTES / 2, .leak_bytes = LEAK_BYTES, .suspect = suspect},
        .capture = {.interval = LEAK_BYTES / 2, .seeks_leak = true}};
    keep(&request, LEAK_STACK, LEAK_BYTES);
    if (is_its_first) {
        keep(&request, SET_UP_STACK, SET_UP_BYTES);
    }
    mt_top_stacks top = {0};
    mt_cohort_add(ROUTE + (uint64_t)suspect, &request, &top);
    while (request.capture.aggregates) {
        mt_aggregate_drop(&request.capture.aggregates);
    }
    return top;
}

static void what_a_new_thread_sets_up_is_not_blamed(void **state)
{
    enum { REQUESTS = 60, REQUESTS_PER_THREAD = 5 };
    int sent = 0;
    for (int i = 0; i < REQUESTS; i++) {
        mt_top_stacks top = serve(1, 1 + i / REQUESTS_PER_THREAD, i % REQUESTS_PER_THREAD == 0);
        for (int j = 0; j < top.count; j++, sent++) {
            assert_int_equal(top.stacks[j].stack, LEAK_STACK);
        }
    }
    assert_true(sent > 0);
}

static void a_suspect_that_waits_does_not_keep_another_from_being_sampled(void **state)
{
    enum { WAITING = 5, MOST_ROUTES = 1024 };
    for (int i = 0; i < 20 && !mt_cohort_is_waiting(WAITING); i++) {
        serve(WAITING, 1, false);
    }
    for (int other = WAITING + 1; other < MOST_ROUTES; other++) {
        assert_false(mt_cohort_is_waiting(other));
    }
    serve(WAITING + 64, 1, false);
    assert_false(mt_cohort_is_waiting(WAITING + 64));
    assert_true(mt_cohort_is_waiting(WAITING));
}

static void a_profile_does_not_empty_the_stacks_of_a_cohort(void **state)
{
    mt_stack stack;
    mt_stack_empty(&stack);
    mt_stack_add_frame(&stack, true, mt_stack_add_text(&stack, "a.rb", 4),
                       mt_stack_add_text(&stack, "f", 1), 0);
    uint32_t leak = mt_calls_store(&stack, MT_FOR_CULPRITS);
    uint32_t first = mt_calls_store(&stack, MT_FOR_PROFILES);
    do {
        stack.frames[0].place++;
    } while (mt_calls_store(&stack, MT_FOR_PROFILES));
    mt_calls_make_room();
    assert_int_not_equal(mt_calls_store(&stack, MT_FOR_PROFILES), 0);
    mt_calls_load(first, &stack);
    assert_int_equal(stack.depth, 0);
    mt_calls_load(leak, &stack);
    assert_int_equal(stack.depth, 1);
    assert_int_equal(stack.frames[0].place, 0);
}

int main(void)
{
    mt_ledger_init(&mt_the_ledger, MT_LEDGER_INTERVAL, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_new_thread_sets_up_is_not_blamed),
        cmocka_unit_test(a_suspect_that_waits_does_not_keep_another_from_being_sampled),
        cmocka_unit_test(a_profile_does_not_empty_the_stacks_of_a_cohort)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
