#include "unit.h"

#include <pthread.h>
#include <string.h>

#include <apr_strings.h>

#include "dice.h"
#include "store/read.h"

/* Each thread's clock crosses four slices, yet never lags so far that it passes for dead. */
enum { WINDOW_SECONDS = 10, THREADS = 4, REQUESTS_PER_THREAD = 10000, REQUEST_MICROS = 800 };

static const apr_time_t NOW = apr_time_from_sec(1700000000);
static const mt_row_priority ORDINARY = {.may_fold = true};

/* Readers race by design: they copy text, and then check by a version whether it was changing. */
#ifdef __SANITIZE_THREAD__
static const bool READS_MEANWHILE = false;
#else
static const bool READS_MEANWHILE = true;
#endif

static mt_segment *new_segment(apr_pool_t *pool, int64_t max_routes)
{
    mt_shape shape = {WINDOW_SECONDS, max_routes, 1, 1};
    mt_segment *segment = apr_palloc(pool, sizeof *segment);
    mt_segment_init(segment, &shape, apr_pcalloc(pool, mt_segment_size(&shape)), dice_for(0).state,
                    NOW);
    return segment;
}

/* A route's number is also its pool_calls, so a request in the wrong row shows in the sums. */
static mt_row_id record(const mt_segment *segment, const char *stem, int64_t number,
                        mt_row_priority priority, apr_time_t time)
{
    mt_record record = {.key = {"host", "GET", "handler", ""}, .time = time};
    apr_snprintf(record.key.route, MT_ROUTE_SIZE, "%s%d", stem, (int)number);
    record.values[MT_POOL_CALLS] = number;
    record.values[MT_PEAK_BYTES] = mt_max(priority.need_bytes, 1000);
    record.greedy = priority.need_bytes > 0;
    mt_row_id id = mt_segment_record(segment, &record, &priority).id;
    mt_table_unpin(&segment->table, id);
    return id;
}

static mt_snapshot snapshot_of(const mt_segment *segment, apr_pool_t *pool)
{
    mt_snapshot snapshot;
    mt_segment_read(segment, MT_SINCE_START, &(mt_probes){0}, NOW, &snapshot, pool);
    return snapshot;
}

static int64_t requests_of(const mt_segment *segment, const char *name, apr_pool_t *pool)
{
    mt_snapshot snapshot = snapshot_of(segment, pool);
    MT_EACH (const mt_route, route, snapshot.routes) {
        if (!strcmp(route->route, name)) {
            return route->requests;
        }
    }
    return 0;
}

static void a_flood_goes_to_other_and_a_greedy_route_gets_in(void **state)
{
    mt_segment *segment = new_segment(*state, 8);
    for (int i = 0; i < 100; i++) {
        record(segment, "flood", i, ORDINARY, NOW);
    }
    assert_int_equal(requests_of(segment, MT_ROUTE_OTHER, *state), 92);
    record(segment, "greedy", 0, (mt_row_priority){.need_bytes = 20 * MT_MIB}, NOW);
    record(segment, "keeper", 0, (mt_row_priority){.kept_bytes = MT_MIB}, NOW);
    for (int i = 100; i < 200; i++) {
        record(segment, "flood", i, (mt_row_priority){.need_bytes = 17 * MT_MIB}, NOW);
    }
    assert_int_equal(requests_of(segment, "greedy0", *state), 1);
    assert_int_equal(requests_of(segment, "keeper0", *state), 1);
    assert_int_equal(snapshot_of(segment, *state).server.requests, 202);
}

static void endless_names_fold(void **state)
{
    mt_segment *segment = new_segment(*state, 1024);
    for (int i = 0; i < MT_NAMES_PER_FOLDER + 10; i++) {
        record(segment, "/blog/post", i, ORDINARY, NOW);
    }
    assert_int_equal(requests_of(segment, "/blog/post63", *state), 1);
    assert_int_equal(requests_of(segment, "/blog/{name}", *state), 10);
}

static void heavy_names_fold_but_for_one_that_stands_out(void **state)
{
    mt_segment *segment = new_segment(*state, 1024);
    for (int i = 0; i < 500; i++) {
        record(segment, "/blog/post", i, (mt_row_priority){20 * MT_MIB, 0, true}, NOW);
    }
    record(segment, "/blog/huge", 0, (mt_row_priority){90 * MT_MIB, 0, true}, NOW);
    assert_in_range(requests_of(segment, "/blog/{name}", *state), 420, 500 - MT_NAMES_PER_FOLDER);
    assert_int_equal(requests_of(segment, "/blog/huge0", *state), 1);
}

