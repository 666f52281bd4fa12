/* For each kind of finding, a guilty server and an innocent one. */
#include "scene.h"

#include <string.h>

#include <apr_strings.h>

/* The kinds of the findings, in order and joined by spaces. */
static const char *kinds(mt_snapshot *scene)
{
    scene->findings = NULL;
    scene_conclude(scene);
    const char *joined = "";
    MT_EACH (const mt_finding, finding, scene->findings) {
        assert_true(*finding->text && *finding->evidence && *finding->advice);
        joined = apr_pstrcat(scene->routes->pool, joined, *joined ? " " : "", finding->kind, NULL);
    }
    return joined;
}

static const mt_finding *top(const mt_snapshot *scene)
{
    return mt_list_item(scene->findings, 0);
}

static mt_child *add_child(mt_snapshot *scene, int64_t gained_bytes)
{
    mt_child *child = mt_list_add(scene->routes->pool, &scene->children, &mt_child_schema);
    child->pid = 100 + scene->children->nelts;
    child->birth_bytes = 4 * MT_MIB;
    child->anon_bytes = child->anon_max_bytes = child->birth_bytes + gained_bytes;
    child->kept_bytes = child->running_bytes = child->background_bytes = 0;
    child->pool_cache_bytes = child->unseen_bytes = 0;
    child->ledger_interval_bytes = MT_LEDGER_INTERVAL;
    return child;
}

static void the_leak_is_the_first_sentence(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    scene_route(scene, "/pdf", 5, 200 * MT_MIB);
    scene_route(scene, "/cache", 900, MT_KIB)->kept_bytes = 8 * MT_MIB;
    mt_route *leak = scene_leak(scene, "/api/export", 80000, 412);
    assert_string_equal(kinds(scene), "growing spike plateau");
    assert_string_equal(scene->server.summary,
                        "GET /api/export is growing by about 412 B per request.");
    leak->leaks = true;
    assert_string_equal(kinds(scene), "growing spike plateau");
    assert_string_equal(scene->server.summary, "GET /api/export leaks about 412 B per request.");
    assert_string_equal(top(scene)->route_id, leak->id);
    assert_int_equal(scene->server.verdict, MT_GROWING);
    assert_int_equal(scene->server.growing_routes, 1);
}

static void a_cache_and_a_backend_raise_no_alarm(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    assert_string_equal(kinds(scene), "");
    assert_non_null(strstr(scene->server.summary, "No request"));
    scene_route(scene, "/cache", 900, MT_KIB)->kept_bytes = scene->server.kept_bytes = 8 * MT_MIB;
    scene_route(scene, "/proxied", 100, MT_KIB)->external_requests = 100;
    assert_string_equal(kinds(scene), "plateau external");
    assert_string_equal(
        scene->server.summary,
        "No route is growing inside httpd: after 1,000 requests, routes keep 8.00 MiB in all.");
    assert_int_equal(scene->server.verdict, MT_OK);
}

static void without_the_heap_probe_nothing_is_cleared(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    scene->server.probes.heap = MT_PROBE_OFF;
    scene_route(scene, "/a", 100, MT_KIB)->kept_bytes = MT_ABSENT;
    add_child(scene, 90 * MT_MIB)->unseen_bytes = 90 * MT_MIB;
    assert_string_equal(kinds(scene), "probes");
    assert_non_null(strstr(scene->server.summary, "cannot be told"));
    assert_int_equal(scene->server.growing_routes, MT_ABSENT);
    assert_int_equal(scene->server.live_bytes, MT_ABSENT);

    scene_route(scene, "/pdf", 5, 200 * MT_MIB)->kept_bytes = MT_ABSENT;
    assert_string_equal(kinds(scene), "spike probes");
    assert_string_equal(scene->server.summary, "GET /pdf takes up to 200 MiB in one request.");
}

static mt_snapshot *three_alike(apr_pool_t *pool)
{
    mt_snapshot *scene = scene_open(pool);
    scene_leak(scene, "/a", 9000, 1000);
    scene_leak(scene, "/b", 8000, 800);
    scene_leak(scene, "/c", 7000, 1300);
    return scene;
}

static void routes_that_grow_alike_point_to_a_module(void **state)
{
    mt_snapshot *scene = three_alike(*state);
    scene_route(scene, "/too-rare-to-tell", 20, MT_KIB);
    assert_string_equal(kinds(scene), "module");
    assert_null(top(scene)->route_id);
    scene_leak(scene, "/worse", 1000, 90000);
    assert_string_equal(kinds(scene), "growing module");
}

static void one_busy_clean_route_clears_the_modules(void **state)
{
    mt_snapshot *scene = three_alike(*state);
    scene_route(scene, "/clean", 2000, MT_KIB);
    assert_string_equal(kinds(scene), "growing growing growing");
}

