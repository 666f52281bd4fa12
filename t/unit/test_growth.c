/* The growth rule, on simulated workers. t/bench/verdicts.c prints the manual's table from them. */
#include "unit.h"

#include "workers.h"

enum { RUNS = 20 };

static server simulated;

typedef struct {
    int ever, at_end, retracted; /* runs in which the route was called growing */
    int called_leak;
} outcome;

static outcome outcome_of(int64_t requests, site site)
{
    outcome runs = {0};
    for (uint64_t run = 0; run < RUNS; run++) {
        start(&simulated, site, run);
        serve(&simulated, requests);
        runs.ever += simulated.first_growing > 0;
        runs.at_end += mt_growth_is_steady(&simulated.state);
        runs.called_leak += simulated.was_called_leak;
        runs.retracted += simulated.retractions > 0;
    }
    return runs;
}

/* A site leaves out the members that do not matter to it. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define RUN(requests, ...) outcome_of(requests, (site){__VA_ARGS__})

static mt_growth_answer answer(void)
{
    return mt_growth_answer_of(&simulated.state);
}

static void a_leak_is_found_in_workers_that_are_recycled(void **state)
{
    assert_int_equal(RUN(2500, {{leak, 1000, 0}}, 4, 75).at_end, RUNS);
    assert_in_range(answer().bytes_per_request, 700, 1300);
    assert_in_range(RUN(12000, {{leak, 1000, 0}, {warm_up, 50000, 20}}, 4, 75).at_end, RUNS - 2,
                    RUNS);
    assert_in_range(answer().bytes_per_request, 700, 1300);
    assert_in_range(RUN(2500, {{leak, 2000, 0}}, 4, 75, .lucky_workers = 10).at_end, RUNS - 1,
                    RUNS);
}

/* Runs that end as growing. The first workers live three times as long as all later ones. */
static int growing_after_long_lives(habit each, int64_t requests)
{
    int runs = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        start(&simulated, (site){{each}, 4, 230}, run);
        serve(&simulated, 100);
        simulated.site.lifetime = 75;
        serve(&simulated, requests);
        runs += mt_growth_is_steady(&simulated.state);
    }
    return runs;
}

static void it_is_found_too_if_earlier_workers_lived_far_longer(void **state)
{
    assert_int_equal(growing_after_long_lives((habit){leak, 2000, 0}, 5000), RUNS);
    assert_int_equal(growing_after_long_lives((habit){warm_up, 50000, 40}, 5000), 0);
    assert_int_equal(growing_after_long_lives((habit){cache, 20000, 100}, 4000), 0);
}

/* The first worker lives twice as long as the others, and may draw few samples in its old age. */
static void sampling_noise_does_not_hide_it(void **state)
{
    enum { MANY_RUNS = 500 };
    int found = 0;
    for (uint64_t run = 0; run < MANY_RUNS; run++) {
        start(&simulated, (site){{{leak, 2500, 0}}, 1, 140, 16}, run);
        serve(&simulated, 140);
        simulated.site.workers = 4;
        simulated.site.lifetime = 75;
        serve(&simulated, 2300);
        found += mt_growth_is_steady(&simulated.state);
    }
    assert_in_range(found, MANY_RUNS * 995 / 1000, MANY_RUNS);
}

static void their_warm_up_is_not(void **state)
{
    assert_int_equal(RUN(5000, {{warm_up, 50000, 40}}, 4, 75).ever, 0);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
    assert_int_equal(RUN(5000, {{warm_up, 50000, 40}}, 4, 75, .lucky_workers = 10).ever, 0);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
    assert_int_equal(RUN(10000, {{lazy_load, 200000, 1000}}, 8, 300).ever, 0);
}

static void a_rare_request_that_keeps_much_is_found_in_40_calls(void **state)
{
    assert_int_equal(RUN(40, {{leak, 200000, 0}}, 2).at_end, RUNS);
}

static void twenty_bytes_are_found_in_20000_requests(void **state)
{
    assert_in_range(RUN(20000, {{leak, 20, 0}}, 4).at_end, RUNS - 1, RUNS);
}

static void a_leak_that_begins_late_is_found_soon(void **state)
{
    assert_int_equal(RUN(34000, {{leak, 400, 30000}}, 1).at_end, RUNS);
    assert_in_range(RUN(34000, {{leak, 400, 30000}, {warm_up, 1000000, 50}}, 1).at_end, RUNS - 2,
                    RUNS);
}

