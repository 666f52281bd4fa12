#include "unit.h"

#include "store/median.h"

static void it_is_close_at_every_size_and_ignores_an_outlier(void **state)
{
    static mt_median median;
    for (int64_t value = 0; value < (int64_t)1 << 36; value += 1 + value / 50) {
        mt_median_empty(&median);
        mt_median_add(&median, INT64_MAX);
        mt_median_add(&median, MT_ABSENT);
        mt_median_add(&median, value);
        assert_int_equal(mt_median_read(&median), MT_ABSENT);
        mt_median_add(&median, value);
        assert_in_range(mt_median_read(&median), value - value / 60, value + value / 60);
    }
}

static void a_full_bucket_keeps_its_majority(void **state)
{
    static mt_median median;
    for (int i = 0; i < 10 * UINT16_MAX; i++) {
        mt_median_add(&median, i % 5 < 3 ? 20 : 10);
        assert_true(i < 10 || i % 1000 || mt_median_read(&median) == 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_close_at_every_size_and_ignores_an_outlier),
        cmocka_unit_test(a_full_bucket_keeps_its_majority)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
