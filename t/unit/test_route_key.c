#include "unit.h"

#include <string.h>

#include <apr_strings.h>

#include "dice.h"
#include "model/route_key.h"

enum { CASES = 20000, MOST_SEGMENTS = 6 };

static const apr_array_header_t *do_and_action(apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, 2, sizeof(char *));
    APR_ARRAY_PUSH(names, const char *) = "do";
    APR_ARRAY_PUSH(names, const char *) = "action";
    return names;
}

static const char *route_of(apr_pool_t *pool, const char *path, bool is_static, const char *query)
{
    char route[MT_ROUTE_SIZE];
    mt_route_from_path(route, path, is_static, query, do_and_action(pool));
    return apr_pstrdup(pool, route);
}

static void static_files_go_by_folder_and_extension(void **state)
{
    assert_string_equal(route_of(*state, "/img/a.png", true, NULL), "/img/*.png");
    assert_string_equal(route_of(*state, "/7/app.min.js", true, NULL), "/{id}/*.js");
    assert_string_equal(route_of(*state, "/img/README", true, NULL), "/img/*");
    assert_string_equal(route_of(*state, "/img/", true, NULL), "/img/");
}

static void only_named_parameters_count_in_any_order(void **state)
{
    assert_string_equal(route_of(*state, "/w", false, "id=a&do=find"), "/w?do=find");
    assert_string_equal(route_of(*state, "/w", false, "action=b&do=a"), "/w?do=a&action=b");
    assert_string_equal(route_of(*state, "/w", false, "do=a&do=b"), "/w?do=b");
    assert_string_equal(route_of(*state, "/w", false, "done=1&d=2&&"), "/w");
}

static void urls_lose_their_secrets(void **state)
{
    char url[MT_URL_SIZE];
    mt_store_url(url, "/a;sid=secret/b", false, "token=secret&do=find&bare", do_and_action(*state));
    assert_string_equal(url, "/a;sid=/b?token=&do=find&bare");
}

static void folding_replaces_one_segment(void **state)
{
    char folded[MT_ROUTE_SIZE];
    mt_route_fold(folded, "/blog/hello/edit?do=a/b", 1);
    assert_string_equal(folded, "/blog/{name}/edit?do=a/b");
    mt_route_fold(folded, "/blog/hello?do=a/b", 1);
    assert_string_equal(folded, "/blog/{name}?do=a/b");
}

/* The model builds a path from segments whose route it knows by construction. */

typedef struct {
    const char *path, *route;
} pair;

static const char *drawn(apr_pool_t *pool, dice *with, const char *alphabet, int64_t length)
{
    char *text = apr_pcalloc(pool, (size_t)length + 1);
    for (int64_t i = 0; i < length; i++) {
        text[i] = alphabet[roll(with, (int64_t)strlen(alphabet))];
    }
    return text;
}

static const char *any_id(apr_pool_t *pool, dice *with)
{
    static const char hex[] = "0123456789abcdefABCDEF";
    char *uuid = (char *)drawn(pool, with, hex, 36);
    uuid[8] = uuid[13] = uuid[18] = uuid[23] = '-';
    const char *ids[] = {uuid, drawn(pool, with, "0123456789", 1 + roll(with, 20)),
                         drawn(pool, with, hex, 12 + roll(with, 53))};
    return PICK(with, ids);
}

static pair any_segment(apr_pool_t *pool, dice *with)
{
    const char *id = any_id(pool, with);
    const char *word = drawn(pool, with, "nor_~", 1 + roll(with, 90));
    const char *short_hex = drawn(pool, with, "abcdef", 1 + roll(with, 11));
    const char *near_id = apr_psprintf(pool, "%.8sx", id);
    int byte = (int)(roll(with, 2) ? 1 + roll(with, ' ') : 0x7f + roll(with, 0x81));
    pair segments[] = {{id, "{id}"},
                       {apr_pstrcat(pool, id, ".json", NULL), "{id}.json"},
                       {apr_pstrcat(pool, word, ";jsessionid=", id, NULL), word},
                       {apr_psprintf(pool, "x%c", byte), apr_psprintf(pool, "x%%%02X", byte)},
                       {"50%?", "50%25%3F"},
                       {"1.2", "1.2"},
                       {"", ""},
                       {word, word},
                       {short_hex, short_hex},
                       {near_id, near_id}};
    return PICK(with, segments);
}

static void routes_match_the_model(void **state)
{
    apr_pool_t *pool;
    apr_pool_create(&pool, *state);
    dice with = dice_for(1);
    int cut = 0;
    for (int n = 0; n < CASES; n++, apr_pool_clear(pool)) {
        pair whole = {"", ""};
        for (int64_t left = 1 + roll(&with, MOST_SEGMENTS); left; left--) {
            pair next = any_segment(pool, &with);
            whole = (pair){apr_pstrcat(pool, whole.path, "/", next.path, NULL),
                           apr_pstrcat(pool, whole.route, "/", next.route, NULL)};
        }
        const char *route = route_of(pool, whole.path, false, NULL);
        if (strlen(whole.route) <= MT_ROUTE_SIZE - sizeof "...") {
            assert_string_equal(route, whole.route);
            continue;
        }
        size_t kept = strlen(route) - strlen("...");
        assert_in_range(kept, MT_ROUTE_SIZE - sizeof "..." - 2, MT_ROUTE_SIZE - sizeof "...");
        assert_memory_equal(route, whole.route, kept);
        assert_string_equal(route + kept, "...");
        cut++;
    }
    assert_in_range(cut, 1, CASES / 2);
}

static void no_value_reaches_a_stored_url(void **state)
{
    static const char *const pieces[] = {"/a", "/\xff", ";p=SECRET/", "/=", "/%", "/ "};
    static const char *const parameters[] = {"a=SECRET", "=SECRET",    "dox=SECRET",
                                             "d=SECRET", "a=b=SECRET", "do=x",
                                             "bare",     "",           "\n=SECRET"};
    apr_pool_t *pool;
    apr_pool_create(&pool, *state);
    dice with = dice_for(2);
    for (int n = 0; n < CASES; n++, apr_pool_clear(pool)) {
        const char *path = "", *query = PICK(&with, parameters);
        for (int64_t left = roll(&with, 40); left; left--) {
            path = apr_pstrcat(pool, path, PICK(&with, pieces), NULL);
            query = apr_pstrcat(pool, query, "&", PICK(&with, parameters), NULL);
        }
        char url[MT_URL_SIZE];
        mt_store_url(url, path, roll(&with, 2), query, do_and_action(pool));
        assert_null(strchr(url, 'S'));
        for (const char *at = url; *at; at++) {
            assert_in_range(*at, '!', '~');
        }
    }
}

static void the_parts_of_a_key_do_not_run_together(void **state)
{
    mt_route_key one = {"ab", "c", "d", ""}, other = {"a", "bc", "d", ""};
    assert_int_not_equal(mt_route_key_stem(&one, 1), mt_route_key_stem(&other, 1));
    assert_int_not_equal(mt_route_key_stem(&one, 1), mt_route_key_stem(&one, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {MT_POOL_TEST(static_files_go_by_folder_and_extension),
                                       MT_POOL_TEST(only_named_parameters_count_in_any_order),
                                       MT_POOL_TEST(urls_lose_their_secrets),
                                       MT_POOL_TEST(folding_replaces_one_segment),
                                       MT_POOL_TEST(routes_match_the_model),
                                       MT_POOL_TEST(no_value_reaches_a_stored_url),
                                       MT_POOL_TEST(the_parts_of_a_key_do_not_run_together)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
