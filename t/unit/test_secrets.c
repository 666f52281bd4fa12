#include "unit.h"

#include <string.h>

#include <apr_strings.h>

#include "dice.h"
#include "model/parameters.h"

#define BASE36 "abcdefghijklmnopqrstuvwxyz0123456789"
#define BASE62 BASE36 "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *stored(apr_pool_t *pool, const char *whole)
{
    char url[MT_URL_SIZE], *path = apr_pstrdup(pool, whole), *query = strchr(path, '?');
    if (query) {
        *query++ = '\0';
    }
    mt_store_url(url, path, false, query, NULL);
    assert_false(mt_has_secret(url));
    return apr_pstrdup(pool, url);
}

static void each_kind_of_secret_is_hidden(void **state)
{
    static const char *const CASES[][2] = {
        {"/accounts/reset/MQ/cb5k2x-9f8e7d6c5b4a39281706f5e4d3c2b1a0/",
         "/accounts/reset/MQ/{token}/"},
        {"/u/sy7Fz-KQ_pXoZr3tVb9w/edit", "/u/{token}/edit"},
        {"/bot123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/hook", "/{token}/hook"},
        {"/v/eyJhbGciOiJIUzI1NiJ9.eyJ1aWQiOjd9.Qk3v9TzLw1mXo7Rb", "/v/{token}"},
        {"/d/5ec2e7a1b2c3d4e5.zip", "/d/{token}.zip"},
        {"/assets/application-5ec2e7a1b2c3d4e5f607.min.css", "/assets/application-{token}.min.css"},
        {"/s/123e4567-e89b-12d3-a456-426614174000", "/s/{token}"},
        {"/k/AKIAIOSFODNN7EXAMPLE", "/k/{token}"},
        {"/k/sk_live_onlyordinarywords", "/k/{token}"},
        {"/b/Zk9x%2FW3pQ%2B7vLm2RtY%3D", "/b/{token}%3D"},
        {"/users/ann.o'neil+shop@example.co.uk/orders", "/users/{token}/orders"},
        {"/users/ann%40example.com", "/users/{token}"},
        {"/users/ann%2540163.com", "/users/{token}"},
        {"/to/%3Cj%C3%BCrgen@example.de%3E", "/to/%3C{token}%3E"},
        {"/verify/482913", "/verify/{token}"},
        {"/invites/aB3dE9/accept", "/invites/{token}/accept"},
        {"/cart;jsessionid=1A530637289A03B07199A44E8D531427", "/cart;jsessionid="},
        {"/cart;1A530637289A03B07199A44E8D531427", "/cart;{token}"},
        {"/get?Zk9xW3pQ7vLm2RtY8uNb4HcD", "/get?{token}"},
        {"/get?a=1&Zk9xW3pQ7vLm2RtY8uNb4Hc==", "/get?a=&{token}="},
        {"/get?x7k2p9&ann@example.com=1", "/get?{token}&{token}="}};
    for (size_t i = 0; i < MT_COUNT_OF(CASES); i++) {
        assert_string_equal(stored(*state, CASES[i][0]), CASES[i][1]);
    }
}

static const char *const READABLE[] = {"/blog/2024/01/15/how-to-install-apache2-on-ubuntu-22-04",
                                       "/shop/best-4k-120hz-hdmi21-tvs-for-ps5",
                                       "/wiki/Special:RecentChangesLinked",
                                       "/wiki/Rindfleischetikettierungsgesetz",
                                       "/pl/szczebrzeszyn-przewodnik",
                                       "/wiki/%E4%B8%AD%E6%96%87%E7%BB%B4%E5%9F%BA%E7%99%BE",
                                       "/docs/XMLHttpRequestEventTarget.html",
                                       "/api/v2/getUserAccountSettingsById",
                                       "/uploads/IMG_20240115_103000.jpg",
                                       "/files/Annual_Report_2023_Q4_Final_v2.pdf",
                                       "/pool/libapache2-mod-php8.2_8.2.7-1_amd64.deb",
                                       "/static/jquery-3.7.1.min.js",
                                       "/img/logo@2x.png",
                                       "/npm/react@18.2.0/index.js",
                                       "/@gargron/109876543210987654",
                                       "/events/2024-01-15T10:30:00Z",
                                       "/accounts/password/reset/complete/",
                                       "/turkey/istanbul34",
                                       "/service?wsdl&doing_wp_cron&page2="};

