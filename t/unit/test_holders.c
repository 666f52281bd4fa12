/* The walk and the holders, on a heap of toy objects; and holders' trends. */
#include "unit.h"

#include <string.h>

#include "inspect/comparison.h"

enum { MODULE = 1, LIST, RECORD, LINK, OWN_BYTES = 100 };

typedef struct toy {
    int class, count;
    const char *name; /* a module's, or that of the attribute which it is */
    struct toy **references;
} toy;

static apr_pool_t *heap;
static toy *root, *dead;

static int open_heap(void **state)
{
    int failed = mt_unit_open_pool(state);
    heap = *state;
    return failed;
}

static toy *make(int class, const char *name, int room)
{
    toy *made = apr_palloc(heap, sizeof *made);
    *made = (toy){class, 0, name, apr_pcalloc(heap, ((size_t)room + 1) * sizeof(toy *))};
    return made;
}

static toy *add(toy *to, toy *item)
{
    return to->references[to->count++] = item;
}

static toy *list_of(const char *name, int count)
{
    toy *list = make(LIST, name, count + 1);
    while (count--) {
        add(list, make(RECORD, NULL, 0));
    }
    return list;
}

static bool explore(mt_graph *graph)
{
    mt_graph_add_root(graph, (mt_value)root, MT_TOP_NODE, MT_NAMESPACE);
    mt_graph_walk(graph);
    if (dead) {
        mt_graph_walk_garbage(graph, (mt_value)dead);
    }
    return true;
}

static mt_object_facts facts(mt_value object)
{
    return (mt_object_facts){.class = (mt_value)((toy *)object)->class, .bytes = OWN_BYTES};
}

static void references(mt_value object, mt_visitor *visit, void *context)
{
    for (toy **each = ((toy *)object)->references; *each; each++) {
        visit((mt_value)*each, context);
    }
}

static void blocks(mt_value object, mt_visitor *visit, void *context)
{
    visit(object, context);
}

static void label(const mt_value *path, int length, mt_object_label *label)
{
    const toy *last = (toy *)path[length - 1];
    label->items = last->class == LIST ? last->count : MT_ABSENT;
    if (length == 1) {
        MT_WRITE_NAME(label->scope, "%s", last->name);
    }
    else {
        MT_WRITE_NAME(label->edge, last->name ? ".%s" : "%s",
                      last->name ? last->name : MT_ANY_ITEM);
    }
}

static const mt_object_model model = {explore, facts, references, blocks, .label = label};
static mt_graph graph;

static const mt_found_holder *holder_named(const char *name)
{
    mt_graph_build(&graph, &model, 0);
    mt_vector found = mt_holders_find(&graph);
    for (const mt_found_holder *each = found.items; found.count--; each++) {
        if (!strcmp(each->name, name)) {
            return each;
        }
    }
    fail_msg("no holder %s", name);
    return NULL;
}

static void a_collection_holds_its_items_however_many(void **state)
{
    root = make(MODULE, "shop", 2);
    add(root, list_of("few", 100));
    add(add(root, make(RECORD, "log", 1)), list_of("many", 500000));
    assert_int_equal(holder_named("shop.few")->bytes, 101 * OWN_BYTES);
    assert_int_equal(holder_named("shop.log.many")->objects, 500001);
    assert_int_equal(holder_named("shop.log.many")->items, 500000);
}

static void what_a_leak_shares_with_a_named_place_is_not_its_own(void **state)
{
    root = make(MODULE, "shop", 2);
    toy *leak = add(root, list_of("leak", 1000));
    add(leak, add(add(root, make(RECORD, "site", 1)), list_of("pages", 5000)));
    assert_int_equal(holder_named("shop.leak")->objects, 1001);
    assert_int_equal(holder_named("shop.site.pages")->objects, 5001);
}

static void a_chain_of_any_depth_belongs_to_its_head(void **state)
{
    root = make(MODULE, "shop", 1);
    toy *link = add(root, make(LINK, "latest", 1));
    for (int i = 1; i < 1000000; i++) {
        link = add(link, make(LINK, "before", 1));
    }
    assert_int_equal(holder_named("shop.latest")->objects, 1000000);
}

static void garbage_is_what_only_the_dead_reach(void **state)
{
    root = make(MODULE, "shop", 1);
    dead = list_of(NULL, 9);
    add(dead, add(root, list_of("rows", 100)));
    assert_int_equal(holder_named("shop.rows")->objects, 101);
    assert_int_equal(graph.garbage_bytes, 10 * OWN_BYTES);
}

