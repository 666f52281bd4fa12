#include "store/read.h"

#include <apr_hash.h>

#include "model/schema.h"
#include "store/culprits.h"
#include "store/fixes.h"
#include "store/holders.h"
#include "store/kept.h"

enum {
    /* Rows that change hands during a reading are read again, so that no request is in two rows
     * or in none. Only a flood of greedy routes can outlast this many rounds. */
    MOST_ROUNDS = 32
};

typedef struct {
    const mt_segment *segment;
    mt_extent_of_time extent;
    const mt_probes *probes;
    mt_period period;
    apr_time_t now, oldest;
    mt_route_ids routes;
    apr_pool_t *pool;
    bool skims;
} reading;

static bool may_be_troubled(const mt_row *row, const mt_route *route)
{
    return route->spikes || route->exhausted || mt_row_is_growing(row) ||
           MT_LOAD(row->kept_bytes) >= MT_PLATEAU_BYTES;
}

static void read_row(const reading *from, uint32_t index, mt_route *route)
{
    const mt_row *row = &from->segment->table.rows[index];
    const mt_route_key *key = &row->key;
    apr_pool_t *pool = from->pool;
    if (index == MT_OTHER_ROW) {
        mt_route_init(route, pool, MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER);
    }
    else {
        mt_route_init(route, pool, MT_SHARED_TEXT(pool, key->vhost),
                      MT_SHARED_TEXT(pool, key->method), MT_SHARED_TEXT(pool, key->handler),
                      MT_SHARED_TEXT(pool, key->route));
    }
    route->row = (int)index;
    route->backend = mt_backend_name(from->segment->backends, MT_LOAD(row->backend), pool);
    uint64_t destination = (uint64_t)MT_LOAD(row->destination) - 1;
    if (destination < MT_DESTINATIONS) {
        route->agent_now =
            MT_LOAD(from->segment->backends->destinations.places[destination].backend)
                ? MT_AGENT_PRESENT
                : MT_AGENT_ABSENT;
    }
    route->epoch = from->routes.epochs[index];
    from->routes.ids[index] = route->id;
    mt_tally_read(&row->tally, from->period, from->extent, route, pool);
    if (from->skims && !may_be_troubled(row, route)) {
        return;
    }
    route->kept_history = mt_series_read(&row->kept_series, pool);
    route->gauges = mt_gauges_read(&from->segment->header->route_gauge_names, &row->gauges, pool);
    mt_autoload_read(&row->autoload, route, pool);
    if (route->backend) {
        route->warm_heap_bytes = mt_median_read(&row->warm_heap_bytes);
        route->warm_objects = mt_median_read(&row->warm_objects);
    }
    const mt_leftover_note *left = &row->leftovers;
    if (left->requests) {
        route->left_bytes = mt_shared_number(left->bytes);
        route->left_interval_bytes = mt_shared_number(left->interval);
        route->left_in = *left->holder ? MT_SHARED_TEXT(pool, left->holder) : NULL;
    }
    route->worst = mt_worst_read(row->worst, MT_WORST_PER_ROUTE, from->oldest, &from->routes, pool);
}

/* Returns whether every row was as it had been read before. */
static bool read_changed_rows(const reading *from, mt_route *routes)
{
    bool is_settled = true;
    /* What was read from a row counts only if its epoch is the same afterwards. */
    atomic_thread_fence(memory_order_acquire);
    for (uint32_t i = 1; i < from->routes.rows; i++) {
        int64_t epoch = mt_row_epoch(&from->segment->table.rows[i]);
        if (epoch < 0 || !routes[i].id || epoch != routes[i].epoch) {
            is_settled = false;
            routes[i].id = NULL;
            from->routes.epochs[i] = (uint32_t)epoch;
        }
        if (epoch >= 0 && !routes[i].id) {
            read_row(from, i, &routes[i]);
        }
    }
    return is_settled;
}

