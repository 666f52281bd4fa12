/* The plan that divides memory among httpd and its backends. */
#include "scene.h"

#include <string.h>

#include <apr_strings.h>

#include "dice.h"
#include "model/plan.h"

enum { HTTPD = -1, END = -2 };

static apr_pool_t *pool_of(const mt_snapshot *scene)
{
    return scene->routes->pool;
}

/* `members` are HTTPD and places of backends, up to END. */
static mt_limit *add_limit(mt_snapshot *scene, int64_t mebibytes, const int *members)
{
    mt_limit *limit = mt_list_add(pool_of(scene), &scene->sizing.limits, &mt_limit_schema);
    limit->source = "cgroup";
    limit->limit_bytes = mebibytes * MT_MIB;
    limit->backends = apr_array_make(pool_of(scene), 1, sizeof(int));
    for (; *members != END; members++) {
        limit->holds_httpd |= *members == HTTPD;
        if (*members != HTTPD) {
            APR_ARRAY_PUSH(limit->backends, int) = *members;
        }
    }
    return limit;
}
#define ADD_LIMIT(scene, mebibytes, ...) add_limit(scene, mebibytes, (int[]){__VA_ARGS__, END})

static mt_child *add_child(mt_snapshot *scene, int64_t gained_bytes)
{
    mt_child *child = mt_list_add(pool_of(scene), &scene->children, &mt_child_schema);
    child->birth_bytes = 4 * MT_MIB;
    child->anon_bytes = child->anon_max_bytes = child->birth_bytes + gained_bytes;
    child->requests = 1;
    return child;
}

/* Its workers have gone. The pointer holds for the first few. */
static mt_backend_sizing *add_pool(mt_snapshot *scene, const char *name, int64_t mebibytes,
                                   int64_t max_workers)
{
    if (!scene->backends) {
        scene->backends = apr_array_make(pool_of(scene), SCENE_ROOM, sizeof(mt_backend));
    }
    mt_backend *backend = mt_list_add(pool_of(scene), &scene->backends, &mt_backend_schema);
    backend->name = name;
    backend->kind = "php-fpm";
    backend->sizing.setting = "pm.max_children";
    backend->sizing.max_workers = max_workers;
    backend->sizing.largest_bytes = mebibytes * MT_MIB;
    backend->sizing.has_worked = true;
    return &backend->sizing;
}

static mt_snapshot *prefork(apr_pool_t *pool, int64_t mebibytes, int64_t max_request_workers)
{
    mt_snapshot *scene = scene_open(pool);
    scene->sizing.threads_per_child = 1;
    scene->sizing.max_request_workers = max_request_workers;
    scene->sizing.largest_bytes = mebibytes * MT_MIB;
    return scene;
}

/* The claims of the findings on sizing, each followed by a newline. */
static const char *advice(mt_snapshot *scene)
{
    const char *all = "";
    scene->findings = NULL;
    scene_conclude(scene);
    MT_EACH (const mt_finding, finding, scene->findings) {
        if (!strcmp(finding->kind, "sizing")) {
            all = apr_pstrcat(pool_of(scene), all, finding->text, "\n", NULL);
        }
    }
    return all;
}

static void a_child_counts_with_its_own_memory(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    ADD_LIMIT(scene, 1120, HTTPD); /* a tenth is left to spare */
    scene->sizing.threads_per_child = 25;
    scene->sizing.max_request_workers = 250;
    add_child(scene, MT_MIB);
    mt_child *child = add_child(scene, 99 * MT_MIB);
    child->rss_bytes = 400 * MT_MIB;
    child->pss_bytes = 100 * MT_MIB;
    const mt_route *leak = scene_leak(scene, "/leak", 80, MT_MIB);
    assert_string_equal(advice(scene), "");
    assert_int_equal(scene->sizing.children_that_fit, 10);
    assert_string_equal(scene->sizing.top_route_id, leak->id);
    assert_int_equal(scene->sizing.saving_bytes, 80 * MT_MIB);
    assert_int_equal(scene->sizing.workers_that_fit_after_fix, 50 * 25);

    scene->sizing.max_request_workers = 251;
    assert_string_equal(advice(scene), "Set MaxRequestWorkers to 250 or less. One child has needed "
                                       "100 MiB, for GET /leak.\n");
}

