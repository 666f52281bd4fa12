/* The ring delivers each message whole and in order, or counts it as dropped. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "dice.h"
#include "store/ring.h"
#include "unit.h"

enum { WRITERS = 4, EACH = 20000, LATER = 2 * APR_USEC_PER_SEC };

static mt_ring ring;
static mt_ring_reader reader;
static mt_message message;

static int empty_ring(void **unused)
{
    memset(&ring, 0, sizeof ring);
    reader = (mt_ring_reader){.ring = &ring};
    return 0;
}

static mt_put_result put(const char *text)
{
    return mt_ring_put(&ring, MT_MESSAGE_REQUEST, text, strlen(text) + 1);
}

static const char *take(apr_time_t now)
{
    return mt_ring_take(&reader, &message, now) ? message.bytes : "nothing";
}

static void test_a_full_ring_drops_and_counts(void **unused)
{
    static char longest[MT_LONGEST_MESSAGE + 1];
    assert_int_equal(mt_ring_put(&ring, MT_MESSAGE_REQUEST, longest, sizeof longest),
                     MT_PUT_DROPPED);
    for (int i = 0; i < MT_RING_CELLS + 7; i++) {
        put("one cell");
    }
    assert_int_equal(ring.dropped, 8);
    for (int i = 0; i < MT_RING_CELLS; i++) {
        assert_string_equal(take(1), "one cell");
    }
    assert_string_equal(take(1), "nothing");
}

static void test_a_dead_writer_costs_only_its_own_message(void **unused)
{
    put("before");
    put("of a writer that was killed before it had stamped this message of two cells");
    put("after");
    ring.cells[1].stamp = 0;
    assert_string_equal(take(1), "before");
    assert_string_equal(take(1), "nothing");
    assert_string_equal(take(2), "nothing");
    assert_int_equal(ring.dropped, 0);
    take(LATER);
    assert_string_equal(take(LATER), "after");
    assert_int_equal(ring.dropped, 1);
}

static void test_a_message_that_a_late_writer_has_written_over_is_not_delivered(void **unused)
{
    put("overwritten");
    put("whole");
    ring.cells[0].start[3] = 'X';
    assert_string_equal(take(1), "nothing");
    assert_string_equal(take(1), "whole");
    assert_int_equal(ring.dropped, 1);
}

static void test_only_a_sleeping_reader_or_a_batch_costs_a_system_call(void **unused)
{
    assert_true(mt_ring_rest(&ring, true));
    assert_int_equal(put("first"), MT_PUT_WAKE_READER);
    assert_int_equal(put("second"), MT_PUT_DONE);
    assert_false(mt_ring_rest(&ring, false));
    int wakes = 0;
    for (int i = 0; i < 10000; i++) {
        wakes += put("more") == MT_PUT_WAKE_READER;
    }
    assert_int_equal(wakes, 1);
}

static void test_a_reader_that_keeps_up_leaves_most_cells_untouched(void **unused)
{
    for (int i = 0; i < 3 * MT_RING_CELLS; i++) {
        put("next");
        assert_string_equal(take(1), "next");
        mt_ring_rest(&ring, false);
    }
    assert_int_equal(ring.cells[MT_RING_CELLS / 8].stamp, 0);
}

static void test_it_works_again_after_scribbles(void **unused)
{
    dice with = dice_for(1);
    for (int round = 0; round < 20; round++) {
        ring.head = (uint64_t)roll(&with, INT64_MAX >> round);
        ring.tail = (uint64_t)roll(&with, INT64_MAX >> round);
        for (apr_time_t now = 1; now < 4 * LATER; now += LATER) {
            take(now);
        }
        put("sound");
        assert_string_equal(take(1), "sound");
    }
}

static size_t length_of(int number)
{
    return 2 + (size_t)number * 7919 % (number % 100 ? 80 : MT_LONGEST_MESSAGE / sizeof(int) - 2);
}

static void *write_numbered(void *writer)
{
    int words[MT_LONGEST_MESSAGE / sizeof(int)] = {*(int *)writer};
    for (int number = 1; number <= EACH; number++) {
        for (size_t i = 1; i < length_of(number); i++) {
            words[i] = number;
        }
        mt_ring_put(&ring, MT_MESSAGE_REQUEST, words, length_of(number) * sizeof *words);
    }
    return NULL;
}

static void test_writers_at_once_lose_nothing_uncounted(void **unused)
{
    pthread_t threads[WRITERS];
    int names[WRITERS], last[WRITERS] = {0}, delivered = 0;
    for (int i = 0; i < WRITERS; i++) {
        names[i] = i;
        pthread_create(&threads[i], NULL, write_numbered, &names[i]);
    }
    for (apr_time_t start = apr_time_now(); delivered + ring.dropped < WRITERS * EACH;) {
        assert_true(apr_time_now() - start < apr_time_from_sec(60));
        if (!mt_ring_take(&reader, &message, 1)) {
            mt_ring_rest(&ring, false);
            continue;
        }
        const int *words = (const int *)message.bytes;
        assert_true(words[1] > last[words[0]]);
        assert_int_equal(message.size, length_of(words[1]) * sizeof *words);
        assert_int_equal(words[length_of(words[1]) - 1], words[1]);
        last[words[0]] = words[1];
        delivered++;
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(delivered + ring.dropped, WRITERS * EACH);
    assert_true(delivered > 0);
}

#define TEST(test) cmocka_unit_test_setup(test, empty_ring)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_full_ring_drops_and_counts),
        TEST(test_a_dead_writer_costs_only_its_own_message),
        TEST(test_a_message_that_a_late_writer_has_written_over_is_not_delivered),
        TEST(test_only_a_sleeping_reader_or_a_batch_costs_a_system_call),
        TEST(test_a_reader_that_keeps_up_leaves_most_cells_untouched),
        TEST(test_it_works_again_after_scribbles),
        TEST(test_writers_at_once_lose_nothing_uncounted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
