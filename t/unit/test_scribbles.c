/* Any child can write anything to the segment. Under the sanitizers, this shows that the parent,
 * the other children and every format stay within bounds whatever they find there. */
#include "unit.h"

#include <string.h>

#include <apr_strings.h>

#include "dice.h"
#include "account/kept_routes.h"
#include "format/auto.h"
#include "format/compact.h"
#include "format/health.h"
#include "html/page.h"
#include "format/json.h"
#include "format/prometheus.h"
#include "model/findings/conclude.h"
#include "store/kept.h"
#include "store/read.h"

enum { ROUTES = 6, CHILDREN = 3, REQUESTS = 40, ROUNDS = 100 };

static const apr_time_t NOW = apr_time_from_sec(1700000000);
static const mt_shape SHAPE = {3600, ROUTES, CHILDREN, 2};

static void act_as_child(const mt_segment *segment, dice *with, apr_pool_t *pool)
{
    mt_child_slot *slot = mt_child_claim(&segment->children, 1 + roll(with, 1000));
    slot = slot ? slot : mt_child_at(&segment->children, 0);
    slot->since = slot->has_ledger = 1;
    mt_child_set_size(slot, (mt_process_size){MT_MIB, MT_MIB, MT_MIB});
    mt_ledger *ledger = apr_pcalloc(pool, sizeof *ledger);
    mt_ledger_init(ledger, MT_KIB, 0);
    mt_kept_routes *kept_routes = mt_kept_routes_create(ledger, ROUTES + 1, slot->balances);
    for (uintptr_t i = 1; i <= REQUESTS; i++) {
        mt_record record = {.key = {"host", "GET", "handler", ""}, .url = "/url", .time = NOW};
        apr_snprintf(record.key.route, MT_ROUTE_SIZE, "/a/r%d", (int)roll(with, 2 * ROUTES));
        record.values[MT_PEAK_BYTES] = roll(with, 32 * MT_MIB);
        mt_account request = {0};
        mt_ledger_add(ledger, &request.owner, MT_KEPT_HEAP, i, 8 * MT_MIB);
        mt_row_priority priority = {roll(with, 2) * MT_MIB, roll(with, 2) * MT_MIB, true};
        mt_placing place = mt_segment_record(segment, &record, &priority);
        mt_kept_status kept_status = mt_kept_routes_take(kept_routes, &request, place.id, 1);
        mt_growth_add(&place.row->growth, &kept_status.gains, NOW);
        mt_gauge_set(&segment->header->route_gauge_names, &place.row->gauges, "gauge", 1);
        mt_table_unpin(&segment->table, place.id);
    }
    free(kept_routes);
    const mt_trace_node nodes[] = {{.parent = MT_NO_NODE}, {.parent = 0}, {.parent = 1}};
    mt_traces_add(segment->traces, &(mt_record){.time = NOW}, (mt_row_id){0}, nodes,
                  MT_COUNT_OF(nodes), 0, 0);
}

static void act_as_parent(const mt_segment *segment, dice *with, apr_pool_t *pool)
{
    for (int tick = 0; tick < 3; tick++) {
        mt_segment_add_generation(segment, (mt_generation){tick, apr_time_sec(NOW), MT_MIB});
        mt_segment_add_history(segment, NOW + apr_time_from_sec(roll(with, 1000)), pool);
    }
    mt_child_slot *slot = mt_child_at(&segment->children, (int)roll(with, CHILDREN));
    mt_child child;
    mt_schema_clear(&mt_child_schema, &child);
    mt_child_read(&segment->children, slot, NOW, &child, pool);
    mt_deaths_add(segment->children.deaths, &child, NULL, NOW);
    mt_child_release(&segment->children, slot);
}

static void keep_text(void *text, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        assert_true(bytes[i] == '\n' || bytes[i] == '\t' || (unsigned char)bytes[i] >= ' ');
        APR_ARRAY_PUSH((apr_array_header_t *)text, char) = bytes[i];
    }
}

static void show(const mt_segment *segment, mt_extent_of_time extent, apr_pool_t *pool)
{
    const mt_probes probes = {MT_PROBE_ON, MT_PROBE_ON, MT_PROBE_ON, MT_PROBE_ON};
    apr_array_header_t *text = apr_array_make(pool, 1, 1);
    const mt_output out = {keep_text, text, pool};
    mt_snapshot snapshot;
    mt_segment_read(segment, extent, &probes, NOW, &snapshot, pool);
    snapshot.server.host = snapshot.server.version = snapshot.server.httpd = "";
    snapshot.server.mpm = "event";
    mt_limit *limit = mt_list_add(pool, &snapshot.sizing.limits, &mt_limit_schema);
    *limit = (mt_limit){.source = "machine", .limit_bytes = 1024 * MT_MIB, .holds_httpd = true};
    limit->backends = apr_array_make(pool, 1, sizeof(int));
    for (int i = 0; i < mt_length(snapshot.backends); i++) {
        APR_ARRAY_PUSH(limit->backends, int) = i;
    }
    snapshot.sizing.threads_per_child = snapshot.sizing.max_request_workers = 1;
    mt_snapshot_conclude(&snapshot, pool);

    mt_json_write(&out, &snapshot);
    json_t *parsed = json_loadb(text->elts, (size_t)text->nelts, 0, NULL);
    assert_non_null(parsed);
    json_decref(parsed);
    mt_auto_write(&out, &snapshot);
    mt_compact_write(&out, &snapshot);
    mt_health_write(&out, &snapshot);
    mt_prometheus_write(&out, &snapshot, 2);
    mt_html_page(&out,
                 &(mt_page){.snapshot = &snapshot, .address.view.group = (mt_grouping)extent});
    if (mt_length(snapshot.routes)) {
        mt_html_page(&out,
                     &(mt_page){.snapshot = &snapshot, .route = mt_list_item(snapshot.routes, 0)});
    }
}

/* Pure noise makes most records look empty or half written. A few wild words in a working segment
 * get further. The profile has a test of its own. */
static void scribble(void *start, const void *end, dice *with, int64_t one_in)
{
    const int64_t wild[] = {0, 1, 2, -1, INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1, NOW};
    for (int64_t *word = start; word < (const int64_t *)end; word++) {
        if (roll(with, one_in) == 0) {
            uint64_t noise = (uint64_t)roll(with, 1L << 32) << 32 | (uint64_t)roll(with, 1L << 32);
            *word = roll(with, 2) ? PICK(with, wild) : (int64_t)noise;
        }
    }
}

static void nobody_is_led_astray(void **state)
{
    static const int64_t densities[] = {1, 2, 5, 20};
    for (uint64_t round = 0; round < ROUNDS; round++, apr_pool_clear(*state)) {
        dice with = dice_for(round);
        mt_segment segment;
        void *memory = calloc(1, mt_segment_size(&SHAPE));
        mt_segment_init(&segment, &SHAPE, memory, round, NOW);
        for (int turn = 0; turn < CHILDREN; turn++) {
            act_as_child(&segment, &with, *state);
        }
        act_as_parent(&segment, &with, *state);

        scribble(segment.header, segment.profile, &with, PICK(&with, densities));
        scribble(segment.traces, &segment.traces->latest[CHILDREN], &with, PICK(&with, densities));
        show(&segment, (mt_extent_of_time)(round % 3), *state);
        act_as_parent(&segment, &with, *state);
        act_as_child(&segment, &with, *state);
        if (round % 2) {
            mt_segment_reset(&segment, NOW);
        }
        show(&segment, (mt_extent_of_time)roll(&with, 3), *state);
        free(memory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {MT_POOL_TEST(nobody_is_led_astray)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
