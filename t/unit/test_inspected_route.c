/* How long an inspection's word stands against the growth rule's. */
#include "unit.h"

#include "store/inspected_route.h"

static const mt_growth_state SUSPECTING = {.is_suspected = true};

static void clear(mt_inspected_route *route, int64_t garbage_bytes)
{
    mt_route_note note = {
        .trend = MT_ROUTE_CLEAR, .garbage_bytes = garbage_bytes, .other_bytes = MT_MIB};
    mt_inspected_route_add(route, &SUSPECTING, &note, 0, 1);
}

static bool is_suspected_at(mt_inspected_route *route, int64_t kept_bytes)
{
    mt_inspected_route_weigh(route, true, kept_bytes);
    return mt_inspected_answer(route, &SUSPECTING).is_suspected;
}

static void an_inspection_just_after_a_collection_leaves_room_for_garbage(void **state)
{
    mt_inspected_route route = {0};
    clear(&route, 20 * MT_MIB);
    clear(&route, 2 * MT_MIB);
    assert_false(is_suspected_at(&route, 35 * MT_MIB));
    assert_true(is_suspected_at(&route, 45 * MT_MIB));
}

static void garbage_that_came_once_does_not_hide_a_leak_for_ever(void **state)
{
    mt_inspected_route route = {0};
    clear(&route, 200 * MT_MIB);
    for (int i = 0; i < 20; i++) {
        clear(&route, 2 * MT_MIB);
    }
    assert_true(is_suspected_at(&route, 35 * MT_MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_inspection_just_after_a_collection_leaves_room_for_garbage),
        cmocka_unit_test(garbage_that_came_once_does_not_hide_a_leak_for_ever)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
