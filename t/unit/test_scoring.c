/* From suspicion to orders, and from samples to culprits, without any worker. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "collector/code_files.h"
#include "collector/scoring.h"
#include "dice.h"
#include "model/schema.h"
#include "store/culprits.h"
#include "store/suspects.h"

static const mt_shape SHAPE = {3600, 2 * MT_SCORE_TABLES, 1, 1};
static const apr_time_t START = apr_time_from_sec(1700000000);
static const int64_t GREEDY_BYTES = 16 * MT_MIB;

static int lines_logged;
static int64_t age; /* of the samples */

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
    mt_placing place = mt_segment_record(at->segment, &record, &(mt_row_priority){0});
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

static void add_line(mt_stack *stack, const char *file, uint32_t line)
{
    assert_true(mt_stack_add_frame(stack, true, mt_stack_add_text(stack, file, strcspn(file, ":")),
                                   0, line));
}

/* A batch of its own, from "file:line". */
static mt_sample sample_of(mt_placing place, mt_sample_kind kind, const char *location,
                           int64_t bytes)
{
    static uint64_t batches;
    mt_sample sample = {mt_row_number(place.id), kind, bytes,
                        .batch = {++batches, place.id.row, bytes, 8, age}};
    mt_stack_empty(&sample.stack);
    add_line(&sample.stack, location, (uint32_t)apr_atoi64(strchr(location, ':') + 1));
    return sample;
}

static void send_sample(const mt_collector *at, mt_placing place, mt_sample_kind kind,
                        const char *location, int64_t bytes)
{
    mt_sample sample = sample_of(place, kind, location, bytes);
    mt_score(at, &sample);
}

static const char *blamed(const mt_collector *at, mt_placing place, mt_sample_kind kind)
{
    const char *all = "";
    int found = mt_score_table_find(at->segment->scores, mt_row_number(place.id), kind);
    const mt_list *culprits = mt_culprits_of_score_table(at->segment, found, at->pool);
    MT_EACH (const mt_culprit, culprit, culprits) {
        all = apr_pstrcat(at->pool, all, *all ? " " : "", culprit->location, NULL);
    }
    return all;
}

static void only_a_suspects_own_paths_are_followed_and_for_ever_older_samples(void **state)
{
    mt_collector at = open_collector(*state);
    serve(&at, "/other", "/other", 0);
    assert_false(mt_has_suspects(at.segment));
    mt_placing leak = suspect(&at, "/orders/{id}", "/orders/17?page=");
    assert_int_equal(orders_for(&at, "/orders/9000").leak_interval, 500);
    assert_int_equal(orders_for(&at, "/orders/new").leak_interval, 0);
    for (int i = 0; i < 3; i++) {
        send_sample(&at, leak, MT_KEPT, "a.c:1", 8000);
    }
    assert_int_equal(orders_for(&at, "/orders/9000").leak_age, 20);
    at.now += apr_time_from_sec(601);
    assert_int_equal(orders_for(&at, "/orders/9000").leak_age, 5);

    leak.row->growth.is_suspected = false;
    assert_int_equal(orders_for(&at, "/orders/9000").leak_interval, 0);
    assert_false(mt_has_suspects(at.segment));
}

static void a_line_stands_until_new_samples_name_another(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a");
    for (int i = 0; i < 30; i++) {
        send_sample(&at, leak, MT_KEPT, i ? "a.c:1" : "noise.c:1", 8000);
    }
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:1");
    mt_segment_reset(at.segment, at.now += 10);
    at.now += 10;
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:1");
    send_sample(&at, leak, MT_KEPT, "a.c:7", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "a.c:7");
}

