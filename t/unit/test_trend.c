#include "unit.h"

#include "model/trend.h"

enum { STEPS = 60, STEP_SECONDS = 60, MEGABYTE = 1000000, BASE_BYTES = 40 * MEGABYTE };

static mt_trend trend_of(apr_pool_t *pool, int64_t (*above_base)(int64_t step), int steps)
{
    mt_history history = {0, STEP_SECONDS, apr_array_make(pool, steps, sizeof(int64_t))};
    for (int step = 0; step < steps; step++) {
        int64_t bytes = above_base(step);
        APR_ARRAY_PUSH(history.bytes, int64_t) = bytes == MT_ABSENT ? bytes : BASE_BYTES + bytes;
    }
    return mt_trend_of_history(&history);
}

static int64_t slow_leak(int64_t step)
{
    return step * 2 * MEGABYTE / STEPS;
}

static int64_t slow_leak_under_spikes_and_gaps(int64_t step)
{
    return step % 11 == 0 ? MT_ABSENT : slow_leak(step) + (step % 3 ? 0 : 80 * MEGABYTE);
}

static int64_t warm_up(int64_t step)
{
    return mt_min(step, STEPS / 3) * MEGABYTE;
}

static int64_t one_step(int64_t step)
{
    return step > STEPS * 3 / 4 ? 30 * MEGABYTE : 0;
}

static int64_t sawtooth(int64_t step)
{
    return step % 5 * 10 * MEGABYTE;
}

static void two_megabytes_an_hour_show(void **state)
{
    mt_trend trend = trend_of(*state, slow_leak, STEPS);
    assert_in_range(trend.rate, 1.99 * MEGABYTE, 2.01 * MEGABYTE);
    assert_true(trend.rise_bytes > 0);
    trend = trend_of(*state, slow_leak_under_spikes_and_gaps, STEPS);
    assert_in_range(trend.rate, 1.5 * MEGABYTE, 2.5 * MEGABYTE);
}

static void warm_up_a_step_and_sawtooth_are_level(void **state)
{
    int64_t (*const shapes[])(int64_t) = {warm_up, one_step, sawtooth};
    for (size_t i = 0; i < MT_COUNT_OF(shapes); i++) {
        mt_trend trend = trend_of(*state, shapes[i], STEPS);
        assert_int_equal(trend.rate, 0);
        assert_int_equal(trend.rise_bytes, 0);
    }
}

static void too_short_a_history_has_no_rate(void **state)
{
    assert_int_equal(trend_of(*state, slow_leak, 3).rate, MT_ABSENT);
    assert_int_equal(mt_trend_of_history(&(mt_history){0}).rate, MT_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {MT_POOL_TEST(two_megabytes_an_hour_show),
                                       MT_POOL_TEST(warm_up_a_step_and_sawtooth_are_level),
                                       MT_POOL_TEST(too_short_a_history_has_no_rate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
