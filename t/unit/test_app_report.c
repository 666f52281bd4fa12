#include "unit.h"

#include <string.h>

#include "format/app_report.h"

static mt_app_report parsed(apr_pool_t *pool, const char *text)
{
    mt_app_report report;
    if (!mt_app_report_parse(text, &report, pool)) {
        fail_msg("refused: %s", text);
    }
    return report;
}

static void each_member_finds_its_place(void **state)
{
    mt_app_report report =
        parsed(*state, " route=\"a \\\"b\\\\\";x=1,peak_bytes=999999999999999 ,\tgc_runs=0, "
                       "ratio=-0.25, flag, word=a/b, data=:AA==:, list=(1 \"x\";y), "
                       "spans=( \"page\";micros=9 \"row\";depth=1;count=200;new=?1 )");
    assert_string_equal(report.route, "a \"b\\");
    assert_int_equal(report.values[MT_APP_PEAK_BYTES], 999999999999999);
    assert_int_equal(report.values[MT_APP_GC_RUNS], 0);
    assert_int_equal(report.values[MT_APP_OBJECTS], MT_ABSENT);
    assert_int_equal(report.values[MT_PEAK_BYTES], MT_ABSENT);

    assert_int_equal(report.gauges->nelts, 1);
    assert_string_equal(APR_ARRAY_IDX(report.gauges, 0, mt_gauge).name, "ratio");
    assert_true(APR_ARRAY_IDX(report.gauges, 0, mt_gauge).value == -0.25);

    const mt_reported_span *spans = (const mt_reported_span *)report.spans->elts;
    assert_int_equal(report.spans->nelts, 2);
    assert_true(spans[0].count == 1 && spans[0].figures.micros == 9);
    assert_true(spans[1].count == 200 && spans[1].depth == 1);
    assert_int_equal(spans[1].figures.peak_bytes, MT_ABSENT);
}

static void the_last_of_a_name_wins_and_an_empty_route_names_nothing(void **state)
{
    assert_int_equal(parsed(*state, "gc_runs=1, gc_runs=2").values[MT_APP_GC_RUNS], 2);
    assert_null(parsed(*state, "route=\"\"").route);
    assert_null(parsed(*state, "").route);
}

static void malformed_reports_are_refused(void **state)
{
    static const char *const texts[] = {"a=1,",
                                        ",a=1",
                                        "a=1 b=2",
                                        "A=1",
                                        "1a=1",
                                        "a=",
                                        "a=1.",
                                        "a=-",
                                        "a=1e3",
                                        "a=1234567890123456",
                                        "route=\"open",
                                        "route=\"\\",
                                        "route=\"\\n\"",
                                        "route=token",
                                        "route=\"\xc3\xa9\"",
                                        "peak_bytes=-1",
                                        "gc_runs=1.5",
                                        "objects=\"1\"",
                                        "gc_micros",
                                        "a=?2",
                                        "a=:AA",
                                        "a=1;",
                                        "spans=1",
                                        "spans=(a)",
                                        "spans=(\"a\"",
                                        "spans=(\"a\"\"b\")",
                                        "spans=(\"a\";depth=-1)"};
    for (size_t i = 0; i < MT_COUNT_OF(texts); i++) {
        mt_app_report report;
        if (mt_app_report_parse(texts[i], &report, *state)) {
            fail_msg("accepted: %s", texts[i]);
        }
    }
}

static void the_length_limit_is_exact(void **state)
{
    char text[MT_LONGEST_APP_REPORT + 2] = {0};
    memset(text, 'a', MT_LONGEST_APP_REPORT);
    mt_app_report report = parsed(*state, text);
    text[MT_LONGEST_APP_REPORT] = 'a';
    assert_false(mt_app_report_parse(text, &report, *state));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(each_member_finds_its_place),
        MT_POOL_TEST(the_last_of_a_name_wins_and_an_empty_route_names_nothing),
        MT_POOL_TEST(malformed_reports_are_refused), MT_POOL_TEST(the_length_limit_is_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