static void a_reload_makes_no_module_guilty_and_clears_none(void **state)
{
    mt_snapshot *scene = three_alike(*state);
    MT_EACH (mt_route, route, scene->routes) {
        route->kept_bytes = 0;
        route->since_reload = "too early";
    }
    assert_string_equal(kinds(scene), "module");
    assert_non_null(strstr(scene->server.summary, "too early to tell"));
    scene_route(scene, "/clean", 2000, MT_KIB)->judged = true;
    assert_string_equal(kinds(scene), "growing growing growing");
}

static void a_spike_is_not_hidden_by_what_many_workers_keep(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *route = scene_route(scene, "/pdf", 500, 100 * MT_MIB);
    route->spikes = 50;
    route->kept_bytes = 50 * MT_MIB;
    route->kept_child_max_bytes = MT_MIB;
    assert_string_equal(kinds(scene), "spike");
    route->kept_child_max_bytes = route->kept_bytes;
    assert_string_equal(kinds(scene), "plateau");
}

static void two_leaks_in_one_application_are_two_leaks(void **state)
{
    mt_snapshot *scene = three_alike(*state);
    scene->routes->nelts = 2;
    assert_string_equal(kinds(scene), "growing growing");
}

static mt_snapshot *reloaded(apr_pool_t *pool, int reloads, int64_t bytes_each, int until)
{
    mt_snapshot *scene = scene_open(pool);
    for (int i = 0; i <= reloads; i++) {
        *(mt_generation *)mt_list_add(pool, &scene->parent.generations, &mt_generation_schema) =
            (mt_generation){i, SCENE_TIME, 3 * MT_MIB + mt_min(i, until) * bytes_each};
    }
    return scene;
}

static void a_parent_that_gains_at_every_reload_is_growing(void **state)
{
    mt_snapshot *scene = reloaded(*state, 12, 300000, 12);
    assert_string_equal(kinds(scene), "parent");
    assert_int_equal(scene->parent.growth_bytes_per_reload, 300000);
    assert_int_equal(scene->server.verdict, MT_GROWING);
}

static void a_parent_that_settles_is_not(void **state)
{
    for (int reloads = 0; reloads <= 30; reloads++) {
        assert_string_equal(kinds(reloaded(*state, reloads, MT_MIB, 4)), "");
        assert_string_equal(kinds(reloaded(*state, reloads, 8 * MT_KIB, reloads)), "");
    }
}

static void a_death_names_only_a_request_that_was_large(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_death *death = mt_list_add(*state, &scene->deaths, &mt_death_schema);
    *death = (mt_death){.time = SCENE_TIME - 30, .pid = 7, .anon_bytes = 80 * MT_MIB};
    mt_running *request = mt_list_add(*state, &death->running, &mt_running_schema);
    *request = (mt_running){"GET", "/big", 1, 70 * MT_MIB};
    assert_string_equal(kinds(scene), "death");
    assert_string_equal(scene->server.summary,
                        "Child 7 died 30 s ago at 80.0 MiB, while GET /big held 70.0 MiB.");

    request->bytes = MT_MIB;
    assert_string_equal(kinds(scene), "death");
    assert_string_equal(scene->server.summary, "Child 7 died 30 s ago at 80.0 MiB.");

    death->anon_bytes = 300 * MT_MIB;
    death->running_requests = 6;
    death->running_bytes = 288 * MT_MIB;
    request->bytes = 48 * MT_MIB;
    kinds(scene);
    assert_string_equal(scene->server.summary, "Child 7 died 30 s ago at 300 MiB, while 6 requests "
                                               "held 288 MiB together, mostly for GET /big.");

    death->time -= SCENE_WINDOW_SECONDS;
    assert_string_equal(kinds(scene), "");
}

static void a_killed_run_says_since_when_its_route_grew(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *leak = scene_leak(scene, "/leak", 80, MT_MIB);
    mt_run *run = mt_list_add(*state, &scene->previous_runs, &mt_run_schema);
    run->ended = MT_KILLED;
    run->until = SCENE_TIME - 60;
    leak->troubled_since = run->until - (int64_t)5 * 3600;
    run->routes = apr_array_copy(*state, scene->routes);
    apr_array_clear(scene->routes);
    assert_string_equal(kinds(scene), "killed");
    assert_non_null(strstr(APR_ARRAY_IDX(scene->findings, 0, mt_finding).evidence,
                           "GET /leak had been growing for about 5"));
}

static void size_without_live_memory_is_fragmentation(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_child *child = add_child(scene, 100 * MT_MIB);
    child->kept_bytes = 80 * MT_MIB;
    child->unseen_bytes = 20 * MT_MIB;
    assert_string_equal(kinds(scene), "");

    child->kept_bytes = 2 * MT_MIB;
    child->pool_cache_bytes = 78 * MT_MIB;
    assert_string_equal(kinds(scene), "fragmentation");
    assert_non_null(strstr(top(scene)->advice, "MaxMemFree"));
}

