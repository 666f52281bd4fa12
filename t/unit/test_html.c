/* Escaping, and pages of snapshots that no healthy server makes. */
#include "scene.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "format/health.h"
#include "html/page.h"
#include "html/parts.h"
#include "html/panel.h"
#include "format/prometheus.h"

#define MARKUP "<x-planted a='\"'>"

static void append(void *text, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        APR_ARRAY_PUSH((mt_list *)text, char) = bytes[i];
    }
}

static mt_output recorder(apr_pool_t *pool)
{
    return (mt_output){append, apr_array_make(pool, 1, 1), pool};
}

static const char *recorded(const mt_output *out)
{
    mt_write(out, "", 1);
    return ((mt_list *)out->target)->elts;
}

static void text_stays_text_and_shows_nothing_hidden(void **state)
{
    static const char *const cases[][2] = {
        {"<a b='c'>&\"", "&#60;a b=&#39;c&#39;&#62;&#38;&#34;"},
        {"caf%C3%A9 café %c3%a9", "caf&#233; caf&#233; &#233;"},
        {"%E6%97%A5%F0%9F%98%80", "&#26085;&#128512;"},
        {"%3Cb%3E %0A %25C3%25A9 100% %s", "%3Cb%3E %0A %25C3%25A9 100% %s"},
        {"\n\x1b\x7f\xff", "%0A%1B%7F%FF"},
        /* NOLINTNEXTLINE(misc-misleading-bidirectional): that is what is tested */
        {"%E2%80%AE \xe2\x81\xa6 %C2%85 %E2%80%8B", "%E2%80%AE %E2%81%A6 %C2%85 %E2%80%8B"},
        {"%C0%BC %ED%A0%80 %F4%90%80%80", "%C0%BC %ED%A0%80 %F4%90%80%80"},
        {"%A9%C3 %E6%97", "%A9%C3 %E6%97"},
        {"%C3%A", "%C3%A"},
        {NULL, "&#8211;"}};
    for (size_t i = 0; i < MT_COUNT_OF(cases); i++) {
        mt_output out = recorder(*state);
        mt_html(&out, "%s", cases[i][0]);
        assert_string_equal(recorded(&out), cases[i][1]);
    }
}

static void a_template_takes_numbers(void **state)
{
    mt_output out = recorder(*state);
    mt_html(&out, "<p>%d%% %.1f %" APR_INT64_T_FMT "</p>", -3, 2.26, INT64_MAX);
    assert_string_equal(recorded(&out), "<p>-3% 2.3 9223372036854775807</p>");
}

static int64_t wild_number(unsigned *seed)
{
    static const int64_t numbers[] = {MT_ABSENT, INT64_MIN + 1, -1, 0, 1, MT_MIB, INT64_MAX};
    return numbers[rand_r(seed) % MT_COUNT_OF(numbers)];
}

/* Markup in every text, extremes in every number, and up to eight items in a list. */
static void scribble(apr_pool_t *pool, const mt_schema *record, void *object, unsigned *seed,
                     int depth)
{
    for (const mt_field *field = record->fields; field->name; field++) {
        void *member = &MT_MEMBER(char, object, field);
        if (field->type == MT_NUMBER) {
            *(int64_t *)member = wild_number(seed);
        }
        else if (field->type == MT_REAL) {
            *(double *)member = (double)wild_number(seed);
        }
        else if (field->type == MT_TEXT) {
            *(const char **)member = MARKUP;
        }
        else if (field->type == MT_CHOICE) {
            *(int *)member = rand_r(seed) % 3;
        }
        else if (field->type == MT_STRUCT) {
            scribble(pool, field->schema, member, seed, depth);
        }
        else if (field->type == MT_NUMBERS) {
            *(mt_list **)member = apr_array_make(pool, 1, sizeof(int64_t));
            for (int i = rand_r(seed) % 9; i > 0; i--) {
                APR_ARRAY_PUSH(*(mt_list **)member, int64_t) = wild_number(seed);
            }
        }
        for (int i = field->type == MT_LIST && depth < 3 ? rand_r(seed) % 9 : 0; i > 0; i--) {
            scribble(pool, field->schema, mt_list_add(pool, member, field->schema), seed,
                     depth + 1);
        }
    }
}