static void a_verdict_stands_between_bursts(void **state)
{
    const habit habits[] = {
        {doubling, 1000, 0}, {collected_heap, 10000, 0}, {rare_leak, MT_MIB, 500}};
    for (size_t i = 0; i < MT_COUNT_OF(habits); i++) {
        for (int workers = 1; workers <= 4; workers *= 4) {
            outcome runs = RUN(20000, {habits[i]}, workers);
            assert_int_equal(runs.at_end, RUNS);
            assert_int_equal(runs.retracted, 0);
        }
    }
}

static void a_leak_is_not_cleared_when_what_rose_beside_it_stops(void **state)
{
    assert_in_range(RUN(6000, {{leak, 3000, 0}, {garbage, 12000, 300}}, 1).retracted, 0, 1);
    assert_in_range(answer().bytes_per_request, 2000, 4000);
    assert_in_range(RUN(20000, {{leak, 2000, 0}, {warm_up, 20000, 600}}, 4).retracted, 0, 2);
}

static void a_fix_is_seen_in_workers_that_are_recycled_and_warm_up(void **state)
{
    assert_int_equal(RUN(3000, {{leak, 50000, 0}, {warm_up, 20000, 20}}, 4, 75).at_end, RUNS);
    simulated.site.habits[0].bytes = 0;
    serve(&simulated, 3000);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
}

static void a_rise_is_called_a_leak_only_when_it_has_outlasted_most_caches(void **state)
{
    const habit bounded[] = {
        {cache, 64000, 150}, {cache, 200000, 32}, {garbage, 100000, 100}, {warm_up, 200000, 20}};
    for (size_t i = 0; i < MT_COUNT_OF(bounded); i++) {
        outcome runs = RUN(6000, {bounded[i]}, 1);
        assert_int_equal(runs.called_leak, 0);
        assert_int_equal(runs.at_end, 0);
    }
    assert_int_equal(RUN(3000, {{leak, 4000, 0}}, 1).called_leak, 0);
    assert_int_equal(RUN(7000, {{leak, 4000, 0}}, 1).called_leak, RUNS);
}

static void what_is_bounded_from_the_start_is_never_growing(void **state)
{
    assert_int_equal(RUN(15000, {{warm_up, 20000, 200}}, MOST_WORKERS).ever, 0);
    assert_int_equal(RUN(20000, {{lazy_load, 2000000, 400}}, MOST_WORKERS).ever, 0);
    assert_int_equal(RUN(10000, {{cache, 64000, 128}}, 4).ever, 0);
    assert_int_equal(RUN(10000, {{garbage, 20000, 100}}, 4).ever, 0);
    assert_int_equal(RUN(10000, {{collected_heap, 10000, 200}}, 4).at_end, 0);
    assert_int_equal(RUN(10000, {{queue, 64000, 20}}, 4).ever, 0);
    assert_int_equal(RUN(3000, {{thread_state, MT_MIB, 0}}, 4, 0, 64).ever, 0);
    assert_int_equal(RUN(5000, {{connection_state, 50000, 800}}, 2).ever, 0);
}

static void garbage_is_cleared_by_its_first_collection_and_a_leak_under_it_is_found(void **state)
{
    assert_int_equal(RUN(990, {{garbage, 4000, 1000}}, 1).at_end, RUNS);
    assert_int_equal(RUN(1150, {{garbage, 4000, 1000}}, 1).at_end, 0);
    assert_int_equal(answer().since_reload, MT_RELOAD_NO_LEAK);
    assert_int_equal(RUN(20000, {{garbage, 4000, 1000}}, 4).at_end, 0);
    assert_int_equal(RUN(100000, {{garbage, 4000, 1000}, {leak, 400, 0}}, 4).at_end, RUNS);
}

static void a_large_cache_is_growing_until_it_is_full_and_only_twice(void **state)
{
    assert_int_equal(RUN(1900, {{cache, 10000, 1000}}, 2).at_end, RUNS);
    assert_int_equal(RUN(6000, {{cache, 10000, 1000}}, 2).at_end, 0);
    assert_int_equal(answer().since_reload, MT_RELOAD_NO_LEAK);
    reload(&simulated);
    serve(&simulated, 6000);
    reload(&simulated);
    simulated.first_growing = 0;
    serve(&simulated, 10000);
    assert_int_equal(simulated.first_growing, 0);

    simulated.site.habits[1] = (habit){leak, 200000, 0};
    reload(&simulated);
    serve(&simulated, 400);
    assert_int_equal(answer().verdict, MT_GROWTH_STEADY);
}

static void an_array_that_has_stopped_doubling_is_cleared(void **state)
{
    assert_int_equal(RUN(20000, {{doubling, 1000, 5000}}, 1).at_end, 0);
}

