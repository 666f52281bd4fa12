/* The rule by which `memtrack logs` and `memtrack soak` tell growth. */
#include "cli/floors.h"
#include "model/route_key.h"
#include "unit.h"

enum { REQUESTS = 20000, PER_REQUEST = 400 };

typedef int64_t shape(int64_t request, int64_t parameter);

static int64_t growth_of(shape *bytes, int64_t parameter, bool backwards)
{
    mt_floors floors = {0};
    for (int64_t i = 0; i < REQUESTS; i++) {
        int64_t request = backwards ? (i + REQUESTS / 3) % REQUESTS : i;
        /* A hundred requests to each tick of the clock, which idles in the middle. */
        int64_t time = request / 100 + (request > REQUESTS / 2 ? 1000000 : 0);
        mt_floors_add(&floors, time, 1, bytes(request, parameter));
    }
    return mt_floors_growth(&floors);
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

static void test_a_leak_shows_its_slope_in_any_order(void **unused)
{
    for (int backwards = 0; backwards <= 1; backwards++) {
        assert_in_range(growth_of(leak_from, 0, backwards), PER_REQUEST - 8, PER_REQUEST + 8);
        assert_in_range(growth_of(leak_from, REQUESTS * 2 / 3, backwards), PER_REQUEST - 8,
                        PER_REQUEST + 8);
    }
}

static void test_full_caches_steps_and_sawtooth_are_no_growth(void **unused)
{
    for (int64_t at = 7; at < REQUESTS; at += 97) {
        assert_true(growth_of(step_at, at, false) == MT_ABSENT);
        assert_true(growth_of(cache_until, at * 3 / 4, false) == MT_ABSENT);
        assert_true(growth_of(sawtooth, at / 2, false) == MT_ABSENT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_leak_shows_its_slope_in_any_order),
        cmocka_unit_test(test_full_caches_steps_and_sawtooth_are_no_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
