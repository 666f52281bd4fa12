#include "unit.h"

#include "dice.h"
#include "model/route.h"
#include "store/tally.h"

enum { WINDOW_SECONDS = 100, SLICE_SECONDS = 20, START_SECONDS = 1700000000, STEPS = 3000 };

static mt_period period(int64_t seconds, int64_t resets)
{
    return mt_period_at(apr_time_from_sec(START_SECONDS + seconds), WINDOW_SECONDS, resets);
}

static void add(mt_tally *tally, mt_period now, int64_t peak_bytes, int64_t delta_bytes)
{
    mt_record record = {0};
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        record.values[measure] = MT_ABSENT;
    }
    record.values[MT_PEAK_BYTES] = peak_bytes;
    record.values[MT_RSS_DELTA_BYTES] = delta_bytes;
    mt_tally_add(tally, now, &record);
}

static mt_route read_tally(apr_pool_t *pool, const mt_tally *tally, mt_period now,
                           mt_extent_of_time extent)
{
    mt_route route;
    mt_route_init(&route, pool, "", "", "", "");
    mt_tally_read(tally, now, extent, &route, pool);
    return route;
}

static void a_request_stays_for_the_window_and_at_most_a_fifth_more(void **state)
{
    for (int64_t time = 0; time < SLICE_SECONDS; time++) {
        mt_tally tally = {0};
        add(&tally, period(time, 0), 1, 0);
        int64_t end = time + WINDOW_SECONDS;
        assert_int_equal(mt_tally_count(&tally, period(end, 0), MT_TALLY_REQUESTS), 1);
        end += SLICE_SECONDS;
        assert_int_equal(mt_tally_count(&tally, period(end, 0), MT_TALLY_REQUESTS), 0);
    }
}

static void what_was_not_measured_is_absent_and_zero_is_not(void **state)
{
    mt_tally tally = {0};
    add(&tally, period(0, 0), 0, -5);
    mt_route route = read_tally(*state, &tally, period(0, 0), MT_OVER_WINDOW);
    assert_int_equal(route.sum[MT_PEAK_BYTES], 0);
    assert_int_equal(route.max[MT_RSS_DELTA_BYTES], -5);
    assert_int_equal(route.sum[MT_HEAP_BYTES], MT_ABSENT);
    assert_int_equal(route.max[MT_HEAP_BYTES], MT_ABSENT);
}

static void sums_since_the_start_survive_a_move_after_a_reset(void **state)
{
    mt_tally from = {0}, to = {0};
    add(&from, period(0, 0), 7, 0);
    mt_tally_reset(&from);
    mt_tally_move(&to, &from, period(0, 1));
    assert_int_equal(read_tally(*state, &to, period(0, 1), MT_SINCE_START).sum[MT_PEAK_BYTES], 7);
}

/* The model is a list of every request, filtered anew for each question. */

typedef struct {
    int64_t seconds, resets, peak_bytes, delta_bytes;
    int tally;
} logged;

typedef struct {
    mt_tally tallies[2];
    logged log[STEPS];
    int length;
    int64_t seconds, resets;
} world;

static bool counts(const world *now, const logged *request, mt_extent_of_time extent)
{
    int64_t slices_ago = now->seconds / SLICE_SECONDS - request->seconds / SLICE_SECONDS;
    return extent == MT_SINCE_START ||
           (request->resets == now->resets && (extent == MT_SINCE_RESET || slices_ago < MT_SLICES));
}

static void compare(apr_pool_t *pool, const world *now, int tally, mt_extent_of_time extent)
{
    int64_t requests = 0, peaks = MT_ABSENT, deltas = MT_ABSENT, highest = MT_ABSENT;
    for (const logged *request = now->log; request < now->log + now->length; request++) {
        if (request->tally == tally && counts(now, request, extent)) {
            requests++;
            peaks = mt_add(peaks, request->peak_bytes);
            deltas = mt_add(deltas, request->delta_bytes);
            highest = mt_max(highest, request->delta_bytes);
        }
    }
    mt_route route =
        read_tally(pool, &now->tallies[tally], period(now->seconds, now->resets), extent);
    assert_int_equal(route.requests, requests);
    assert_int_equal(route.sum[MT_PEAK_BYTES], peaks);
    assert_int_equal(route.sum[MT_RSS_DELTA_BYTES], deltas);
    if (extent != MT_SINCE_START) {
        assert_int_equal(route.max[MT_RSS_DELTA_BYTES], highest);
    }
}

static void take_step(world *now, dice *with)
{
    /* The last is when a maximum's 16-bit tag comes round again. */
    static const int64_t pauses[] = {WINDOW_SECONDS, 6 * SLICE_SECONDS, 65536 * SLICE_SECONDS,
                                     3 * 65536 * SLICE_SECONDS};
    int64_t choice = roll(with, 200);
    if (choice == 0) {
        now->resets++;
        mt_tally_reset(&now->tallies[0]);
        mt_tally_reset(&now->tallies[1]);
    }
    else if (choice < 5) {
        mt_tally_move(&now->tallies[0], &now->tallies[1], period(now->seconds, now->resets));
        for (int i = 0; i < now->length; i++) {
            now->log[i].tally = 0;
        }
    }
    else if (choice < 60) {
        now->seconds += choice < 9 ? PICK(with, pauses) : roll(with, SLICE_SECONDS);
    }
    else {
        logged request = {now->seconds, now->resets, roll(with, (int64_t)1 << roll(with, 34)),
                          roll(with, 1000000) - 900000, (int)roll(with, 2)};
        add(&now->tallies[request.tally], period(now->seconds, now->resets), request.peak_bytes,
            request.delta_bytes);
        now->log[now->length++] = request;
    }
}

static void windows_match_the_model(void **state)
{
    apr_pool_t *pool;
    apr_pool_create(&pool, *state);
    for (uint64_t run = 0; run < 5; run++) {
        world *now = apr_pcalloc(*state, sizeof *now);
        dice with = dice_for(run);
        for (int step = 0; step < STEPS; step++, apr_pool_clear(pool)) {
            take_step(now, &with);
            for (mt_extent_of_time extent = MT_OVER_WINDOW; extent <= MT_SINCE_START; extent++) {
                compare(pool, now, (int)roll(&with, 2), extent);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(a_request_stays_for_the_window_and_at_most_a_fifth_more),
        MT_POOL_TEST(what_was_not_measured_is_absent_and_zero_is_not),
        MT_POOL_TEST(sums_since_the_start_survive_a_move_after_a_reset),
        MT_POOL_TEST(windows_match_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