static void a_reload_is_no_evidence(void **state)
{
    RUN(3000, {{leak, 16000, 0}}, 2);
    reload(&simulated);
    serve(&simulated, 60);
    assert_int_equal(answer().verdict, MT_GROWTH_STEADY);
    assert_int_equal(answer().since_reload, MT_RELOAD_TOO_EARLY);
    serve(&simulated, 700);
    assert_int_equal(answer().since_reload, MT_RELOAD_STILL_LEAKING);
    assert_int_equal(simulated.retractions, 0);

    simulated.site.habits[0] = (habit){warm_up, 20000, 10};
    reload(&simulated);
    serve(&simulated, 500);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
    assert_int_equal(answer().since_reload, MT_RELOAD_PAUSED);
}

static void a_worker_that_outlives_a_reload_says_nothing_of_the_new_code(void **state)
{
    RUN(500, {{leak, 16000, 0}}, 1);
    mt_growth_reload(&simulated.state);
    serve(&simulated, 80);
    assert_int_equal(answer().since_reload, MT_RELOAD_TOO_EARLY);
}

/* The simulation's clock is its count of requests. */
static void it_is_fixed_only_by_a_change_between_the_leak_and_the_reload(void **state)
{
    RUN(3000, {{leak, 16000, 0}}, 2);
    simulated.site.habits[0].bytes = 0;
    reload(&simulated);
    serve(&simulated, 500);
    const int64_t cases[][2] = {{0, MT_RELOAD_PAUSED},
                                {10, MT_RELOAD_PAUSED},
                                {2990, MT_RELOAD_FIXED},
                                {3400, MT_RELOAD_NO_LEAK}};
    for (size_t i = 0; i < MT_COUNT_OF(cases); i++) {
        simulated.state.changed_at = cases[i][0];
        assert_int_equal(answer().since_reload, cases[i][1]);
    }
}

static void a_leak_that_has_paused_is_named_again(void **state)
{
    for (int is_reloaded = 0; is_reloaded <= 1; is_reloaded++) {
        RUN(30000, {{leak, 4000, 0}}, 1);
        simulated.site.habits[0].bytes = 0;
        serve(&simulated, 20000);
        assert_int_equal(answer().verdict, MT_GROWTH_NONE);
        if (is_reloaded) {
            reload(&simulated);
        }
        simulated.site.habits[0].bytes = 4000;
        serve(&simulated, 1500);
        assert_int_equal(answer().verdict, MT_GROWTH_STEADY);
    }
}

static void a_fix_is_seen_in_an_application_that_never_stops_warming_up(void **state)
{
    for (uint64_t run = 0; run < RUNS; run++) {
        start(&simulated, (site){{{leak, 40000, 0}, {long_tail, 400000, 4}}, 4}, run);
        serve(&simulated, 4000);
        assert_int_equal(answer().verdict, MT_GROWTH_STEADY);
        simulated.site.habits[0].bytes = 0;
        reload(&simulated);
        serve(&simulated, 2000);
        assert_int_equal(answer().since_reload, MT_RELOAD_PAUSED);
    }
}

/* No generation of workers serves enough to show the leak by itself. */
static void evidence_adds_up_over_reloads(void **state)
{
    assert_int_equal(RUN(400, {{leak, 200, 0}}, 1).ever, 0);
    for (int generation = 0; generation < 12; generation++) {
        reload(&simulated);
        serve(&simulated, 400);
    }
    assert_int_equal(answer().verdict, MT_GROWTH_STEADY);
}

/* As when a backend is deployed, and nobody says so. */
static void new_workers_are_heard_without_a_reload(void **state)
{
    RUN(50000, {{warm_up, 20000, 10}}, 2);
    memset(simulated.workers, 0, sizeof simulated.workers);
    simulated.site.habits[1] = (habit){leak, 4000, 0};
    serve(&simulated, 3000);
    assert_int_equal(answer().verdict, MT_GROWTH_STEADY);

    memset(simulated.workers, 0, sizeof simulated.workers);
    simulated.site.habits[1].bytes = 0;
    serve(&simulated, 1000);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
}

static void it_is_too_early_until_the_requests_that_it_asks_for_have_come(void **state)
{
    RUN(100, {{leak, 0, 0}}, 2);
    assert_int_equal(answer().verdict, MT_GROWTH_TOO_EARLY);
    assert_in_range(answer().requests_needed, 156, 200);
    serve(&simulated, answer().requests_needed);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
    assert_int_equal(answer().requests_needed, 0);

    RUN(100, {{leak, 20000, 0}}, 1);
    assert_true(answer().verdict == MT_GROWTH_TOO_EARLY && answer().is_suspected);
    assert_int_equal(answer().requests_needed, 0);
}

