/* When workers retire. */
#include "unit.h"

#include "growth/retire.h"

enum { LIMIT_BYTES = 40 << 20, REQUESTS = 5000, SECOND = 1000000 };

/* The requests that a new worker serves. It takes `loaded_bytes` over its first five. */
static int64_t life(mt_retirements *group, int64_t loaded_bytes, int64_t leak_bytes)
{
    mt_retiree worker = {0};
    mt_worker_size size = {.limit_bytes = LIMIT_BYTES};
    do {
        size.requests++;
        size.own_bytes = loaded_bytes / 5 * mt_min(size.requests, 5) + size.requests * leak_bytes;
    } while (!mt_is_oversized(group, &worker, &size) && size.requests < REQUESTS);
    return size.requests;
}

static void a_worker_goes_when_it_passes_the_limit(void **state)
{
    mt_retirements group = {0};
    assert_int_equal(life(&group, 0, MT_MIB / 8), 321);
    assert_int_equal(life(&group, 39 * MT_MIB, 0), REQUESTS);
}

static void workers_that_are_born_too_large_do_not_loop(void **state)
{
    mt_retirements group = {0};
    assert_int_equal(life(&group, 200 * MT_MIB, 0), REQUESTS);
    assert_int_equal(group.born_large, 1);
    assert_in_range(life(&group, 200 * MT_MIB, MT_MIB / 8), 800, 820);
}

static void one_that_meets_a_large_request_early_goes_if_others_fit(void **state)
{
    mt_retirements group = {0};
    life(&group, 0, 0);
    assert_int_equal(life(&group, 200 * MT_MIB, 0), 2);
    assert_int_equal(life(&group, 200 * MT_MIB, 0), REQUESTS);
}

static int64_t retired_in_a_second(int64_t workers, int64_t own_bytes)
{
    mt_retirements group = {0};
    for (int64_t now = SECOND; now < 2 * (int64_t)SECOND; now += 100) {
        mt_take_retirement_permit(&group, &(mt_worker_size){LIMIT_BYTES, own_bytes, 0}, workers,
                                  now);
    }
    return group.retired;
}

static void they_take_turns(void **state)
{
    assert_int_equal(retired_in_a_second(2, LIMIT_BYTES + 1), 1);
    assert_int_equal(retired_in_a_second(100, LIMIT_BYTES + 1), 25);
    assert_int_equal(retired_in_a_second(2, 2 * (int64_t)LIMIT_BYTES), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_goes_when_it_passes_the_limit),
        cmocka_unit_test(workers_that_are_born_too_large_do_not_loop),
        cmocka_unit_test(one_that_meets_a_large_request_early_goes_if_others_fit),
        cmocka_unit_test(they_take_turns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