/* Sizes in KiB after 800, 400, 200 and 100 requests. An item has 1 KiB. */
static mt_holder_trend trend_given(const int64_t kib[4], mt_sizes sizes)
{
    int64_t bytes[4];
    for (int i = 0; i < 4; i++) {
        bytes[i] = kib[i] * MT_KIB;
    }
    sizes.count = 4;
    sizes.requests = (const int64_t[]){800, 400, 200, 100};
    sizes.bytes = bytes;
    sizes.items = kib;
    sizes.machine_bytes = 1024 * MT_MIB;
    return mt_trend_judge(&sizes).trend;
}

static mt_holder_trend trend_of(const int64_t kib[4], int64_t limit, int64_t in_flight_bytes)
{
    return trend_given(kib, (mt_sizes){.limit = limit,
                                       .in_flight_bytes = in_flight_bytes,
                                       .kept_bytes = (kib[0] - kib[1]) * MT_KIB});
}

static void only_a_steady_gain_without_a_limit_is_growth(void **state)
{
    const int64_t steady[] = {800, 400, 200, 100};
    assert_int_equal(trend_of(steady, MT_ABSENT, 0), MT_HOLDER_GROWING);
    assert_int_equal(trend_of(steady, 1000, 0), MT_HOLDER_CACHE);
    assert_int_equal(trend_of(steady, 500, 0), MT_HOLDER_GROWING);     /* it has passed that */
    assert_int_equal(trend_of(steady, 1 << 30, 0), MT_HOLDER_GROWING); /* more than the machine */
    assert_int_equal(trend_of(steady, MT_ABSENT, MT_MIB), MT_HOLDER_LEVEL);
    assert_int_equal(trend_of((int64_t[]){2828, 2000, 1414, 1000}, MT_ABSENT, 0), MT_HOLDER_LEVEL);
    assert_int_equal(trend_of((int64_t[]){400, 400, 200, 100}, MT_ABSENT, 0), MT_HOLDER_LEVEL);
    assert_int_equal(trend_of((int64_t[]){800, 100, 100, 100}, MT_ABSENT, 0), MT_HOLDER_RISING);
}

static void a_gain_is_growth_only_once_it_is_known_to_stay(void **state)
{
    const int64_t steady[] = {800, 400, 200, 100}, jump[] = {800, 130, 110, 100};
    mt_sizes unsampled = {.limit = MT_ABSENT, .before = MT_HOLDER_RISING};
    assert_int_equal(trend_given(steady, unsampled), MT_HOLDER_GROWING);
    assert_int_equal(trend_given(jump, unsampled), MT_HOLDER_RISING);
    assert_int_equal(trend_of(jump, MT_ABSENT, 0), MT_HOLDER_GROWING);
    unsampled.turnover_bytes = MT_MIB;
    assert_int_equal(trend_given(steady, unsampled), MT_HOLDER_RISING);
}

/* The inspections until a list that gains 10 items a request is growing. The heap's size doubles
 * each time, and with it the witnesses' interval. */
static int inspections_until_growing(bool is_made_anew)
{
    enum { MOST_ITEMS = 10 * (256 << MT_REMEMBERED) };
    mt_heap_history *earlier = apr_pcalloc(heap, sizeof *earlier);
    root = make(MODULE, "shop", 1);
    toy *rows = add(root, make(LIST, "rows", MOST_ITEMS));
    for (int count = 1; count <= MT_REMEMBERED; count++) {
        int64_t requests = 128 << count;
        rows->count = is_made_anew ? 0 : rows->count;
        while (rows->count < 10 * requests) {
            add(rows, make(RECORD, NULL, 0));
        }
        mt_heap_history *history = apr_pcalloc(heap, sizeof *history);
        mt_graph_build(&graph, &model, 32 * MT_MIB << count);
        mt_comparison result = mt_compare(&graph, earlier, history, requests, INT64_MAX);
        MT_EACH_COMPARED(const mt_compared_holder, holder, &result)
        {
            if (holder->verdict.trend == MT_HOLDER_GROWING) {
                return count;
            }
            history->holders[history->holder_count++] = holder->history;
        }
        earlier = history;
    }
    return 0;
}

static void contents_that_are_replaced_must_rise_for_longer(void **state)
{
    assert_int_equal(inspections_until_growing(false), 4);
    assert_int_equal(inspections_until_growing(true), MT_REMEMBERED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_collection_holds_its_items_however_many),
        cmocka_unit_test(what_a_leak_shares_with_a_named_place_is_not_its_own),
        cmocka_unit_test(a_chain_of_any_depth_belongs_to_its_head),
        cmocka_unit_test(garbage_is_what_only_the_dead_reach),
        cmocka_unit_test(only_a_steady_gain_without_a_limit_is_growth),
        cmocka_unit_test(a_gain_is_growth_only_once_it_is_known_to_stay),
        cmocka_unit_test(contents_that_are_replaced_must_rise_for_longer)};
    return cmocka_run_group_tests(tests, open_heap, mt_unit_close_pool);
}
