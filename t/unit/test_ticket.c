/* A ticket as text. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "base/ticket.h"

static void the_largest_fits_and_is_read_back(void **state)
{
    mt_ticket written, read;
    char text[MT_TICKET_TEXT_SIZE];
    memset(&written, UINT8_MAX, sizeof written);
    mt_ticket_write(&written, text);
    assert_int_equal(strlen(text), sizeof text - 1);
    assert_true(mt_ticket_read(&read, text));
    assert_memory_equal(&read, &written, sizeof read);
}

static void one_with_few_orders_is_short(void **state)
{
    mt_ticket read, written = {.id = {0x100000007, UINT64_MAX},
                               .route = {UINT64_MAX, UINT64_MAX, 0x1000000000000000},
                               .orders.greedy_bytes = 16 << 20};
    char text[MT_TICKET_TEXT_SIZE];
    mt_ticket_write(&written, text);
    assert_in_range(strlen(text), 1, 110);
    assert_true(mt_ticket_read(&read, text));
    assert_memory_equal(&read, &written, sizeof read);
}

static void any_other_text_is_refused(void **state)
{
    mt_ticket read;
    char text[MT_TICKET_TEXT_SIZE], changed[3 * MT_TICKET_TEXT_SIZE];
    mt_ticket_write(&(mt_ticket){0}, text);
    assert_false(mt_ticket_read(&read, text));

    mt_ticket_write(&(mt_ticket){.id = {UINT64_MAX, 7}}, text);
    for (int length = 0; text[length]; length++) {
        (void)snprintf(changed, sizeof changed, "%.*s", length, text);
        assert_false(mt_ticket_read(&read, changed));
        (void)snprintf(changed, sizeof changed, "%.*sq%s", length, text, text + length + 1);
        assert_false(mt_ticket_read(&read, changed));
    }
    (void)snprintf(changed, sizeof changed, "%.2sb%s", text, text + 2); /* a 17th digit */
    assert_false(mt_ticket_read(&read, changed));
    (void)snprintf(changed, sizeof changed, "%s, %s", text, text); /* two headers, joined */
    assert_false(mt_ticket_read(&read, changed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_largest_fits_and_is_read_back),
                                       cmocka_unit_test(one_with_few_orders_is_short),
                                       cmocka_unit_test(any_other_text_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
