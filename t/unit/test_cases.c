/* From suspicion to orders, and from evidence to culprits, without any worker. */
#include "unit.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/weighing.h"
#include "dice.h"
#include "model/schema.h"
#include "store/suspects.h"

static const mt_shape SHAPE = {3600, 2 * MT_CASES, 1, 1};
static const apr_time_t START = apr_time_from_sec(1700000000);
static const int64_t GREEDY_BYTES = 16 * MT_MIB;

static int lines_logged;
static int64_t age; /* of the evidence that `report` makes */

static void count_line(mt_say_level level, apr_status_t status, const char *text)
{
    lines_logged++;
}

static mt_collector open_collector(apr_pool_t *pool)
{
    mt_segment *segment = apr_palloc(pool, sizeof *segment);
    mt_segment_init(segment, &SHAPE, apr_pcalloc(pool, mt_segment_size(&SHAPE)), 1, START);
    lines_logged = 0;
    age = 10;
    return (mt_collector){segment, .pool = pool, .scratch = pool, .now = START, .say = count_line};
}

static mt_record record_of(const mt_collector *at, const char *route, const char *url)
{
    mt_record record = {.key = {"host", "GET", "handler", ""}, .time = at->now};
    apr_cpystrn(record.key.route, route, sizeof record.key.route);
    apr_cpystrn(record.url, url, sizeof record.url);
    return record;
}

static mt_placing serve(const mt_collector *at, const char *route, const char *url, int64_t peak)
{
    mt_record record = record_of(at, route, url);
    record.values[MT_PEAK_BYTES] = peak;
    record.spike = peak >= GREEDY_BYTES;
    mt_placing place = mt_segment_record(at->segment, &record, &(mt_claim){0});
    mt_suspects_note(at->segment, &place, &record);
    mt_table_unpin(&at->segment->table, place.id);
    return place;
}

static mt_placing suspect(const mt_collector *at, const char *route, const char *url)
{
    mt_row *row = serve(at, route, url, 0).row;
    row->growth.is_suspected = row->was_suspected = true;
    row->growth.bytes_per_request = 1000;
    return serve(at, route, url, 0);
}

static mt_orders orders_for(const mt_collector *at, const char *url)
{
    mt_orders orders = {.greedy_bytes = GREEDY_BYTES};
    mt_record record = record_of(at, "", url);
    mt_suspects_find_orders(at->segment, MT_IN_HTTPD, "host", &record, at->now, &orders);
    return orders;
}

static void report(const mt_collector *at, mt_placing place, mt_evidence_kind kind,
                   const char *location, int64_t bytes)
{
    static uint64_t reports;
    const mt_evidence evidence = {.route = mt_row_number(place.id),
                                  .suspect = place.id.row,
                                  .report = ++reports,
                                  .kind = kind,
                                  .bytes = bytes,
                                  .total_bytes = bytes,
                                  .samples = 8,
                                  .age = age};
    assert_true(mt_is_wanted(at, &evidence));
    mt_weigh(at, &evidence, &(mt_culprit){.location = location});
}

static const char *blamed(const mt_collector *at, mt_placing place, mt_evidence_kind kind)
{
    mt_list *culprits = NULL;
    const char *all = "";
    int found = mt_case_find(at->segment->cases, mt_row_number(place.id), kind);
    if (found >= 0) {
        mt_case_read(at->segment->cases, found, MT_MIB, &culprits, at->pool);
    }
    MT_EACH (const mt_culprit, culprit, culprits) {
        all = apr_pstrcat(at->pool, all, *all ? " " : "", culprit->location, NULL);
    }
    return all;
}

static void only_a_suspects_own_paths_are_followed_and_for_ever_older_evidence(void **state)
{
    mt_collector at = open_collector(*state);
    serve(&at, "/other", "/other", 0);
    assert_false(mt_has_suspects(at.segment));
    mt_placing leak = suspect(&at, "/orders/{id}", "/orders/17?page=");
    assert_int_equal(orders_for(&at, "/orders/9000").leak_interval, 500);
    assert_int_equal(orders_for(&at, "/orders/new").leak_interval, 0);
    for (int i = 0; i < 3; i++) {
        report(&at, leak, MT_KEPT, "a.c:1", 8000);
    }
    assert_int_equal(orders_for(&at, "/orders/9000").leak_age, 20);
    at.now += apr_time_from_sec(601);
    assert_int_equal(orders_for(&at, "/orders/9000").leak_age, 5);

    leak.row->growth.is_suspected = false;
    assert_int_equal(orders_for(&at, "/orders/9000").leak_interval, 0);
    assert_false(mt_has_suspects(at.segment));
}