static void any_snapshot_renders_with_its_texts_escaped(void **state)
{
    for (unsigned round = 0; round < 100; round++, apr_pool_clear(*state)) {
        unsigned seed = round;
        mt_snapshot *scene = scene_open(*state);
        scribble(*state, &mt_snapshot_schema, scene, &seed, 0);
        MT_EACH (mt_route, route, scene->routes) {
            route->verdict = (mt_verdict)(rand_r(&seed) % (MT_GROWING + 1));
        }
        mt_snapshot_conclude(scene, *state);

        mt_output out = recorder(*state), elsewhere = recorder(*state);
        mt_page page = {
            .snapshot = scene, .address.view.sort = MT_GAUGE_PREFIX MARKUP, .is_admin = true};
        page.address.view.filter = round % 2 ? MARKUP : NULL;
        mt_html_page(&out, &page);
        page.route = scene->routes->nelts ? mt_list_item(scene->routes, 0) : NULL;
        mt_html_page(&out, &page);
        MT_EACH (const mt_trace, trace, scene->traces) {
            mt_html_panel(&out, trace);
        }
        mt_prometheus_write(&elsewhere, scene, 2);
        mt_health_write(&elsewhere, scene);
        assert_non_null(strstr(recorded(&out), "&#60;x-planted"));
        assert_null(strstr(recorded(&out), "<x-planted"));
        assert_null(strstr(recorded(&out), "a='\"'"));
    }
}

static void a_table_for_a_file_has_no_links(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    scene_leak(scene, "/leak", 1000, 4096);
    scene_conclude(scene);
    mt_output out = recorder(*state);
    mt_html_routes(&out, scene->routes, NULL);
    assert_non_null(strstr(recorded(&out), "<code>/leak</code>"));
    assert_non_null(strstr(recorded(&out), "3.91 MiB"));
    assert_null(strstr(recorded(&out), "href"));
}

static void application_columns_appear_with_their_data(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *route = scene_route(scene, "/a", 1, 1);
    mt_output without = recorder(*state), with = recorder(*state);
    mt_html_routes(&without, scene->routes, NULL);
    route->max[MT_APP_GC_RUNS] = 3;
    *(mt_gauge *)mt_list_add(*state, &route->gauges, &mt_gauge_schema) = (mt_gauge){"jit", 0.25};
    mt_html_routes(&with, scene->routes, NULL);
    assert_null(strstr(recorded(&without), "GC runs"));
    assert_non_null(strstr(recorded(&with), "GC runs"));
    assert_non_null(strstr(recorded(&with), "<td>0.25"));
    assert_null(strstr(recorded(&with), "GC time"));
}

static void a_route_says_since_when_and_draws_its_hours_with_their_gaps(void **state)
{
    enum { HOUR = 3600, DAY = 24 };
    mt_snapshot *scene = scene_open(*state);
    mt_route *route = scene_leak(scene, "/leak", 1000, 4096);
    int64_t now = scene->server.time = 1800000000;
    for (int64_t age = 3 * DAY; age >= 0; age -= age == 2 * DAY ? DAY / 2 : 1) {
        *(mt_hour *)mt_list_add(*state, &route->hours, &mt_hour_schema) =
            (mt_hour){.time = now - age * HOUR,
                      .kept_bytes = mt_max(DAY - age, 0) * MT_MIB,
                      .peak_bytes_mean = MT_MIB};
    }
    route->troubled_since = now - (int64_t)DAY * HOUR;
    scene_conclude(scene);
    mt_output out = recorder(*state);
    mt_html_page(&out, &(mt_page){.snapshot = scene, .route = route});
    const char *html = recorded(&out);
    assert_non_null(strstr(html, "It began about <b>24.0 h ago</b>"));
    assert_non_null(strstr(html, "<title>23 h ago: 1.00 MiB"));
    assert_non_null(strstr(html, "<title>this hour: 24.0 MiB"));
    assert_non_null(strstr(html, "<title>36 h ago: 1.00 MiB"));
    assert_null(strstr(html, "<title>37 h ago"));
}

