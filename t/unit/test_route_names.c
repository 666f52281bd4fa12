/* Routes as their frameworks and front controllers know them. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "base/patterns.h"
#include "model/known_routes.h"

static void regular_expressions_read_like_paths(void **state)
{
    static const char *const cases[][2] = {
        {"^list/(?P<mlist_fqdn>[^/@]+@[^/@]+)/message/(?P<hash>\\w+)/$",
         "list/<mlist_fqdn>/message/<hash>/"},
        {"users/(?P<pk>[^/.]+)\\.(?P<format>[a-z0-9]+)/?\\Z", "users/<pk>.<format>/"},
        {"key/(?P<uid>[0-9A-Z)]+)-(?P<key>.+)/", "key/<uid>-<key>/"},
        {"blog/(?:page-(?P<n>\\d+)/)?$", "blog/(page-<n>/)"},
        {"(\\d{4})/([a-z]\\w*)/.*", "<var>/<var>/<var>"},
        {"(?i)(rss|atom)/(?!x)(?:all)", "(rss|atom)/all"},
        {"r/(?P<link>(?P<token>\\w+)=)", "r/<link,token>"},
        {"c++/(draft)/<int:pk>/robots.txt", "c++/(draft)/<int:pk>/robots.txt"}};
    char plain[MT_ROUTE_SIZE];
    for (size_t i = 0; i < MT_COUNT_OF(cases); i++) {
        mt_pattern_write_plain(plain, sizeof plain, cases[i][0]);
        assert_string_equal(plain, cases[i][1]);
    }
}

static void a_broken_expression_stays_within_its_buffer(void **state)
{
    static const char *const pieces[] = {"(", ")", "(?P<", ">", "(?:", "[", "]", "\\", "{1", "a"};
    for (unsigned seed = 0; seed < 100000; seed++) {
        char pattern[64] = "", plain[8];
        for (unsigned rest = seed; rest; rest /= MT_COUNT_OF(pieces)) {
            stpcpy(strchr(pattern, '\0'), pieces[rest % MT_COUNT_OF(pieces)]);
        }
        char *exact = strdup(pattern);
        mt_pattern_write_plain(plain, sizeof plain, exact);
        assert_non_null(memchr(plain, '\0', sizeof plain));
        assert_true(strlen(plain) <= strlen(exact) * strlen("<var>"));
        free(exact);
    }
}

static const char *route_of(apr_pool_t *pool, const char *file, const char *url)
{
    char *path = apr_pstrdup(pool, url), *query = strchr(path, '?');
    char *route = apr_palloc(pool, MT_ROUTE_SIZE);
    mt_known_name known;
    if (query) {
        *query++ = '\0';
    }
    mt_route_from_path(route, path, false, NULL, NULL);
    if (mt_known_route(&known, mt_front_controller_of(file), route, query)) {
        mt_route_rename(route, known.name);
    }
    return route;
}

static void a_wiki_has_rows_for_its_programs_and_one_for_its_pages(void **state)
{
    static const char *const cases[][2] = {
        {"/w/index.php/Main_Page", "/w/index.php/{title}"},
        {"/w/index.php/iPod/2024?oldid=1", "/w/index.php/{title}"},
        {"/site/wiki/Plans/old", "/site/wiki/{title}"},
        {"/wiki/lower?action=edit", "/wiki/{title}?action=edit"},
        {"/w/", "/w/"},
        {"/w/index.php?title=Hunter", "/w/index.php"},
        {"/w/index.php?title=Hunter&action=info", "/w/index.php?action=info"},
        {"/w/index.php?action=a81f0c93d2e7", "/w/index.php"},
        {"/wiki/Special:ConfirmEmail/hunter", "/wiki/Special:ConfirmEmail"},
        {"/w/index.php?search=hunter&title=Special%3aSearch", "/w/index.php?title=Special:Search"},
        {"/w/index.php?title=Special:Log/Hunter&action=x", "/w/index.php?title=Special:Log"},
        {"/wiki/Spezial:Letzte_Änderungen", "/wiki/Spezial:Letzte_%C3%84nderungen"},
        {"/wiki/Special:hunter2", "/wiki/{title}"}};
    apr_pool_t *pool = *state;
    char home[] = "/tmp/memtrack-wiki-XXXXXX";
    const char *includes = apr_pstrcat(pool, mkdtemp(home), "/includes", NULL);
    const char *marker = apr_pstrcat(pool, includes, "/WebStart.php", NULL);
    const char *script = apr_pstrcat(pool, "proxy:fcgi://localhost", home, "/index.php/A", NULL);
    assert_int_equal(apr_dir_make_recursive(marker, APR_OS_DEFAULT, pool), APR_SUCCESS);
    assert_non_null(mt_front_controller_of(script));
    assert_false(apr_dir_remove(marker, pool) || apr_dir_remove(includes, pool) ||
                 apr_dir_remove(home, pool));
    for (size_t i = 0; i < MT_COUNT_OF(cases); i++) {
        assert_string_equal(route_of(pool, script, cases[i][0]), cases[i][1]);
    }
    assert_string_equal(route_of(pool, "/srv/doku.php", "/doku.php?id=a&do=edit"),
                        "/doku.php?do=edit");
}

static void another_application_keeps_its_paths(void **state)
{
    assert_string_equal(route_of(*state, "/srv/shop/index.php", "/index.php/Cart?action=add"),
                        "/index.php/Cart");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regular_expressions_read_like_paths),
        cmocka_unit_test(a_broken_expression_stays_within_its_buffer),
        MT_POOL_TEST(a_wiki_has_rows_for_its_programs_and_one_for_its_pages),
        MT_POOL_TEST(another_application_keeps_its_paths)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