/* Totals that never fall would call a route a spike for ever. */
static void judge_by_window(const reading *from, mt_route *route)
{
    mt_route recent = *route;
    recent.peaks = NULL;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        recent.max[measure] = MT_ABSENT;
    }
    mt_tally_read(&from->segment->table.rows[route->row].tally, from->period, MT_OVER_WINDOW,
                  &recent, from->pool);
    mt_route_conclude(&recent);
    route->verdict = recent.verdict;
}

static mt_list *read_routes(const reading *from)
{
    uint32_t rows = from->routes.rows;
    mt_list *list = apr_array_make(from->pool, (int)rows, sizeof(mt_route));
    mt_route *routes = (mt_route *)list->elts;
    read_changed_rows(from, routes);
    int round = 0;
    do {
        read_row(from, MT_OTHER_ROW, &routes[MT_OTHER_ROW]);
    } while (!read_changed_rows(from, routes) && ++round < MOST_ROUNDS);

    /* Two children that meet a new route at the same moment can, rarely, give it two rows. */
    const mt_kept_sum *kept = mt_kept_sums(from->segment, rows, from->pool);
    apr_hash_t *by_id = apr_hash_make(from->pool);
    for (uint32_t i = 0; i < rows; i++) {
        const mt_row *row = &from->segment->table.rows[i];
        if (!routes[i].id ||
            !(routes[i].requests || kept[i].total_bytes || mt_row_is_growing(row))) {
            continue;
        }
        /* An agent has a probe of its own. It can convict a route, but not clear httpd's side. */
        bool keeps_in_backend =
            MT_LOAD(row->backend) && (kept[i].total_bytes || mt_row_is_growing(row));
        if (from->probes->heap || keeps_in_backend) {
            mt_kept_read(row, &kept[i], from->now, &routes[i]);
            routes[i].kept_pool_bytes = from->probes->pools ? routes[i].kept_pool_bytes : MT_ABSENT;
        }
        mt_fix_read(row, &routes[i]);
        mt_route *route = apr_hash_get(by_id, routes[i].id, APR_HASH_KEY_STRING);
        if (route) {
            mt_route_merge(route, from->pool, &routes[i]);
        }
        else {
            route = &routes[list->nelts++];
            *route = routes[i];
            apr_hash_set(by_id, route->id, APR_HASH_KEY_STRING, route);
        }
        mt_route_conclude(route);
        if (from->extent == MT_SINCE_START) {
            judge_by_window(from, route);
        }
    }
    return list;
}

static void read_children(const reading *from, mt_snapshot *snapshot)
{
    const mt_children *children = &from->segment->children;
    mt_server *server = &snapshot->server;
    bool all_have_pss = true;
    for (int i = 0; i < children->count; i++) {
        const mt_child_slot *slot = mt_child_at(children, i);
        if (atomic_load(&slot->since)) {
            mt_child *child = mt_list_add(from->pool, &snapshot->children, &mt_child_schema);
            mt_child_read(children, slot, from->now, child, from->pool);
            server->anon_bytes = mt_add(server->anon_bytes, child->anon_bytes);
            server->pss_bytes = mt_add(server->pss_bytes, child->pss_bytes);
            all_have_pss &= child->pss_bytes != MT_ABSENT;
        }
    }
    server->pss_bytes = all_have_pss ? server->pss_bytes : MT_ABSENT;
    mt_list_sort_down(snapshot->children, offsetof(mt_child, anon_bytes));
}

static void read_generations(const reading *from, mt_parent *parent)
{
    const mt_header *header = from->segment->header;
    uint64_t count = (uint64_t)atomic_load(&header->generation_count);
    for (uint64_t i = count > MT_GENERATIONS ? count - MT_GENERATIONS : 0; i < count; i++) {
        mt_generation stored = header->generations[i % MT_GENERATIONS];
        *(mt_generation *)mt_list_add(from->pool, &parent->generations, &mt_generation_schema) =
            (mt_generation){mt_shared_number(stored.generation), mt_shared_number(stored.time),
                            mt_shared_number(stored.anon_bytes)};
    }
}