static const char *page_of(const mt_snapshot *scene, const mt_route *route)
{
    mt_output out = recorder(scene->routes->pool);
    mt_html_page(&out, &(mt_page){.snapshot = scene, .route = route});
    return recorded(&out);
}

static void a_lone_hour_is_drawn_and_the_present_one_does_not_lag(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *route = scene_leak(scene, "/leak", 1024, 8192);
    const mt_hour saved[] = {{.time = SCENE_TIME - 5 * 3600, .kept_bytes = 2 * MT_MIB},
                             {.time = SCENE_TIME - 30, .kept_bytes = MT_MIB}};
    for (size_t i = 0; i < MT_COUNT_OF(saved); i++) {
        *(mt_hour *)mt_list_add(*state, &route->hours, &mt_hour_schema) = saved[i];
    }
    scene_conclude(scene);
    assert_non_null(strstr(page_of(scene, route), "<title>5 h ago: 2.00 MiB"));
    assert_non_null(strstr(page_of(scene, route), "<title>this hour: 8.00 MiB"));
}

static void a_backend_keeps_its_colour_when_another_outgrows_it(void **state)
{
    static const char *const names[] = {"blog", "shop"};
    for (int largest = 0; largest < 2; largest++) {
        mt_snapshot *scene = scene_open(*state);
        scene_conclude(scene);
        for (int i = 0; i < 2; i++) {
            mt_backend *backend = mt_list_add(*state, &scene->backends, &mt_backend_schema);
            backend->kind = "puma";
            backend->name = names[(largest + i) % 2];
            backend->anon_history =
                (mt_history){SCENE_TIME - 60, 10, apr_array_make(*state, 1, sizeof(int64_t))};
            APR_ARRAY_PUSH(backend->anon_history.bytes, int64_t) = (2 - i) * MT_MIB;
            mt_list_add(*state, &backend->workers, &mt_child_schema);
        }
        assert_non_null(strstr(page_of(scene, NULL), "\"key second\">puma blog<"));
        assert_non_null(strstr(page_of(scene, NULL), "\"key third\">puma shop<"));
    }
}

static void the_number_that_fit_is_given_only_where_memory_is_near_the_limit(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    scene_conclude(scene);
    scene->sizing.max_request_workers = 150;
    scene->sizing.workers_that_fit = 285744;
    assert_non_null(strstr(page_of(scene, NULL), "there is ample room."));
    assert_null(strstr(page_of(scene, NULL), "285,744"));
    scene->sizing.workers_that_fit = 1400;
    assert_non_null(strstr(page_of(scene, NULL), "Workers that fit</span><b>1,400"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(text_stays_text_and_shows_nothing_hidden),
        MT_POOL_TEST(a_template_takes_numbers),
        MT_POOL_TEST(any_snapshot_renders_with_its_texts_escaped),
        MT_POOL_TEST(a_route_says_since_when_and_draws_its_hours_with_their_gaps),
        MT_POOL_TEST(a_lone_hour_is_drawn_and_the_present_one_does_not_lag),
        MT_POOL_TEST(a_backend_keeps_its_colour_when_another_outgrows_it),
        MT_POOL_TEST(the_number_that_fit_is_given_only_where_memory_is_near_the_limit),
        MT_POOL_TEST(a_table_for_a_file_has_no_links),
        MT_POOL_TEST(application_columns_appear_with_their_data)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