static void a_fixed_leaks_line_is_forgotten(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing place = suspect(&at, "/a", "/a");
    send_sample(&at, place, MT_KEPT, "a.c:1", 8000);
    place.row->growth.is_suspected = false;
    place.row->growth.since_reload = MT_RELOAD_PAUSED;
    mt_look_for_fixes(&at);
    assert_non_null(strstr(blamed(&at, place, MT_KEPT), "a.c:1"));
    place.row->growth.changed_at = place.row->growth.reloaded_at = at.now;
    mt_look_for_fixes(&at);
    assert_int_equal(mt_score_table_find(at.segment->scores, mt_row_number(place.id), MT_KEPT), -1);
}

static void older_samples_clear_a_cache_and_younger_do_not_bring_it_back(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a");
    send_sample(&at, leak, MT_KEPT, "cache.c:1", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "cache.c:1");
    age = 100;
    send_sample(&at, leak, MT_KEPT, "leak.c:1", 8000);
    age = 10;
    send_sample(&at, leak, MT_KEPT, "cache.c:1", 8000);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "leak.c:1");
}

static void a_peak_is_followed_early_until_it_is_explained_and_then_only_if_higher(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing spike = serve(&at, "/pdf", "/pdf", 64 * MT_MIB);
    send_sample(&at, spike, MT_AT_PEAK, "late.c:1", 30 * MT_MIB);
    assert_int_equal(orders_for(&at, "/pdf").spike_from_bytes, 4 * MT_MIB);
    send_sample(&at, spike, MT_AT_PEAK, "early.c:1", 60 * MT_MIB);
    assert_int_equal(orders_for(&at, "/pdf").spike_from_bytes, 80 * MT_MIB);
    send_sample(&at, spike, MT_AT_PEAK, "smaller.c:1", 20 * MT_MIB);
    assert_string_equal(blamed(&at, spike, MT_AT_PEAK), "early.c:1");
    mt_log_new_culprits(&at);
    mt_log_new_culprits(&at);
    assert_int_equal(lines_logged, 1);
}

static void a_full_table_keeps_the_leaks_and_the_highest_peaks(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/leak", "/leak"), peaks[MT_SCORE_TABLES + 1];
    send_sample(&at, leak, MT_KEPT, "leak.c:1", 100);
    for (int i = 0; i <= MT_SCORE_TABLES; i++) {
        peaks[i] = serve(&at, apr_psprintf(*state, "/r%d", i), "/r", GREEDY_BYTES);
        send_sample(&at, peaks[i], MT_AT_PEAK, "peak.c:1", GREEDY_BYTES + i);
    }
    assert_string_equal(blamed(&at, leak, MT_KEPT), "leak.c:1");
    assert_string_equal(blamed(&at, peaks[1], MT_AT_PEAK), "");
    assert_string_equal(blamed(&at, peaks[2], MT_AT_PEAK), "peak.c:1");
    assert_string_equal(blamed(&at, peaks[MT_SCORE_TABLES], MT_AT_PEAK), "peak.c:1");
}

static void the_stacks_of_one_line_add_up_and_own_code_is_judged_when_asked(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a");
    for (uint32_t caller = 1; caller <= 40; caller++) {
        mt_sample sample = sample_of(leak, MT_KEPT, "/srv/db/query.php:5", 8000);
        add_line(&sample.stack, "/srv/page.php", 9);
        add_line(&sample.stack, "/srv/index.php", caller);
        mt_score(&at, &sample);
    }
    assert_string_equal(blamed(&at, leak, MT_KEPT), "/srv/db/query.php:5");
    const mt_culprit *culprit = mt_list_item(mt_culprits_of_score_table(at.segment, 0, *state), 0);
    assert_int_equal(culprit->percent, 100);
    assert_int_equal(mt_length(culprit->stack), 3);

    apr_array_header_t *paths = apr_array_make(*state, 1, sizeof(char *));
    APR_ARRAY_PUSH(paths, const char *) = "!/srv/db";
    ((mt_segment *)at.segment)->own_paths = paths;
    assert_string_equal(blamed(&at, leak, MT_KEPT), "/srv/page.php:9");
}