static void background_memory_and_a_coarse_ledger_are_told(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_child *child = add_child(scene, 20 * MT_MIB);
    child->background_bytes = MT_MIB;
    assert_string_equal(kinds(scene), "");
    child->background_bytes = 19 * MT_MIB;
    child->ledger_interval_bytes *= 2;
    assert_string_equal(kinds(scene), "background ledger");
}

static void blame_peak(mt_snapshot *scene, mt_route *route, const char *location)
{
    mt_culprit *culprit = mt_list_add(scene->routes->pool, &route->culprits, &mt_culprit_schema);
    culprit->kind = MT_AT_PEAK;
    culprit->location = location;
    culprit->bytes = route->max[MT_PEAK_BYTES];
}

static void a_spike_whose_memory_stays_is_named(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *once = scene_route(scene, "/once", 1, 60 * MT_MIB);
    once->kept_bytes = once->kept_child_max_bytes = 60 * MT_MIB;
    blame_peak(scene, once, "once.pl:2");
    assert_string_equal(kinds(scene), "plateau");
    assert_non_null(strstr(scene->server.summary,
                           "GET /once took 60.0 MiB in one request, at once.pl:2, and keeps"));
    mt_route *always = scene_route(scene, "/always", 5, 60 * MT_MIB);
    always->kept_bytes = always->kept_child_max_bytes = 60 * MT_MIB;
    assert_string_equal(kinds(scene), "spike plateau");
    assert_string_equal(top(scene)->route_id, always->id);
}

static void a_heavy_site_has_one_line_only_if_its_routes_agree(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    for (int i = 0; i < 8; i++) {
        const char *name = apr_psprintf(*state, "/page%d", i);
        blame_peak(scene, scene_route(scene, name, 5, 60 * MT_MIB), "plugin.php:6");
    }
    assert_string_equal(kinds(scene), "site");
    assert_non_null(strstr(scene->server.summary, "60.0 MiB in one request, at plugin.php:6."));
    blame_peak(scene, scene_route(scene, "/own", 5, 70 * MT_MIB), "own.php:2");
    assert_string_equal(kinds(scene), "site");
    assert_non_null(strstr(scene->server.summary,
                           "request. The heaviest is GET /own, with 70.0 MiB, at own.php:2."));
}

static void a_route_is_held_against_the_others(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    const mt_route *heavy = scene_route(scene, "/heavy", 1000, 50000);
    scene_conclude(scene);
    assert_int_equal(heavy->times_average, MT_ABSENT);
    const mt_route *light = scene_route(scene, "/light", 10, 1000);
    scene_conclude(scene);
    assert_int_equal(heavy->times_average, 50);
    assert_int_equal(light->times_average, 0);
}

/* A child whose size in MiB follows `size` for that many steps of ten seconds. */
static mt_child *add_curve(mt_snapshot *scene, int steps, int (*size)(int step))
{
    mt_child *child = add_child(scene, 0);
    child->anon_bytes = size(steps) * MT_MIB;
    child->anon_history = (mt_history){SCENE_TIME - 10 * steps, 10,
                                       apr_array_make(scene->routes->pool, 1, sizeof(int64_t))};
    for (int step = 0; step < steps; step++) {
        APR_ARRAY_PUSH(child->anon_history.bytes, int64_t) = size(step) * MT_MIB;
    }
    return child;
}

static int leaking(int step)
{
    return 20 + 10 * step + (step == 7 ? 900 : 0);
}

static int leaking_late(int step)
{
    return 100 + 10 * (step > 30 ? step - 30 : 0);
}

static int warming_up(int step)
{
    return 300 - 1000 / (step + 5);
}

static int collecting(int step)
{
    return 50 + 20 * (step % 16);
}

static int stepping(int step)
{
    return step < 20 ? 50 : 400;
}

static void a_worker_that_rises_evenly_is_growing(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_child *child = add_curve(scene, 30, leaking);
    assert_string_equal(kinds(scene), "worker");
    assert_int_equal(scene->server.verdict, MT_GROWING);
    assert_string_equal(
        scene->server.summary,
        "Child 101 is growing steadily, by 3.52 GiB an hour, and where is not known.");
    child->background_bytes = 280 * MT_MIB;
    assert_string_equal(kinds(scene), "worker background");
    assert_non_null(strstr(scene->server.summary, "outside any request"));

    scene = scene_open(*state);
    add_curve(scene, 60, leaking_late);
    assert_string_equal(kinds(scene), "worker");
}