static void no_route_is_blamed_for_a_child_that_it_did_not_make_large(void **state)
{
    mt_snapshot *scene = prefork(*state, 500, 150);
    ADD_LIMIT(scene, 1120, HTTPD);
    add_child(scene, 2 * MT_MIB);
    scene_leak(scene, "/small", 1000, MT_KIB);
    assert_string_equal(advice(scene),
                        "Set MaxRequestWorkers to 2 or less. One child has needed 500 MiB.\n");
}

static void other_programs_and_spikes_that_coincide_are_allowed_for(void **state)
{
    mt_snapshot *scene = prefork(*state, 110, 25);
    mt_sizing *sizing = &scene->sizing;
    add_child(scene, 10 * MT_MIB);
    ADD_LIMIT(scene, 10000, HTTPD)->used_bytes = 4010 * MT_MIB;
    sizing->threads_per_child = 25;
    sizing->spike_bytes = 100 * MT_MIB;
    sizing->spiker = (mt_cause){"id", "GET /report", sizing->spike_bytes};
    sizing->concurrency = 4;
    advice(scene);
    assert_int_equal(sizing->room_bytes, 5000 * MT_MIB);
    assert_int_equal(sizing->child_bytes, 410 * MT_MIB);
    assert_int_equal(sizing->workers_that_fit, 12 * 25);
    assert_int_equal(sizing->workers_that_fit_after_fix, 500 * 25);
}

static void the_modest_keep_their_settings_and_the_large_share_the_rest(void **state)
{
    mt_snapshot *scene = prefork(*state, 10, 100);
    mt_backend_sizing *shop = add_pool(scene, "shop", 200, 50);
    mt_backend_sizing *blog = add_pool(scene, "blog", 100, 100);
    ADD_LIMIT(scene, 10000, HTTPD, 0, 1);
    assert_string_equal(
        advice(scene),
        "Set pm.max_children of shop to 20 or less. One worker has needed 200 MiB.\n"
        "Set pm.max_children of blog to 40 or less. One worker has needed 100 MiB.\n");
    assert_int_equal(scene->sizing.workers_that_fit, 100);

    shop->max_workers = 20;
    blog->max_workers = 40;
    assert_string_equal(advice(scene), "");
}

static void passengers_applications_get_one_number_for_their_one_pool(void **state)
{
    mt_snapshot *scene = prefork(*state, 10, 100);
    mt_backend_sizing *blog = add_pool(scene, "blog", 100, 50);
    mt_backend_sizing *shop = add_pool(scene, "shop", 200, 50);
    MT_EACH (mt_backend, backend, scene->backends) {
        backend->kind = "passenger";
        backend->sizing.setting = "PassengerMaxPoolSize";
    }
    ADD_LIMIT(scene, 10000, HTTPD, 0, 1);
    assert_string_equal(advice(scene), "Set PassengerMaxPoolSize to 40 or less. One worker of shop "
                                       "has needed 200 MiB.\n");
    assert_int_equal(blog->workers_that_fit, 40);
    assert_int_equal(scene->sizing.workers_that_fit, 100);

    blog->max_workers = shop->max_workers = 40;
    assert_string_equal(advice(scene), "");
}

static void room_to_spare_raises_all_by_one_factor(void **state)
{
    mt_snapshot *scene = prefork(*state, 10, 20);
    const mt_backend_sizing *shop = add_pool(scene, "shop", 100, 7);
    ADD_LIMIT(scene, 3000, HTTPD, 0);
    assert_string_equal(advice(scene), "");
    assert_int_equal(scene->sizing.workers_that_fit, 60);
    assert_int_equal(shop->workers_that_fit, 21);
}

static void a_backend_stays_within_its_own_group_and_out_of_httpds(void **state)
{
    mt_snapshot *scene = prefork(*state, 10, 150);
    const mt_backend_sizing *shop = add_pool(scene, "shop", 100, 50);
    const mt_backend_sizing *blog = add_pool(scene, "blog", 100, 50);
    ADD_LIMIT(scene, 10000, HTTPD, 0, 1);
    ADD_LIMIT(scene, 1000, HTTPD);
    ADD_LIMIT(scene, 2000, 0);
    advice(scene);
    assert_int_equal(scene->sizing.workers_that_fit, 90);
    assert_int_equal(shop->workers_that_fit, 18);
    assert_int_equal(shop->limit_bytes, 2000 * MT_MIB);
    assert_int_equal(blog->workers_that_fit, 63);
}

