/* The growth rule on sizes that were read from outside, as `memtrack logs` and `soak` have them. */
#include "unit.h"

#include "base/hash.h"
#include "growth/curve.h"

enum { REQUESTS = 20000, PER_REQUEST = 400 };

typedef int64_t shape(int64_t request, int64_t parameter);

static mt_growth_answer answer_for(shape *bytes, int64_t parameter, bool is_shuffled)
{
    mt_curve curve = {0};
    for (int64_t i = 0; i < REQUESTS; i++) {
        int64_t request = is_shuffled ? (i + REQUESTS / 3) % REQUESTS : i;
        /* A hundred requests to each tick of the clock, which idles in the middle. */
        int64_t time = request / 100 + (request > REQUESTS / 2 ? 1000000 : 0);
        mt_curve_add(&curve, time, 1, bytes(request, parameter));
    }
    return mt_curve_answer(&curve);
}

static int64_t leak_from(int64_t request, int64_t start)
{
    int64_t spike = mt_hash((uint64_t)request, "", 0) % 50 ? 0 : 30 * MT_MIB;
    return (request > 5 ? 50 * MT_MIB : 0) + mt_max(request - start, 0) * PER_REQUEST + spike;
}

static int64_t cache_until(int64_t request, int64_t full)
{
    return mt_min(request, full) * PER_REQUEST;
}

static int64_t step_at(int64_t request, int64_t place)
{
    return request < place ? 0 : 50 * MT_MIB;
}

static int64_t sawtooth(int64_t request, int64_t period)
{
    return request % period * 10 * MT_KIB;
}

static void a_leak_shows_its_slope_in_any_order(void **state)
{
    for (int is_shuffled = 0; is_shuffled <= 1; is_shuffled++) {
        for (int64_t start = 0; start < REQUESTS; start += REQUESTS * 2 / 3) {
            mt_growth_answer answer = answer_for(leak_from, start, is_shuffled);
            assert_int_equal(answer.verdict, MT_GROWTH_STEADY);
            assert_in_range(answer.bytes_per_request, PER_REQUEST * 0.9, PER_REQUEST * 1.1);
        }
    }
}

static void full_caches_steps_and_sawtooth_are_no_growth(void **state)
{
    for (int64_t at = 7; at < REQUESTS; at += 397) {
        assert_int_not_equal(answer_for(step_at, at, false).verdict, MT_GROWTH_STEADY);
        assert_int_not_equal(answer_for(cache_until, at * 2 / 3, false).verdict, MT_GROWTH_STEADY);
        assert_int_not_equal(answer_for(sawtooth, at / 3, false).verdict, MT_GROWTH_STEADY);
    }
}

static void short_lives_add_up(void **state)
{
    mt_growth_state growth = {0};
    for (int worker = 0; worker < 30; worker++) {
        mt_curve curve = {0};
        for (int64_t request = 1; request <= 75; request++) {
            mt_curve_add(&curve, request, 1, request * 2000);
        }
        assert_int_not_equal(mt_curve_answer(&curve).verdict, MT_GROWTH_STEADY);
        mt_curve_replay(&curve, &growth);
    }
    assert_int_equal(mt_growth_answer_of(&growth).verdict, MT_GROWTH_STEADY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_shows_its_slope_in_any_order),
        cmocka_unit_test(full_caches_steps_and_sawtooth_are_no_growth),
        cmocka_unit_test(short_lives_add_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