static void warm_up_garbage_and_a_step_are_not(void **state)
{
    for (int steps = 0; steps < 64; steps++) {
        mt_snapshot *scene = scene_open(*state);
        add_curve(scene, steps, warming_up);
        add_curve(scene, steps, stepping);
        add_curve(scene, steps < 16 ? 0 : steps, collecting); /* once it has collected */
        assert_string_equal(kinds(scene), "");
    }
}

static void only_a_leak_of_its_size_explains_a_worker(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    add_curve(scene, 30, leaking);
    scene_leak(scene, "/small", 10000, 100);
    assert_string_equal(kinds(scene), "worker growing");
    scene_leak(scene, "/large", 10000, 30000);
    assert_string_equal(kinds(scene), "growing growing");
}

static void an_inspection_tells_garbage_and_free_space_from_growth(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    const mt_child *child = add_curve(scene, 30, leaking);
    mt_inspection *heap = mt_list_add(*state, &scene->inspections, &mt_inspection_schema);
    *heap = (mt_inspection){.pid = child->pid,
                            .anon_bytes = child->anon_bytes,
                            .reachable_bytes = 20 * MT_MIB,
                            .garbage_bytes = 200 * MT_MIB,
                            .free_bytes = 900 * MT_MIB};
    scene->sizing.concurrency = 10;
    assert_string_equal(kinds(scene), "garbage fragmentation");
    const mt_finding *arenas = mt_list_item(scene->findings, 1);
    assert_non_null(strstr(arenas->text, "100 MiB is free space"));
    assert_non_null(strstr(arenas->advice, "MALLOC_ARENA_MAX=2"));
    assert_non_null(strstr(arenas->advice, "80.0 MiB"));
}

static void a_plateau_counts_by_its_part_of_the_worker(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    add_child(scene, 200 * MT_MIB)->background_bytes = 60 * MT_MIB;
    mt_route *route = scene_route(scene, "/login", 2, MT_MIB);
    route->kept_bytes = route->kept_child_max_bytes = 3 * MT_MIB;
    assert_string_equal(kinds(scene), "background");
    route->kept_bytes = route->kept_child_max_bytes = 40 * MT_MIB;
    assert_string_equal(kinds(scene), "background plateau");
    route->kept_bytes = route->kept_child_max_bytes = 100 * MT_MIB;
    assert_string_equal(kinds(scene), "plateau background");
}

static void a_spike_tells_what_its_threads_keep(void **state)
{
    mt_snapshot *scene = scene_open(*state);
    mt_route *route = scene_route(scene, "/pdf", 500, 20 * MT_MIB);
    route->kept_bytes = route->kept_child_max_bytes = 160 * MT_MIB;
    scene->sizing.threads_per_child = 8;
    assert_string_equal(kinds(scene), "spike");
    assert_string_equal(scene->server.summary,
                        "GET /pdf takes up to 20.0 MiB in one request. It also keeps 160 MiB, as "
                        "if each thread keeps its last response.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(the_leak_is_the_first_sentence),
        MT_POOL_TEST(a_cache_and_a_backend_raise_no_alarm),
        MT_POOL_TEST(without_the_heap_probe_nothing_is_cleared),
        MT_POOL_TEST(routes_that_grow_alike_point_to_a_module),
        MT_POOL_TEST(one_busy_clean_route_clears_the_modules),
        MT_POOL_TEST(a_reload_makes_no_module_guilty_and_clears_none),
        MT_POOL_TEST(a_spike_is_not_hidden_by_what_many_workers_keep),
        MT_POOL_TEST(two_leaks_in_one_application_are_two_leaks),
        MT_POOL_TEST(a_parent_that_gains_at_every_reload_is_growing),
        MT_POOL_TEST(a_parent_that_settles_is_not),
        MT_POOL_TEST(a_death_names_only_a_request_that_was_large),
        MT_POOL_TEST(a_killed_run_says_since_when_its_route_grew),
        MT_POOL_TEST(size_without_live_memory_is_fragmentation),
        MT_POOL_TEST(background_memory_and_a_coarse_ledger_are_told),
        MT_POOL_TEST(a_spike_whose_memory_stays_is_named),
        MT_POOL_TEST(a_heavy_site_has_one_line_only_if_its_routes_agree),
        MT_POOL_TEST(a_worker_that_rises_evenly_is_growing),
        MT_POOL_TEST(warm_up_garbage_and_a_step_are_not),
        MT_POOL_TEST(only_a_leak_of_its_size_explains_a_worker),
        MT_POOL_TEST(an_inspection_tells_garbage_and_free_space_from_growth),
        MT_POOL_TEST(a_plateau_counts_by_its_part_of_the_worker),
        MT_POOL_TEST(a_spike_tells_what_its_threads_keep),
        MT_POOL_TEST(a_route_is_held_against_the_others)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