static void one_greedy_name_in_a_full_folder_has_its_own_row(void **state)
{
    mt_segment *segment = new_segment(*state, 1024);
    for (int i = 0; i < 500; i++) {
        record(segment, "/blog/post", i, (mt_row_priority){i == 400 ? 20 * MT_MIB : 0, 0, true},
               NOW);
    }
    assert_int_equal(requests_of(segment, "/blog/post400", *state), 1);
}

static void an_idle_row_is_reused_under_a_new_epoch(void **state)
{
    mt_segment *segment = new_segment(*state, 1);
    mt_row_id old = record(segment, "old", 0, ORDINARY, NOW);
    mt_row_id new =
        record(segment, "new", 0, ORDINARY, NOW + 2 * apr_time_from_sec(WINDOW_SECONDS));
    assert_int_equal(new.row, old.row);
    assert_int_not_equal(new.epoch, old.epoch);
    assert_int_equal(requests_of(segment, MT_ROUTE_OTHER, *state), 1);
}

static void a_row_pinned_by_a_dead_child_still_counts_and_blocks_nobody(void **state)
{
    mt_segment *segment = new_segment(*state, 1);
    mt_route_key key = {"host", "GET", "handler", "pinned0"};
    mt_table_pin(&segment->table, &key, &ORDINARY, mt_segment_period(segment, NOW));
    record(segment, "greedy", 0, (mt_row_priority){.need_bytes = 20 * MT_MIB}, NOW);
    record(segment, "pinned", 0, ORDINARY, NOW);
    assert_int_equal(requests_of(segment, "pinned0", *state), 1);
    assert_int_equal(requests_of(segment, MT_ROUTE_OTHER, *state), 1);
}

static void a_table_of_no_rows_keeps_totals(void **state)
{
    mt_segment *segment = new_segment(*state, 0);
    record(segment, "/greedy", 0, (mt_row_priority){20 * MT_MIB, MT_MIB, true}, NOW);
    assert_int_equal(requests_of(segment, MT_ROUTE_OTHER, *state), 1);
}

typedef struct {
    const mt_segment *segment;
    mt_word started, finished, calls;
} traffic;

/* Ever greedier requests for many more routes than rows, so that rows change hands all along. */
static void *send_requests(void *context)
{
    traffic *all = context;
    dice with = dice_for((uint64_t)MT_ADD(all->started, 1));
    for (int64_t i = 0; i < REQUESTS_PER_THREAD; i++) {
        int64_t number = roll(&with, 64);
        mt_row_priority priority = {.need_bytes = roll(&with, 4) ? 0 : MT_MIB + i * 100};
        record(all->segment, "", number, priority, NOW + i * REQUEST_MICROS);
        MT_ADD(all->calls, number);
    }
    atomic_fetch_add(&all->finished, 1);
    return NULL;
}

static void threads_count_each_request_once_and_in_its_own_row(void **state)
{
    traffic all = {.segment = new_segment(*state, 8)};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, send_requests, &all), 0);
    }
    apr_pool_t *pool;
    apr_pool_create(&pool, *state);
    for (; READS_MEANWHILE && all.finished < THREADS; apr_pool_clear(pool)) {
        snapshot_of(all.segment, pool);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    mt_snapshot snapshot = snapshot_of(all.segment, pool);
    int64_t calls = 0;
    MT_EACH (const mt_route, route, snapshot.routes) {
        calls += route->sum[MT_POOL_CALLS];
        if (strcmp(route->route, MT_ROUTE_OTHER) != 0) {
            assert_int_equal(route->sum[MT_POOL_CALLS], route->requests * apr_atoi64(route->route));
        }
    }
    assert_true(snapshot.server.displaced_routes > 100);
    assert_int_equal(snapshot.server.requests, THREADS * REQUESTS_PER_THREAD);
    assert_int_equal(calls, all.calls);
    mt_segment_read(all.segment, MT_OVER_WINDOW, &(mt_probes){0},
                    NOW + REQUESTS_PER_THREAD * REQUEST_MICROS, &snapshot, pool);
    assert_int_equal(snapshot.server.requests, THREADS * REQUESTS_PER_THREAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(a_flood_goes_to_other_and_a_greedy_route_gets_in),
        MT_POOL_TEST(endless_names_fold),
        MT_POOL_TEST(heavy_names_fold_but_for_one_that_stands_out),
        MT_POOL_TEST(one_greedy_name_in_a_full_folder_has_its_own_row),
        MT_POOL_TEST(an_idle_row_is_reused_under_a_new_epoch),
        MT_POOL_TEST(a_row_pinned_by_a_dead_child_still_counts_and_blocks_nobody),
        MT_POOL_TEST(a_table_of_no_rows_keeps_totals),
        MT_POOL_TEST(threads_count_each_request_once_and_in_its_own_row)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
