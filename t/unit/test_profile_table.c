/* The shared profile table: what goes in comes out, within bounds, whatever else is in it. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "account/sampling.h"
#include "model/profile_groups.h"
#include "store/profile_table.h"

static const mt_route_key KEY = {"site", "GET", "a", "/a"};

static mt_profile_table *new_table(apr_pool_t *pool)
{
    return apr_pcalloc(pool, sizeof(mt_profile_table));
}

static mt_profile *read_back(apr_pool_t *pool, mt_profile_table *table)
{
    return mt_profile_table_read(pool, table, MT_ALLOCATION_PROFILE, 0);
}

static int64_t total(const mt_profile *profile, mt_amount amount)
{
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    return totals[amount];
}

/* Two blocks of 500 bytes, from `offset` in mod_a.so. */
static mt_sample sample_at(const mt_profile_table *table, uint32_t offset, int64_t retained_bytes)
{
    mt_sample sample = {.kind = MT_HEAP,
                        .weight = 1000,
                        .epoch = mt_profile_table_epoch(table),
                        .size_bits = 9,
                        .count = 2,
                        .retained = {.site = 1, .bytes = retained_bytes}};
    mt_stack *stack = &sample.stack;
    mt_stack_empty(stack);
    int module = mt_stack_add_text(stack, "/lib/mod_a.so", PATH_MAX);
    mt_stack_add_frame(stack, false, module, mt_stack_add_text(stack, "12ab", 4), offset);
    mt_stack_add_frame(stack, false, mt_stack_add_text(stack, "/bin/httpd", PATH_MAX), 0, 0x10);
    return sample;
}

static void add(mt_profile_table *table, int32_t worker, uint32_t offset, int64_t retained_bytes)
{
    mt_sample sample = sample_at(table, offset, retained_bytes);
    mt_profile_table_add(table, &sample, &KEY, worker, 1);
}

static void like_samples_are_one_site(void **state)
{
    mt_profile_table *to = new_table(*state);
    add(to, 7, 0x20, 1000);
    add(to, 7, 0x20, 500);
    const mt_profile *profile = read_back(*state, to);
    assert_int_equal(profile->sites->nelts, 1);
    const mt_site *site = mt_profile_site(profile, 0);
    assert_memory_equal(site->amounts, ((int64_t[]){4, 2000, 1, 500}), sizeof(int64_t[4]));
    assert_string_equal(mt_site_facet(*state, site, MT_FACET_LOCATION), "mod_a.so+0x20");
    assert_string_equal(mt_site_facet(*state, site, MT_FACET_ROUTE), "GET /a");
    assert_string_equal(site->frames[0]->binary->build_id, "12ab");
    assert_string_equal(site->frames[1]->function, "httpd+0x10");
}

static void a_name_is_a_pools_tag_or_an_objects_class(void **state)
{
    mt_profile_table *to = new_table(*state);
    mt_sample sample = sample_at(to, 0x20, 0);
    apr_cpystrn(sample.class_name, "Order", sizeof sample.class_name);
    for (int i = 0; i < 3; i++) {
        sample.kind = i ? MT_SCRIPT : MT_POOL;
        mt_profile_table_add(to, &sample, &KEY, 7, 1);
    }
    const mt_profile *profile = read_back(*state, to);
    const apr_array_header_t *classes =
        mt_profile_groups(profile, &(mt_breakdown){1, {MT_FACET_CLASS}}, MT_ALLOCATED_BYTES);
    const apr_array_header_t *kinds =
        mt_profile_groups(profile, &(mt_breakdown){1, {MT_FACET_KIND}}, MT_ALLOCATED_BYTES);
    assert_int_equal(classes->nelts, 1);
    assert_string_equal(APR_ARRAY_IDX(classes, 0, mt_group).name, "Order");
    assert_int_equal(APR_ARRAY_IDX(classes, 0, mt_group).amounts[MT_ALLOCATED_BYTES], 2000);
    assert_string_equal(APR_ARRAY_IDX(kinds, 0, mt_group).name, "script");
    assert_string_equal(APR_ARRAY_IDX(kinds, 1, mt_group).name, "pool:Order");
}