static void no_number_of_other_stacks_crowds_a_culprit_out(void **state)
{
    mt_collector at = open_collector(*state);
    mt_placing leak = suspect(&at, "/a", "/a"), spike = serve(&at, "/b", "/b", GREEDY_BYTES);
    send_sample(&at, leak, MT_KEPT, "leak.php:1", 8000);
    for (int i = 1; i <= 2 * MT_STORED_TEXTS; i++) {
        const char *location = apr_psprintf(*state, "%d.php:1", i);
        mt_sample profiled = sample_of(spike, MT_HEAP, location, 1);
        profiled.epoch = mt_profile_table_epoch(at.segment->profile);
        mt_segment_profile(at.segment, &profiled, 1, at.now);
        send_sample(&at, spike, MT_AT_PEAK, location, GREEDY_BYTES);
        assert_string_equal(blamed(&at, spike, MT_AT_PEAK), location);
        at.now += apr_time_from_msec(20);
    }
    mt_profile_table_reset(at.segment->profile);
    assert_string_equal(blamed(&at, leak, MT_KEPT), "leak.php:1");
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
        mt_sample_kind kind = (mt_sample_kind)(round % 2);
        mt_placing place = suspect(&at, "/a", "/a");
        serve(&at, "/a", "/a", GREEDY_BYTES);
        send_sample(&at, place, kind, "a.c:1", 8000);
        scribble(at.segment->scores->tables, 2 * sizeof(mt_score_table), &with);
        scribble(&place.row->suspicion, sizeof place.row->suspicion, &with);
        scribble(at.segment->stems, MT_STEMS * sizeof *at.segment->stems, &with);
        assert_true(orders_for(&at, "/a").spike_from_bytes >= 0);
        assert_null(strchr(blamed(&at, place, kind), '\n'));
        mt_log_new_culprits(&at);
    }
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void only_other_text_is_a_change_even_in_a_new_release_folder(void **state)
{
    apr_pool_t *pool = *state;
    char root[] = "/tmp/memtrack-café-XXXXXX";
    assert_non_null(mkdtemp(root));
    const char *current = apr_pstrcat(pool, root, "/current", NULL);
    const char *path = apr_pstrcat(pool, current, "/app.rb", NULL);
    mt_code_file file = {0};
    mt_code_file_watch(&file, apr_pstrcat(pool, root, "/releases/1/app.rb", NULL));
    assert_int_equal(mt_code_file_check(&file, START, pool), 0);

    assert_int_equal(apr_dir_make(current, APR_FPROT_OS_DEFAULT, pool), APR_SUCCESS);
    write_text(path, "leak");
    apr_time_t first = mt_code_file_check(&file, START, pool);
    assert_true(first > 0);
    apr_sleep(20000); /* files are stamped by a coarse clock */
    write_text(path, "leak");
    assert_int_equal(mt_code_file_check(&file, START, pool), first);
    apr_sleep(20000);
    write_text(path, "fine");
    assert_true(mt_code_file_check(&file, START, pool) > first);
    assert_true(unlink(path) == 0 && rmdir(current) == 0 && rmdir(root) == 0);
    assert_int_equal(mt_code_file_check(&file, START, pool), START);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(only_a_suspects_own_paths_are_followed_and_for_ever_older_samples),
        MT_POOL_TEST(a_line_stands_until_new_samples_name_another),
        MT_POOL_TEST(a_fixed_leaks_line_is_forgotten),
        MT_POOL_TEST(older_samples_clear_a_cache_and_younger_do_not_bring_it_back),
        MT_POOL_TEST(a_peak_is_followed_early_until_it_is_explained_and_then_only_if_higher),
        MT_POOL_TEST(a_full_table_keeps_the_leaks_and_the_highest_peaks),
        MT_POOL_TEST(the_stacks_of_one_line_add_up_and_own_code_is_judged_when_asked),
        MT_POOL_TEST(no_number_of_other_stacks_crowds_a_culprit_out),
        MT_POOL_TEST(only_other_text_is_a_change_even_in_a_new_release_folder),
        MT_POOL_TEST(scribbles_lead_nobody_astray)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