static void the_requests_that_it_asks_for_are_enough_after_a_reload_too(void **state)
{
    for (int workers = 1; workers <= 16; workers *= 2) {
        RUN(6000, {{leak, 1000, 0}}, workers);
        simulated.site.habits[0].bytes = 0;
        reload(&simulated);
        serve(&simulated, 150);
        assert_in_range(answer().requests_needed, 100, 1000);
        serve(&simulated, answer().requests_needed);
        assert_int_equal(answer().since_reload, MT_RELOAD_PAUSED);
    }
}

static void a_leak_is_not_cleared_by_workers_too_young_to_show_it(void **state)
{
    for (int lifetime = 1; lifetime <= 8; lifetime++) {
        RUN(6000, {{leak, 200000, 0}}, 4, lifetime);
        assert_int_not_equal(answer().verdict, MT_GROWTH_NONE);
        assert_int_equal(answer().requests_needed, 0);
    }
    RUN(300, {{leak, 200000, 0}}, MOST_WORKERS, 0, 64);
    assert_int_equal(answer().verdict, MT_GROWTH_TOO_EARLY);

    RUN(300, {{leak, 0, 0}}, 4, 1);
    assert_int_equal(answer().verdict, MT_GROWTH_NONE);
}

static void evidence_that_cannot_be_true_is_refused(void **state)
{
    const mt_gains lies[] = {{.requests = 5, .age = 4},
                             {.requests = 1, .age = INT64_MAX},
                             {.requests = 1, .age = 9, .gain_bytes = -1},
                             {.requests = 1, .age = 9, .streak_requests = INT64_MIN}};
    mt_growth_state growth = {0};
    for (size_t i = 0; i < MT_COUNT_OF(lies); i++) {
        mt_growth_add(&growth, &lies[i], 1);
    }
    assert_int_equal(mt_growth_answer_of(&growth).requests, 0);
}

static void a_worker_that_was_killed_while_adding_holds_nobody_up(void **state)
{
    const mt_gains gains = {.requests = 1, .age = 1};
    mt_growth_state growth = {.locked_at = 5000000};
    mt_growth_add(&growth, &gains, 5000100);
    assert_int_equal(mt_growth_answer_of(&growth).requests, 0);
    mt_growth_add(&growth, &gains, 7000000);
    assert_int_equal(mt_growth_answer_of(&growth).requests, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_is_found_in_workers_that_are_recycled),
        cmocka_unit_test(it_is_found_too_if_earlier_workers_lived_far_longer),
        cmocka_unit_test(sampling_noise_does_not_hide_it),
        cmocka_unit_test(their_warm_up_is_not),
        cmocka_unit_test(a_rare_request_that_keeps_much_is_found_in_40_calls),
        cmocka_unit_test(twenty_bytes_are_found_in_20000_requests),
        cmocka_unit_test(a_leak_that_begins_late_is_found_soon),
        cmocka_unit_test(a_verdict_stands_between_bursts),
        cmocka_unit_test(a_leak_is_not_cleared_when_what_rose_beside_it_stops),
        cmocka_unit_test(a_fix_is_seen_in_workers_that_are_recycled_and_warm_up),
        cmocka_unit_test(a_rise_is_called_a_leak_only_when_it_has_outlasted_most_caches),
        cmocka_unit_test(it_is_fixed_only_by_a_change_between_the_leak_and_the_reload),
        cmocka_unit_test(a_worker_that_outlives_a_reload_says_nothing_of_the_new_code),
        cmocka_unit_test(a_leak_that_has_paused_is_named_again),
        cmocka_unit_test(a_fix_is_seen_in_an_application_that_never_stops_warming_up),
        cmocka_unit_test(evidence_adds_up_over_reloads),
        cmocka_unit_test(the_requests_that_it_asks_for_are_enough_after_a_reload_too),
        cmocka_unit_test(what_is_bounded_from_the_start_is_never_growing),
        cmocka_unit_test(garbage_is_cleared_by_its_first_collection_and_a_leak_under_it_is_found),
        cmocka_unit_test(a_large_cache_is_growing_until_it_is_full_and_only_twice),
        cmocka_unit_test(an_array_that_has_stopped_doubling_is_cleared),
        cmocka_unit_test(a_reload_is_no_evidence),
        cmocka_unit_test(new_workers_are_heard_without_a_reload),
        cmocka_unit_test(it_is_too_early_until_the_requests_that_it_asks_for_have_come),
        cmocka_unit_test(a_leak_is_not_cleared_by_workers_too_young_to_show_it),
        cmocka_unit_test(evidence_that_cannot_be_true_is_refused),
        cmocka_unit_test(a_worker_that_was_killed_while_adding_holds_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
