/* The shared profile table: what goes in comes out, within bounds, whatever else is in it. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "account/sampling.h"
#include "model/profile_groups.h"
#include "store/profile_table.h"

static mt_profile_writer new_table(apr_pool_t *pool)
{
    mt_profile_table *table = apr_pcalloc(pool, sizeof *table);
    mt_profile_table_cover(table, apr_time_now(), 1);
    return (mt_profile_writer){table, mt_profile_table_epoch(table)};
}

static mt_profile *read_back(apr_pool_t *pool, mt_profile_writer from)
{
    return mt_profile_table_read(pool, from.table, 0);
}

static int64_t total(const mt_profile *profile, mt_amount amount)
{
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    return totals[amount];
}

/* Two blocks of 500 bytes, from `offset` in mod_a.so. */
static mt_site_id add_sample(mt_profile_writer to, uint32_t offset)
{
    mt_stack stack;
    mt_stack_empty(&stack);
    int module = mt_stack_add_text(&stack, "/lib/mod_a.so", PATH_MAX);
    mt_stack_add_frame(&stack, false, module, mt_stack_add_text(&stack, "12ab", 4), offset);
    mt_stack_add_frame(&stack, false, mt_stack_add_text(&stack, "/bin/httpd", PATH_MAX), 0, 0x10);
    const mt_route_key key = {"site", "GET", "a", "/a"};
    const mt_stored_site site = {
        {.stack = mt_profile_store_stack(to, &stack), .kind = MT_HEAP, .size_bits = 9},
        mt_profile_store_route(to, &key)};
    return mt_profile_store_sample(to, &site, 2, 1000, 500);
}

static void retain(mt_profile_writer in, int share, int32_t pid, mt_site_id site, int64_t bytes)
{
    in.table->shares[share].pid = pid;
    in.table->shares[share].site = site;
    in.table->shares[share].bytes[MT_KEPT_HEAP] = bytes;
}

static void like_samples_are_one_site(void **state)
{
    mt_profile_writer to = new_table(*state);
    add_sample(to, 0x20);
    retain(to, 0, 7, add_sample(to, 0x20), 500);
    const mt_profile *profile = read_back(*state, to);
    assert_int_equal(profile->sites->nelts, 1);
    const mt_site *site = mt_profile_site(profile, 0);
    assert_memory_equal(site->amounts, ((int64_t[]){4, 2000, 1, 500}), sizeof(int64_t[4]));
    assert_string_equal(mt_site_facet(*state, site, MT_FACET_LOCATION), "mod_a.so+0x20");
    assert_string_equal(mt_site_facet(*state, site, MT_FACET_ROUTE), "GET /a");
    assert_string_equal(site->frames[0]->binary->build_id, "12ab");
    assert_string_equal(site->frames[1]->function, "httpd+0x10");
}

static void retained_bytes_go_with_their_child(void **state)
{
    mt_profile_writer to = new_table(*state);
    retain(to, 0, 7, add_sample(to, 0x20), 500);
    retain(to, 1, 8, add_sample(to, 0x20), 1000);
    mt_profile_table_forget(to.table, 7);
    assert_int_equal(total(read_back(*state, to), MT_RETAINED_BYTES), 1000);
    assert_int_equal(total(read_back(*state, to), MT_ALLOCATED_BYTES), 2000);
}

static void a_full_table_keeps_its_total_until_a_reset_makes_room(void **state)
{
    enum { SAMPLES = 2 * MT_CALLS };
    mt_profile_writer before = new_table(*state);
    for (uint32_t i = 0; i < SAMPLES; i++) {
        retain(before, 0, 7, add_sample(before, i), 500);
    }
    assert_int_equal(total(read_back(*state, before), MT_ALLOCATED_BYTES), SAMPLES * 1000);

    mt_profile_table_reset(before.table);
    mt_profile_writer after = {before.table, mt_profile_table_epoch(before.table)};
    assert_int_equal(add_sample(before, 1).epoch, 0);
    assert_int_not_equal(add_sample(after, SAMPLES).number, 0);
    assert_int_equal(total(read_back(*state, after), MT_ALLOCATED_BYTES), 1000);
    assert_int_equal(total(read_back(*state, after), MT_RETAINED_BYTES), 0);
}

static void a_string_is_stored_only_once_seen_twice_and_only_its_start(void **state)
{
    static const char secret[] = "password=correct horse battery staple";
    for (int shows = 0; shows <= 1; shows++) {
        mt_profile_writer to = new_table(*state);
        assert_int_equal(mt_profile_store_string(to, secret, strlen(secret), shows), 0);
        assert_null(memmem(to.table, sizeof *to.table, "pass", strlen("pass")));
        assert_int_not_equal(mt_profile_store_string(to, secret, strlen(secret), shows), 0);
        assert_int_equal(!!memmem(to.table, sizeof *to.table, "pass", strlen("pass")), shows);
        assert_null(memmem(to.table, sizeof *to.table, "horse", strlen("horse")));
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
        mt_profile_writer to = new_table(*state);
        for (uint32_t i = 0; i < 1000; i++) {
            retain(to, (int)i, 7, add_sample(to, i), 500);
        }
        for (size_t i = 0; i < scribbles; i++) {
            size_t at = (size_t)(mt_random(&random) * (double)(sizeof *to.table - 1));
            ((uint8_t *)to.table)[at] = (uint8_t)(mt_random(&random) * UINT8_MAX);
        }
        to.epoch = mt_profile_table_epoch(to.table);
        add_sample(to, 0);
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
        MT_POOL_TEST(retained_bytes_go_with_their_child),
        MT_POOL_TEST(a_full_table_keeps_its_total_until_a_reset_makes_room),
        MT_POOL_TEST(a_string_is_stored_only_once_seen_twice_and_only_its_start),
        MT_POOL_TEST(a_half_written_item_is_absent_until_written_again),
        MT_POOL_TEST(scribbles_are_read_within_bounds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