static void slugs_and_file_names_stay(void **state)
{
    for (size_t i = 0; i < MT_COUNT_OF(READABLE); i++) {
        assert_string_equal(stored(*state, READABLE[i]), READABLE[i]);
    }
}

static void random_tokens_are_hidden(void **state)
{
    enum { TOKENS = 5000 };
    static const struct {
        const char *alphabet;
        int length, most_missed;
    } KINDS[] = {
        {BASE62 "-_", 20, 40}, {BASE62 "-_", 32, 5}, {BASE62, 16, 30},           {BASE62, 24, 5},
        {BASE36, 20, 40},      {BASE36, 32, 5},      {"0123456789abcdef", 20, 0}};
    dice with = dice_for(1);
    for (size_t kind = 0; kind < MT_COUNT_OF(KINDS); kind++) {
        int missed = 0;
        for (int n = 0; n < TOKENS; n++) {
            char token[MT_URL_SIZE] = "";
            const char *alphabet = KINDS[kind].alphabet;
            for (int i = 0; i < KINDS[kind].length; i++) {
                token[i] = alphabet[roll(&with, (int64_t)strlen(alphabet))];
            }
            missed += !mt_has_secret(token);
        }
        assert_in_range(missed, 0, KINDS[kind].most_missed);
    }
}

static void what_follows_a_long_secret_stays(void **state)
{
    char route[MT_ROUTE_SIZE], *token = "";
    for (int i = 0; i < 40; i++) {
        token = apr_pstrcat(*state, token, "Zk9xW3pQ7vLm", NULL);
    }
    const char *path = apr_pstrcat(*state, "/blobs/", token, "/7/edit", NULL);
    assert_string_equal(stored(*state, path), "/blobs/{token}/7/edit");
    mt_route_from_path(route, path, false, NULL, NULL);
    assert_string_equal(route, "/blobs/{token}/{id}/edit");
}

static void names_lose_their_secrets_too(void **state)
{
    char route[MT_ROUTE_SIZE] = "/ajax.php";
    mt_route_rename(route, "?user=ann@example.com");
    assert_string_equal(route, "/ajax.php?user={token}");
    mt_store_name(route, sizeof route, "/cut/short/ann@exa...", MT_ANYWHERE);
    assert_string_equal(route, "/cut/short/{token}...");
    assert_false(mt_has_secret("/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/"));
}

static void a_pattern_s_parameters_need_less(void **state)
{
    static const char *const CASES[][3] = {
        {"/r/<uid>/<str:token>/", "/r/MQ/hunter/?a=", "/r/MQ/{token}/?a="},
        {"/r/(?P<code>[^/]+)/(?P<n>.)", "/mount/r/1234/5", "/mount/r/{token}/5"},
        {"/f/{api_key}/<path:rest>", "/f/abc/d/e/f", "/f/{token}/d/{token}/f"},
        {"links#show", "/l/x7K2p9", "/l/{token}"},
        {"/issues/<int:id>", "/issues/1234567", "/issues/1234567"},
        {"/<slug:slug>/", "/top-10-python3-tips/", "/top-10-python3-tips/"},
        {"files#show", "/Report_2024_Q3.pdf", "/Report_2024_Q3.pdf"}};
    for (size_t i = 0; i < MT_COUNT_OF(CASES); i++) {
        char url[MT_URL_SIZE];
        apr_cpystrn(url, CASES[i][1], sizeof url);
        mt_url_hide_parameters(url, CASES[i][0]);
        assert_string_equal(url, CASES[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {MT_POOL_TEST(each_kind_of_secret_is_hidden),
                                       MT_POOL_TEST(slugs_and_file_names_stay),
                                       MT_POOL_TEST(random_tokens_are_hidden),
                                       MT_POOL_TEST(what_follows_a_long_secret_stays),
                                       MT_POOL_TEST(names_lose_their_secrets_too),
                                       MT_POOL_TEST(a_pattern_s_parameters_need_less)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
