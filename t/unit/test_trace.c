#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "account/trace.h"
#include "model/trace_nodes.h"
#include "model/schema.h"

static mt_tracer tracer;
static mt_meter meter;

static void begin(void)
{
    meter = (mt_meter){0};
    mt_tracer_start(&tracer, &meter, 0);
    mt_tracer_open(&tracer, 1, MT_SPAN_PHASE, "handler", 1);
}

static void change_heap(int64_t bytes)
{
    meter.heap_bytes += mt_max(bytes, 0);
    meter.heap_held += bytes;
    meter.peak_bytes = mt_max(meter.peak_bytes, meter.heap_held);
}

static void open_span(uintptr_t key, const char *name)
{
    mt_tracer_mark(&tracer, &meter, 0);
    mt_tracer_open(&tracer, key, MT_SPAN_SPAN, name, 1);
}

static void close_span(uintptr_t key)
{
    mt_tracer_mark(&tracer, &meter, 0);
    mt_tracer_close(&tracer, key);
}

static const mt_span *handler(apr_pool_t *pool)
{
    static const int64_t measured[MT_MEASURE_COUNT];
    close_span(0);
    return (const mt_span *)mt_trace_spans(tracer.nodes, tracer.count, measured, pool)->elts;
}

static const mt_span *named(const mt_span *span, const char *name)
{
    const mt_span *found = strcmp(span->name, name) ? NULL : span;
    MT_EACH (const mt_span, child, span->spans) {
        found = found ? found : named(child, name);
    }
    return found;
}

static int64_t openings(const mt_span *span)
{
    int64_t count = span->count;
    MT_EACH (const mt_span, child, span->spans) {
        count += openings(child);
    }
    return count;
}

static void a_peak_is_above_what_was_held_before(void **state)
{
    begin();
    change_heap(5000);
    change_heap(-4000);
    open_span(2, "outer");
    change_heap(100);
    open_span(3, "inner");
    change_heap(700);
    change_heap(-700);
    const mt_span *root = handler(*state), *outer = named(root, "outer");
    assert_int_equal(named(root, "inner")->total.peak_bytes, 700);
    assert_true(outer->total.peak_bytes == 800 && outer->self.peak_bytes == 100);
    assert_true(outer->total.heap_bytes == 800 && outer->self.heap_bytes == 100);
    assert_true(root->total.peak_bytes == 5000 && mt_meter_peak(&meter) == 5000);
}

/* Random trees, far larger and deeper than the tracer has room for. */
static void a_full_tree_loses_no_byte_and_names_the_heavy_part(void **state)
{
    for (unsigned seed = 1; seed <= 30; seed++) {
        unsigned random = seed;
        int64_t opened = 1, heavy_step = rand_r(&random) % 3000;
        begin();
        for (int step = 0; step < 3000; step++) {
            if (step == heavy_step) {
                close_span(tracer.depth > 1 ? tracer.frames[1].key : 2);
            }
            int number = rand_r(&random);
            open_span(2 + (uintptr_t)number % (5 * seed),
                      step == heavy_step ? "heavy" : apr_itoa(*state, number % 500));
            opened++;
            int64_t bytes = step == heavy_step ? 1000000000 : number % 1000;
            change_heap(bytes);
            change_heap(-bytes);
            close_span(2 + (uintptr_t)rand_r(&random) % (5 * seed));
        }
        const mt_span *root = handler(*state);
        assert_int_equal(root->total.heap_bytes, meter.heap_bytes);
        assert_int_equal(openings(root) + tracer.dropped, opened);
        assert_int_equal(named(root, "heavy")->self.peak_bytes, 1000000000);
    }
}

static void reported_spans_nest_by_depth_and_stay_out_of_our_sums(void **state)
{
    begin();
    mt_tracer_report(&tracer, 0, "first", 1, &(mt_span_figures){.heap_bytes = 50});
    mt_tracer_report(&tracer, 0, "page", 1, &(mt_span_figures){.heap_bytes = 50});
    mt_tracer_report(&tracer, 1, "list", 1, &(mt_span_figures){.heap_bytes = 20});
    mt_tracer_report(&tracer, 9, "row", 7, &(mt_span_figures){.heap_bytes = 5});
    const mt_span *root = handler(*state);
    assert_int_equal(root->total.heap_bytes, 0);
    assert_int_equal(named(root, "page")->self.heap_bytes, 30);
    assert_int_equal(named(named(root, "list"), "row")->count, 7);
}

static void the_reports_of_like_includes_fold(void **state)
{
    begin();
    for (int i = 1; i <= 300; i++) {
        mt_tracer_report(&tracer, 0, "list", 1, &(mt_span_figures){.peak_bytes = i, .micros = 2});
        mt_tracer_report(&tracer, 1, "row", 3, &(mt_span_figures){.micros = i % 2 ? 1 : MT_ABSENT});
        mt_tracer_report(&tracer, 0, "footer", 1, &(mt_span_figures){0});
    }
    const mt_span *root = handler(*state), *list = named(root, "list");
    assert_int_equal(mt_length(root->spans), 2);
    assert_int_equal(list->total.micros, 600);
    assert_int_equal(list->total.peak_bytes, 300);
    assert_int_equal(named(list, "row")->count, 900);
    assert_int_equal(named(list, "row")->total.micros, MT_ABSENT);
    assert_int_equal(tracer.dropped, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(a_peak_is_above_what_was_held_before),
        MT_POOL_TEST(a_full_tree_loses_no_byte_and_names_the_heavy_part),
        MT_POOL_TEST(the_reports_of_like_includes_fold),
        MT_POOL_TEST(reported_spans_nest_by_depth_and_stay_out_of_our_sums)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
