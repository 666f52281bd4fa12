/* The growth rule, on simulated children whose ledgers sample as the real one does. */
#include "unit.h"

#include "dice.h"
#include "growth/rule.h"

enum { INTERVAL_BYTES = 32 << 10, MOST_CHILDREN = 50, RUNS = 100 };

/* How much a child's request number `age` adds to what the child holds. */
typedef int64_t habit(int64_t age, int64_t kept_bytes);

static int64_t sampled(dice *with, int64_t bytes)
{
    if (bytes <= 0) {
        return bytes;
    }
    bool is_picked = mt_sampling_gap(&with->state, INTERVAL_BYTES) < bytes;
    return is_picked ? mt_sampling_weight(bytes, INTERVAL_BYTES) : 0;
}

/* In how many of the runs the route is growing after its last request. */
static int runs_flagged(habit *change, int64_t requests, int children)
{
    int flagged = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        dice with = dice_for(run);
        mt_growth growths[MOST_CHILDREN] = {0};
        mt_growth_step steps[MOST_CHILDREN] = {0};
        mt_growth_state shared = {0};
        for (int64_t request = 1; request <= requests; request++) {
            int64_t child = roll(&with, children);
            mt_growth_step *step = &steps[child];
            step->route_requests = step->time = request;
            step->kept_bytes += sampled(&with, change(++step->age, step->kept_bytes));
            mt_growth_update(&growths[child], &shared, step);
        }
        flagged += requests < shared.until_requests;
    }
    return flagged;
}

static int64_t drip(int64_t age, int64_t kept_bytes)
{
    return 400;
}

static int64_t gush(int64_t age, int64_t kept_bytes)
{
    return MT_MIB;
}

static int64_t drip_after_a_collected_spike(int64_t age, int64_t kept_bytes)
{
    return age == 300 ? 4 * MT_MIB : age == 301 ? -kept_bytes : 400;
}

static int64_t warm_up(int64_t age, int64_t kept_bytes)
{
    return age < 200 ? 20000 : 0;
}

static int64_t one_late_step(int64_t age, int64_t kept_bytes)
{
    return age == 390 ? 20 * MT_MIB : 0;
}

static int64_t filling_cache(int64_t age, int64_t kept_bytes)
{
    return age < 2000 ? 10000 : 0;
}

static int64_t sawtooth(int64_t age, int64_t kept_bytes)
{
    return age % 1000 ? 10000 : -kept_bytes;
}

/* Of 1000-byte items. */
static int64_t doubling_array(int64_t age, int64_t kept_bytes)
{
    return age * 1000 > kept_bytes ? mt_max(kept_bytes, MT_MIB / 4) : 0;
}

static int64_t doubling_array_with_a_bound(int64_t age, int64_t kept_bytes)
{
    return age < 5000 ? doubling_array(age, kept_bytes) : 0;
}

static void an_array_that_keeps_doubling_is_a_leak(void **state)
{
    for (int64_t requests = 5000; requests < 40000; requests += 11000) {
        assert_int_equal(runs_flagged(doubling_array, requests, 1), RUNS);
    }
    assert_int_equal(runs_flagged(doubling_array, 30000, 4), RUNS);
    assert_int_equal(runs_flagged(doubling_array_with_a_bound, 12000, 1), 0);
}

/* Each request keeps `bytes`, and connections come ten at a time until there are `most`. */
static bool grows_in_a_crowd(int64_t bytes, int64_t most)
{
    mt_growth growth = {0};
    mt_growth_state shared = {0};
    for (int64_t age = 1; age <= 1000; age++) {
        int64_t connections = mt_min((age + 9) / 10 * 10, most);
        mt_growth_update(&growth, &shared,
                         &(mt_growth_step){age, age, age * bytes, age, connections});
    }
    return shared.until_requests > 1000;
}

static void the_state_of_new_connections_is_no_leak(void **state)
{
    assert_false(grows_in_a_crowd(50000, 1000));
    assert_true(grows_in_a_crowd(50000, 800));
    assert_true(grows_in_a_crowd(MT_MIB, 1000));
}

static void a_steady_leak_is_found(void **state)
{
    assert_in_range(runs_flagged(drip, 20000, 1), RUNS - 2, RUNS);
    assert_in_range(runs_flagged(drip, 20000, 4), RUNS - 2, RUNS);
    assert_int_equal(runs_flagged(gush, 50, 1), RUNS);
}

static void an_old_fall_stops_hiding_a_leak(void **state)
{
    assert_in_range(runs_flagged(drip_after_a_collected_spike, 70000, 1), RUNS - 2, RUNS);
}