static void read_server(const reading *from, const mt_list *routes, mt_server *server)
{
    const mt_header *header = from->segment->header;
    const mt_shape *shape = &from->segment->shape;
    server->time = apr_time_sec(from->now);
    server->since = apr_time_sec(mt_max(mt_min(MT_LOAD(header->since), from->now), 0));
    server->window_seconds = from->extent == MT_OVER_WINDOW ? shape->window_seconds : MT_ABSENT;
    server->routes = mt_length(routes);
    server->max_routes = shape->max_routes;
    server->displaced_routes = mt_shared_number(MT_LOAD(header->table.displaced));
    server->deaths = mt_shared_number(MT_LOAD(header->deaths.count));
    server->retired = mt_shared_number(MT_LOAD(header->retirements.retired));
    server->app_reports_refused = mt_shared_number(MT_LOAD(header->app_reports_refused));
    server->dropped_messages = mt_shared_number(MT_LOAD(from->segment->ring->dropped));
    server->dropped_log_lines = mt_shared_number(MT_LOAD(header->dropped_log_lines));
    server->probes = *from->probes;
    server->gauges =
        mt_gauges_read(&header->server_gauge_names, &header->server_gauges, from->pool);
    server->anon_history = mt_series_read(&header->anon_series, from->pool);
    server->kept_history = mt_series_read(&header->kept_series, from->pool);
    server->requests = 0;
    server->kept_bytes = from->probes->heap ? 0 : MT_ABSENT;
    MT_EACH (const mt_route, route, routes) {
        server->requests += route->requests;
        server->kept_bytes = mt_add(server->kept_bytes, route->kept_bytes);
    }
}

static void read_segment(const mt_segment *segment, mt_extent_of_time extent,
                         const mt_probes *probes, apr_time_t now, bool skims, mt_snapshot *snapshot,
                         apr_pool_t *pool)
{
    uint32_t rows = mt_table_rows(&segment->table);
    apr_time_t since = mt_max(mt_min(MT_LOAD(segment->header->since), now), 1);
    reading from = {segment,
                    extent,
                    probes,
                    mt_segment_period(segment, now),
                    now,
                    extent == MT_OVER_WINDOW ? mt_segment_oldest(segment, now) : since,
                    {apr_pcalloc(pool, rows * sizeof(char *)),
                     apr_pcalloc(pool, rows * sizeof(uint32_t)), rows},
                    pool,
                    skims};
    mt_schema_clear(&mt_snapshot_schema, snapshot);
    snapshot->format = MT_SNAPSHOT_FORMAT;
    snapshot->routes = read_routes(&from);
    mt_culprits_read(segment, snapshot->routes, from.oldest, pool);
    snapshot->worst =
        mt_worst_read(segment->header->worst, MT_WORST, from.oldest, &from.routes, pool);
    snapshot->traces = mt_traces_read(segment->traces, from.oldest, &from.routes, pool);
    read_children(&from, snapshot);
    mt_backends_read(segment->backends, from.oldest, now, snapshot, pool);
    /* After the living, so that a worker that dies meanwhile is among one or the other. */
    snapshot->deaths = mt_deaths_read(&segment->header->deaths, since, pool);
    mt_largest_read(&segment->header->largest, now, &snapshot->sizing, pool);
    mt_holders_read(segment, now, snapshot, pool);
    read_server(&from, snapshot->routes, &snapshot->server);
    read_generations(&from, &snapshot->parent);
}

void mt_segment_read(const mt_segment *segment, mt_extent_of_time extent, const mt_probes *probes,
                     apr_time_t now, mt_snapshot *snapshot, apr_pool_t *pool)
{
    read_segment(segment, extent, probes, now, false, snapshot, pool);
}

void mt_segment_skim(const mt_segment *segment, mt_extent_of_time extent, const mt_probes *probes,
                     apr_time_t now, mt_snapshot *snapshot, apr_pool_t *pool)
{
    read_segment(segment, extent, probes, now, true, snapshot, pool);
}