static void a_threaded_worker_is_planned_with_all_its_spikes(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_backend_sizing *shop = add_pool(scene, "shop", 100, 4);
    shop->spike_bytes = 90 * MT_MIB;
    shop->concurrency = 5;
    ADD_LIMIT(scene, 1000, HTTPD, 0);
    advice(scene);
    assert_int_equal(shop->workers_that_fit, 2);
}

static void no_number_is_given_without_grounds_or_without_room(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    add_child(scene, MT_MIB)->requests = 0;
    mt_backend_sizing *unused = add_pool(scene, "unused", 1, 5);
    mt_backend_sizing *stopped = add_pool(scene, "stopped", 1, 5);
    unused->has_worked = false;
    stopped->has_ended = true;
    add_pool(scene, "huge", 2000, 5);
    ADD_LIMIT(scene, 1000, HTTPD, 0, 1, 2);
    assert_string_equal(advice(scene), "There may not be memory for even one worker of huge. One "
                                       "worker has needed 1.95 GiB.\n");
    assert_true(scene->sizing.workers_that_fit == MT_ABSENT);
    assert_true(unused->workers_that_fit == MT_ABSENT && stopped->workers_that_fit == MT_ABSENT);
}

static void any_plan_fits_every_room_and_leaves_none_for_one_more(void **state)
{
    enum { GROUPS = 6, ROOMS = 3 };
    dice chance = dice_for(1);
    for (int round = 0; round < 500; round++) {
        int64_t rooms[ROOMS], left[ROOMS];
        mt_plan_group groups[GROUPS];
        for (int i = 0; i < ROOMS; i++) {
            rooms[i] = left[i] = roll(&chance, 100000);
        }
        for (int i = 0; i < GROUPS; i++) {
            groups[i] =
                (mt_plan_group){.process_bytes = 1 + roll(&chance, 3000),
                                .wanted = roll(&chance, 4) ? 1 + roll(&chance, 200) : MT_ABSENT,
                                .rooms = apr_array_make(*state, ROOMS, sizeof(int))};
            for (int room = 0; room < ROOMS; room++) {
                if (!room || roll(&chance, 2)) {
                    APR_ARRAY_PUSH(groups[i].rooms, int) = room;
                }
            }
        }
        mt_plan_divide(groups, GROUPS, rooms);
        for (const mt_plan_group *group = groups; group < groups + GROUPS; group++) {
            assert_int_equal(group->processes, group->bytes / group->process_bytes);
            MT_EACH (const int, room, group->rooms) {
                left[*room] -= group->processes * group->process_bytes;
                assert_true(left[*room] >= 0);
            }
        }
        for (const mt_plan_group *group = groups; group < groups + GROUPS; group++) {
            bool is_stopped = false;
            MT_EACH (const int, room, group->rooms) {
                is_stopped |= left[*room] < group->process_bytes;
            }
            assert_true(is_stopped);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(a_child_counts_with_its_own_memory),
        MT_POOL_TEST(no_route_is_blamed_for_a_child_that_it_did_not_make_large),
        MT_POOL_TEST(other_programs_and_spikes_that_coincide_are_allowed_for),
        MT_POOL_TEST(the_modest_keep_their_settings_and_the_large_share_the_rest),
        MT_POOL_TEST(passengers_applications_get_one_number_for_their_one_pool),
        MT_POOL_TEST(room_to_spare_raises_all_by_one_factor),
        MT_POOL_TEST(a_backend_stays_within_its_own_group_and_out_of_httpds),
        MT_POOL_TEST(a_threaded_worker_is_planned_with_all_its_spikes),
        MT_POOL_TEST(no_number_is_given_without_grounds_or_without_room),
        MT_POOL_TEST(any_plan_fits_every_room_and_leaves_none_for_one_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