static void warm_up_and_a_step_in_each_child_are_no_leak(void **state)
{
    assert_int_equal(runs_flagged(warm_up, 250, 1), 0);
    assert_int_equal(runs_flagged(one_late_step, 20000, MOST_CHILDREN), 0);
}

static void a_cache_grows_until_it_is_full(void **state)
{
    assert_in_range(runs_flagged(filling_cache, 1900, 1), RUNS - 5, RUNS);
    assert_int_equal(runs_flagged(filling_cache, 2500, 1), 0);
}

static void garbage_is_no_leak_once_it_has_been_collected(void **state)
{
    assert_int_equal(runs_flagged(sawtooth, 4990, 1), 0);
    assert_int_equal(runs_flagged(sawtooth, 19900, 4), 0);
}

/* Each request leaves 20 kB of garbage, which is collected when the heap has doubled. Its live
 * part grows by `leak_bytes` until it is `most_bytes`, and is sampled afresh by each collection. */
static int collected_runs_flagged(int64_t leak_bytes, int64_t most_bytes, int64_t requests)
{
    int flagged = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        dice with = dice_for(run);
        mt_growth growth = {0};
        mt_growth_state shared = {0};
        for (int64_t age = 1, heap = 0, limit = MT_MIB / 4, kept = 0; age <= requests; age++) {
            heap += 20000 + leak_bytes;
            kept += sampled(&with, 20000 + leak_bytes);
            if (heap > limit) {
                heap = MT_MIB / 8 + mt_min(age * leak_bytes, most_bytes);
                limit = 2 * heap;
                kept = 0;
                for (int64_t done = 0; done < heap; done += 4000) {
                    kept += sampled(&with, 4000);
                }
            }
            mt_growth_update(&growth, &shared, &(mt_growth_step){age, age, kept, age, 1});
        }
        flagged += requests < shared.until_requests;
    }
    return flagged;
}

static void a_leak_shows_in_what_collections_leave(void **state)
{
    assert_in_range(collected_runs_flagged(1000, INT64_MAX, 8000), RUNS - 10, RUNS);
    assert_in_range(collected_runs_flagged(10000, INT64_MAX, 4000), RUNS - 10, RUNS);
    assert_int_equal(collected_runs_flagged(0, 0, 20000), 0);
    assert_int_equal(collected_runs_flagged(10000, 2 * MT_MIB, 3000), 0);
    assert_int_equal(collected_runs_flagged(10000, 20 * MT_MIB, 20000), 0);
}

/* Other routes take as often as this one gives, so its length wanders between 0 and 100 items. */
static int64_t queue(int64_t age, int64_t kept_bytes)
{
    static uint64_t random;
    bool gives = mt_random(&random) < 0.5;
    return gives ? (kept_bytes < 100 * MT_MIB ? MT_MIB : 0) : -mt_min(kept_bytes, MT_MIB);
}

static void a_queue_that_wanders_is_seldom_a_leak(void **state)
{
    assert_in_range(runs_flagged(queue, 20000, 1), 0, 0);
}

static void a_buffer_that_is_being_replaced_has_not_been_freed(void **state)
{
    mt_growth growth = {0};
    mt_growth_state shared = {0};
    for (int64_t age = 1; age <= 5000; age++) {
        int64_t kept_bytes = age % 50 < 3 ? 0 : age * 500;
        mt_growth_update(&growth, &shared, &(mt_growth_step){age, age, kept_bytes, age, 1});
    }
    assert_true(shared.until_requests > 5000);
}

static void the_slope_starts_after_warm_up(void **state)
{
    mt_growth growth = {0};
    mt_growth_state shared = {0};
    for (int64_t age = 1; age <= 10000; age++) {
        mt_growth_update(&growth, &shared, &(mt_growth_step){age, age, age * 400, age, 1});
    }
    assert_in_range(growth.older.age, 2500, 5000);
    assert_int_equal(growth.older.kept_bytes, growth.older.age * 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_leak_is_found),
        cmocka_unit_test(an_array_that_keeps_doubling_is_a_leak),
        cmocka_unit_test(the_state_of_new_connections_is_no_leak),
        cmocka_unit_test(an_old_fall_stops_hiding_a_leak),
        cmocka_unit_test(warm_up_and_a_step_in_each_child_are_no_leak),
        cmocka_unit_test(a_cache_grows_until_it_is_full),
        cmocka_unit_test(garbage_is_no_leak_once_it_has_been_collected),
        cmocka_unit_test(a_leak_shows_in_what_collections_leave),
        cmocka_unit_test(a_queue_that_wanders_is_seldom_a_leak),
        cmocka_unit_test(a_buffer_that_is_being_replaced_has_not_been_freed),
        cmocka_unit_test(the_slope_starts_after_warm_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