static void retained_bytes_follow_their_worker_and_go_with_it(void **state)
{
    mt_profile_table *to = new_table(*state);
    add(to, 7, 0x20, 500);
    add(to, -7, 0x20, 1000);
    mt_sample update = {.kind = MT_RETAINED, .epoch = 1, .retained = {.site = 1, .bytes = 700}};
    mt_profile_table_add(to, &update, NULL, -7, 1);
    mt_profile_table_add(to, &update, NULL, 9, 1); /* which has sent no such site */
    assert_int_equal(total(read_back(*state, to), MT_RETAINED_BYTES), 1200);
    mt_profile_table_forget(to, 7);
    assert_int_equal(total(read_back(*state, to), MT_RETAINED_BYTES), 700);
    assert_int_equal(total(read_back(*state, to), MT_ALLOCATED_BYTES), 2000);

    /* The worker's number has passed to a site of a route that is not wanted. */
    mt_sample unwanted = sample_at(to, 0x30, 900);
    mt_profile_table_add(to, &unwanted, NULL, -7, 1);
    mt_profile_table_add(to, &update, NULL, -7, 1);
    assert_int_equal(total(read_back(*state, to), MT_RETAINED_BYTES), 0);
}

static void a_full_table_keeps_its_total_until_a_reset_makes_room(void **state)
{
    enum { SAMPLES = 2 * MT_STORED_CALLS };
    mt_profile_table *to = new_table(*state);
    for (uint32_t i = 0; i < SAMPLES; i++) {
        add(to, 7, i, 500);
    }
    assert_int_equal(total(read_back(*state, to), MT_ALLOCATED_BYTES), SAMPLES * 1000);

    mt_sample late = sample_at(to, 1, 500);
    mt_profile_table_reset(to);
    mt_profile_table_add(to, &late, &KEY, 7, 1);
    add(to, 8, SAMPLES, 0);
    assert_int_equal(mt_profile_site(read_back(*state, to), 0)->frames[0]->offset, SAMPLES);
    assert_int_equal(total(read_back(*state, to), MT_ALLOCATED_BYTES), 1000);
    assert_int_equal(total(read_back(*state, to), MT_RETAINED_BYTES), 0);
}

static void a_string_is_described_only_once_seen_twice_and_only_its_start(void **state)
{
    static const char secret[] = "password=correct horse battery staple";
    for (int shows = 0; shows <= 1; shows++) {
        mt_profile_table *to = new_table(*state);
        char label[MT_LABEL_SIZE] = "";
        mt_profile_table_describe(to, secret, strlen(secret), shows, label);
        assert_string_equal(label, "");
        mt_profile_table_describe(to, secret, strlen(secret), shows, label);
        assert_non_null(strstr(label, "37 bytes"));
        assert_int_equal(!!strstr(label, "pass"), shows);
        assert_null(strstr(label, "horse"));
        assert_null(memmem(to, sizeof *to, "pass", strlen("pass")));
    }
}

static void a_half_written_item_is_absent_until_written_again(void **state)
{
    MT_INTERNED(int64_t, 8) storage = {0};
    const mt_interned set = MT_INTERNED_IN(storage, 1);
    int64_t record = 42, copy = 0;
    uint32_t number = mt_intern(set, &record);
    storage.items[number - 1] = 0;
    assert_false(mt_interned_get(set, number, &copy));
    assert_int_equal(mt_intern(set, &record), number);
    assert_true(mt_interned_get(set, number, &copy));
    assert_int_equal(copy, 42);
}

static void scribbles_are_read_within_bounds(void **state)
{
    uint64_t random = 1;
    for (size_t scribbles = 1000; scribbles <= 10000000; scribbles *= 10) {
        mt_profile_table *to = new_table(*state);
        for (uint32_t i = 0; i < 1000; i++) {
            add(to, (int32_t)i + 1, i, 500);
        }
        for (size_t i = 0; i < scribbles; i++) {
            size_t at = (size_t)(mt_random(&random) * (double)(sizeof *to - 1));
            ((uint8_t *)to)[at] = (uint8_t)(mt_random(&random) * UINT8_MAX);
        }
        add(to, 7, 0, 500);
        const mt_profile *profile = read_back(*state, to);
        assert_in_range(profile->sites->nelts, 0, MT_SITES + 1);
        for (int i = 0; i < profile->sites->nelts; i++) {
            assert_in_range(mt_profile_site(profile, i)->depth, 0, MT_STACK_DEPTH + 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(like_samples_are_one_site),
        MT_POOL_TEST(a_name_is_a_pools_tag_or_an_objects_class),
        MT_POOL_TEST(retained_bytes_follow_their_worker_and_go_with_it),
        MT_POOL_TEST(a_full_table_keeps_its_total_until_a_reset_makes_room),
        MT_POOL_TEST(a_string_is_described_only_once_seen_twice_and_only_its_start),
        MT_POOL_TEST(a_half_written_item_is_absent_until_written_again),
        MT_POOL_TEST(scribbles_are_read_within_bounds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
