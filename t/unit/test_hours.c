/* The hours file over more time than a server test can wait for. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

#include "format/hours.h"
#include "model/route.h"
#include "model/runs.h"
#include "model/schema.h"
#include "unit.h"

static const int64_t HOUR = 3600, START = 500000 * HOUR;

static mt_route *add_route(apr_pool_t *pool, mt_list **routes, int number)
{
    mt_route *route = mt_list_add(pool, routes, &mt_route_schema);
    mt_route_init(route, pool, "shop", "GET", "php", apr_psprintf(pool, "/page%d", number));
    route->requests = 1;
    return route;
}

static mt_hours *reopen(apr_pool_t *pool, FILE *file)
{
    const char *problem;
    mt_hours *hours = mt_hours_open(pool, fileno(file), &problem);
    assert_non_null(hours);
    return hours;
}

static void test_it_holds_the_last_thirty_days(void **pool)
{
    FILE *file = tmpfile();
    mt_list *routes = NULL;
    mt_route *route = add_route(*pool, &routes, 0);
    mt_hours *hours = reopen(*pool, file);
    for (int hour = 0; hour < 800; hour++) {
        route->requests = 10 * (hour + 1);
        /* An old leak, two clean days, and the present one with a clean hour in it. */
        route->verdict = hour < 700 || (hour >= 750 && hour != 760) ? MT_GROWING : MT_OK;
        assert_int_equal(mt_hours_add(hours, routes, 1, START + hour * HOUR), APR_SUCCESS);
    }
    const mt_list *kept = mt_hours_of(reopen(*pool, file), route->id);
    assert_int_equal(mt_length(kept), MT_HOURS);
    assert_int_equal(APR_ARRAY_IDX(kept, 0, mt_hour).time, START + 80 * HOUR);
    MT_EACH (const mt_hour, hour, kept) {
        assert_int_equal(hour->requests, 10);
    }
    assert_int_equal(mt_troubled_since(kept, MT_GROWING, INT64_MAX), START + 750 * HOUR);
    assert_int_equal(mt_troubled_since(kept, MT_GROWING, START + 749 * HOUR), MT_ABSENT);
    assert_int_equal(mt_troubled_since(kept, MT_SPIKE, INT64_MAX), MT_ABSENT);
    fclose(file);
}

static void test_a_new_route_inherits_nothing_from_the_one_that_it_displaces(void **pool)
{
    FILE *file = tmpfile();
    mt_list *old = NULL, *new = NULL;
    for (int number = 0; number < MT_HOURS_ROUTES; number++) {
        add_route(*pool, &old, number);
    }
    const char *id = add_route(*pool, &new, -1)->id;
    mt_hours_add(reopen(*pool, file), old, 1, START);
    mt_hours_add(reopen(*pool, file), new, 1, START);
    assert_null(mt_hours_of(reopen(*pool, file), id));

    mt_hours_add(reopen(*pool, file), new, 1, START + HOUR);
    mt_hours *hours = reopen(*pool, file);
    assert_int_equal(mt_length(mt_hours_of(hours, id)), 1);
    assert_int_equal(mt_length(mt_hours_routes(hours)), MT_HOURS_ROUTES);
    assert_string_equal(mt_route_find(mt_hours_routes(hours), id)->route, "/page-1");
    fclose(file);
}

static void assert_one_route_has_both_requests(mt_hours *hours)
{
    const mt_list *routes = mt_hours_routes(hours);
    assert_int_equal(mt_length(routes), 1);
    const mt_route *route = mt_list_item(routes, 0);
    assert_string_equal(route->route, "/users/{token}");
    assert_int_equal(APR_ARRAY_IDX(mt_hours_of(hours, route->id), 0, mt_hour).requests, 2);
}

static void test_old_names_lose_their_secrets_and_keep_their_hours(void **pool)
{
    FILE *file = tmpfile();
    mt_list *routes = NULL;
    for (int number = 0; number < 2; number++) {
        mt_route *route = add_route(*pool, &routes, number);
        mt_route_init(route, *pool, "shop", "GET", "php",
                      apr_psprintf(*pool, "/users/ann%d@example.com", number));
        route->requests = 1;
    }
    mt_hours_add(reopen(*pool, file), routes, 1, START);
    assert_one_route_has_both_requests(reopen(*pool, file));

    assert_int_equal(mt_hours_hide_old_secrets(reopen(*pool, file)), APR_SUCCESS);
    assert_one_route_has_both_requests(reopen(*pool, file));
    size_t size = (size_t)lseek(fileno(file), 0, SEEK_END);
    char *bytes = apr_palloc(*pool, size);
    assert_int_equal(pread(fileno(file), bytes, size, 0), size);
    assert_null(memmem(bytes, size, "@example", strlen("@example")));
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(test_it_holds_the_last_thirty_days),
        MT_POOL_TEST(test_a_new_route_inherits_nothing_from_the_one_that_it_displaces),
        MT_POOL_TEST(test_old_names_lose_their_secrets_and_keep_their_hours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