static void a_line_stands_until_new_evidence_names_another(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a");
    for (int i = 0; i < 30; i++) {
        report(&at, leak, MT_KEPT, i ? "a.c:1" : "noise.c:1", 8000);
    }
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:1");
    mt_segment_reset(at.segment, at.now += 10);
    at.now += 10;
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:1");
    report(&at, leak, MT_KEPT, "a.c:7", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:7");
}

static void a_fixed_leaks_line_is_forgotten(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing place = suspect(&at, "/a", "/a");
    report(&at, place, MT_KEPT, "a.c:1", 8000);
    place.row->growth.is_suspected = false;
    mt_close_fixed_cases(&at);
    assert_non_null(strstr(blamed(&at, place, MT_KEPT), "a.c:1"));
    place.row->growth.since_reload = MT_RELOAD_FIXED;
    mt_close_fixed_cases(&at);
    assert_int_equal(mt_case_find(at.segment->cases, mt_row_number(place.id), MT_KEPT), -1);
}

static void older_evidence_clears_a_cache_and_younger_does_not_bring_it_back(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a");
    report(&at, leak, MT_KEPT, "cache.c:1", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "cache.c:1");
    age = 100;
    report(&at, leak, MT_KEPT, "leak.c:1", 8000);
    age = 10;
    report(&at, leak, MT_KEPT, "cache.c:1", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "leak.c:1");
}

static void a_peak_is_followed_early_until_it_is_explained_and_then_only_if_higher(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing spike = serve(&at, "/pdf", "/pdf", 64 * MT_MIB);
    report(&at, spike, MT_AT_PEAK, "late.c:1", 30 * MT_MIB);
    assert_int_equal(orders_for(&at, "/pdf").spike_from_bytes, 4 * MT_MIB);
    report(&at, spike, MT_AT_PEAK, "early.c:1", 60 * MT_MIB);
    assert_int_equal(orders_for(&at, "/pdf").spike_from_bytes, 80 * MT_MIB);
    report(&at, spike, MT_AT_PEAK, "smaller.c:1", 20 * MT_MIB);
    assert_string_equal(blamed(&at, spike, MT_AT_PEAK), "early.c:1");
    mt_log_new_culprits(&at);
    mt_log_new_culprits(&at);
    assert_int_equal(lines_logged, 1);
}

static void a_full_table_keeps_the_leaks_and_the_highest_peaks(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/leak", "/leak"), peaks[MT_CASES + 1];
    report(&at, leak, MT_KEPT, "leak.c:1", 100);
    for (int i = 0; i <= MT_CASES; i++) {
        peaks[i] = serve(&at, apr_psprintf(*state, "/r%d", i), "/r", GREEDY_BYTES);
        report(&at, peaks[i], MT_AT_PEAK, "peak.c:1", GREEDY_BYTES + i);
    }
    assert_string_equal(blamed(&at, leak, MT_KEPT), "leak.c:1");
    assert_string_equal(blamed(&at, peaks[1], MT_AT_PEAK), "");
    assert_string_equal(blamed(&at, peaks[2], MT_AT_PEAK), "peak.c:1");
    assert_string_equal(blamed(&at, peaks[MT_CASES], MT_AT_PEAK), "peak.c:1");
}

static void a_long_stack_keeps_its_culprit(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing spike = serve(&at, "/a", "/a", GREEDY_BYTES);
    mt_culprit culprit = {0};
    for (int i = 0; i < MT_STACK_DEPTH; i++) {
        mt_call *call = mt_list_add(*state, &culprit.stack, &mt_call_schema);
        call->location = apr_psprintf(*state, "%0300d", i);
        culprit.location = i == 70 ? call->location : culprit.location;
    }
    mt_weigh(&at,
             &(mt_evidence){mt_row_number(spike.id), .report = 1, .kind = MT_AT_PEAK, .bytes = 1,
                            .total_bytes = 1},
             &culprit);
    mt_list *read = NULL;
    mt_case_read(at.segment->cases, 0, 0, &read, *state);
    int found = 0;
    MT_EACH (const mt_call, call, ((mt_culprit *)mt_list_item(read, 0))->stack) {
        found += !strcmp(call->location, culprit.location);
    }
    assert_int_equal(found, 1);
}

static void scribble(void *start, size_t size, dice *with)
{
    const int64_t wild[] = {0, 1, -1, INT64_MIN, INT64_MAX, 0x0a0a0a0a0a0a0a0a};
    for (size_t i = 0; i < size / sizeof *wild; i++) {
        ((int64_t *)start)[i] = roll(with, 3) ? ((int64_t *)start)[i] : PICK(with, wild);
    }
}

/* For the sanitizers. */
static void scribbles_lead_nobody_astray(void **state)
{
    mt_collector at = open_collector(*state);
    for (uint64_t round = 0; round < 200; round++) {
        dice with = dice_for(round);
        mt_evidence_kind kind = (mt_evidence_kind)(round % 2);
        mt_placing place = suspect(&at, "/a", "/a");
        serve(&at, "/a", "/a", GREEDY_BYTES);
        report(&at, place, kind, "a.c:1", 8000);
        scribble(at.segment->cases->cases, 2 * sizeof(mt_case), &with);
        scribble(&place.row->suspicion, sizeof place.row->suspicion, &with);
        scribble(at.segment->stems, MT_STEMS * sizeof *at.segment->stems, &with);
        assert_true(orders_for(&at, "/a").spike_from_bytes >= 0);
        assert_null(strchr(blamed(&at, place, kind), '\n'));
        mt_log_new_culprits(&at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(only_a_suspects_own_paths_are_followed_and_for_ever_older_evidence),
        MT_POOL_TEST(a_line_stands_until_new_evidence_names_another),
        MT_POOL_TEST(a_fixed_leaks_line_is_forgotten),
        MT_POOL_TEST(older_evidence_clears_a_cache_and_younger_does_not_bring_it_back),
        MT_POOL_TEST(a_peak_is_followed_early_until_it_is_explained_and_then_only_if_higher),
        MT_POOL_TEST(a_full_table_keeps_the_leaks_and_the_highest_peaks),
        MT_POOL_TEST(a_long_stack_keeps_its_culprit),
        MT_POOL_TEST(scribbles_lead_nobody_astray)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
