/* The lines of both logs, and the way back from a gcstat line to its record. */
#include <string.h>
#include <time.h>

#include <apr_strings.h>

#include "format/gcstat_read.h"
#include "format/log_line.h"
#include "format/record_message.h"
#include "format/url_log.h"
#include "unit.h"

enum { ROUNDS = 20000 };

static uint64_t next_random(uint64_t *state)
{
    return *state = mt_hash(*state, "", 0);
}

/* Dense in whatever means something to CSV, a spreadsheet or grep. */
static void fill_text(char *text, size_t size, uint64_t *state)
{
    static const char letters[] = "=+-@'\" ;,*#/a1";
    size_t length = next_random(state) % 2 ? size - 1 : next_random(state) % 4;
    for (size_t i = 0; i < length; i++) {
        text[i] = letters[next_random(state) % (sizeof letters - 1)];
    }
}

static void fill_record(mt_record *record, uint64_t *state)
{
    memset(record, 0, sizeof *record);
    fill_text(record->key.vhost, MT_VHOST_SIZE, state);
    fill_text(record->key.method, MT_METHOD_SIZE, state);
    fill_text(record->key.handler, MT_HANDLER_SIZE, state);
    fill_text(record->key.route, MT_ROUTE_SIZE, state);
    fill_text(record->url, MT_URL_SIZE, state);
    record->time = (apr_time_t)(next_random(state) % 250000000000000) * 1000;
    record->greedy = next_random(state) % 2;
    record->kept_bytes = MT_ABSENT;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        int shift = (int)(next_random(state) % 64);
        record->values[measure] = (int64_t)next_random(state) >> shift;
    }
}

static void test_any_sample_reads_back_exactly_and_holds_no_formula(void **pool)
{
    mt_gcstat_reader *reader = mt_gcstat_reader_make(*pool);
    char line[MT_GCSTAT_LINE_SIZE];
    mt_record written, read;
    const char *problem = NULL;
    line[mt_gcstat_header(line)] = '\0';
    assert_int_equal(mt_gcstat_read(reader, line, &read, &problem), MT_GCSTAT_HEADER);
    for (uint64_t round = 0, state = 1; round < ROUNDS; round++) {
        fill_record(&written, &state);
        line[mt_gcstat_line(line, &written)] = '\0';
        for (const char *at = strchr(line, ';'); at; at = strchr(at + 1, ';')) {
            assert_null(strchr("=+-@ ", at[1]));
        }
        const char *vhost = line + strlen("2026-03-01T17:04:05.123Z,0,");
        assert_null(strchr("=+-@ ", vhost[*vhost == '"']));

        assert_int_equal(mt_gcstat_read(reader, line, &read, &problem), MT_GCSTAT_SAMPLE);
        assert_memory_equal(&read.key, &written.key, sizeof read.key);
        assert_memory_equal(read.values, written.values, sizeof read.values);
        assert_true(read.time == written.time && read.kept_bytes == MT_ABSENT);
        assert_int_equal(read.greedy, written.greedy);
    }
}

static void test_numbers_and_times_match_the_c_library(void **pool)
{
    char ours[MT_LOG_TIME_LENGTH + 1], theirs[sizeof ours];
    for (uint64_t round = 0, state = 2; round < ROUNDS; round++) {
        int64_t number = (int64_t)next_random(&state) >> round % 64;
        *mt_log_number(ours, number) = '\0';
        assert_string_equal(ours, apr_psprintf(*pool, "%" APR_INT64_T_FMT, number));

        time_t seconds = (time_t)(round * 250007); /* into the 22nd century */
        *mt_log_time(ours, apr_time_from_sec(seconds) + 7999) = '\0';
        assert_true(strftime(theirs, sizeof theirs, "%FT%T.007Z", gmtime(&seconds)));
        assert_string_equal(ours, theirs);
    }
}

static void test_only_a_greedy_request_has_asterisks_in_the_url_log(void **pool)
{
    char line[MT_URL_LOG_LINE_SIZE];
    mt_record record;
    for (uint64_t round = 0, state = 3; round < ROUNDS; round++) {
        fill_record(&record, &state);
        line[mt_url_log_line(line, &record)] = '\0';
        assert_string_equal(strpbrk(line, "*\n"), record.greedy ? "***\n" : "\n");
    }
}

static void test_a_message_with_a_corrupt_flag_is_refused(void **pool)
{
    const size_t flags[] = {offsetof(mt_record, spike), offsetof(mt_record, exhausted)};
    char message[sizeof(mt_record)];
    for (size_t i = 0; i < MT_COUNT_OF(flags); i++) {
        mt_record record = {.pid = 1}, copy;
        assert_true(mt_record_unpack(&copy, message, mt_record_pack(message, &record, true)));
        memset((char *)&record + flags[i], 200, 1);
        assert_false(mt_record_unpack(&copy, message, mt_record_pack(message, &record, true)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(test_any_sample_reads_back_exactly_and_holds_no_formula),
        MT_POOL_TEST(test_numbers_and_times_match_the_c_library),
        MT_POOL_TEST(test_only_a_greedy_request_has_asterisks_in_the_url_log),
        MT_POOL_TEST(test_a_message_with_a_corrupt_flag_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
