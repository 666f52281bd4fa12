#include "store/holders.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "model/holders.h"
#include "model/human.h"
#include "model/route.h"
#include "model/schema.h"
#include "store/culprits.h"

static const char *text_or_null(apr_pool_t *pool, const char *text, size_t size)
{
    return *text ? mt_shared_text(pool, text, size) : NULL;
}

/* Without the signs that join them. */
static mt_list *path_of(const mt_holder_note *note, apr_pool_t *pool)
{
    mt_list *names = apr_array_make(pool, 1, sizeof(const char *));
    const char *end = note->path + sizeof note->path;
    for (const char *at = note->path; at < end && *at; at += strnlen(at, (size_t)(end - at)) + 1) {
        const char *name = mt_shared_text(pool, at, (size_t)(end - at));
        APR_ARRAY_PUSH(names, const char *) =
            name[strspn(name, ".:")] ? name + strspn(name, ".:") : name;
    }
    return names;
}

mt_list *mt_holder_culprits(const mt_segment *segment, const mt_stored_holder *stored,
                            apr_pool_t *pool)
{
    mt_list *culprits = NULL;
    const char *first = "";
    for (mt_line_role role = MT_STORING_LINE; role <= MT_MAKING_LINE; role++) {
        mt_culprit line;
        if (!(role == MT_NEAREST_LINE && culprits) &&
            mt_culprit_of_stack(segment, stored->lines[role], &line, pool) &&
            strcmp(first, line.location) != 0) {
            first = line.location;
            line.bytes = mt_shared_number(stored->note.bytes);
            line.holder = text_or_null(pool, stored->note.name, sizeof stored->note.name);
            line.stores = role == MT_STORING_LINE && line.holder;
            *(mt_culprit *)mt_list_add(pool, &culprits, &mt_culprit_schema) = line;
        }
    }
    return culprits;
}

/* With the figures of all its routes. Returns its culprits. */
static mt_list *describe(const mt_segment *segment, const mt_stored_holder *stored,
                         mt_holder *holder, apr_pool_t *pool)
{
    const mt_holder_note *note = &stored->note;
    mt_list *culprits = mt_holder_culprits(segment, stored, pool);
    const mt_culprit *line = culprits ? mt_list_item(culprits, 0) : NULL;
    holder->location = line && line->stores ? line->location : NULL;
    holder->name = text_or_null(pool, note->name, sizeof note->name);
    holder->class = text_or_null(pool, note->class_name, sizeof note->class_name);
    holder->trend = (uint64_t)note->trend < MT_HOLDER_TRENDS ? note->trend : MT_HOLDER_LEVEL;
    holder->bytes = mt_shared_number(note->bytes);
    holder->objects = mt_shared_number(note->objects);
    holder->items = mt_shared_number(note->items);
    holder->limit = mt_shared_number(note->limit);
    holder->full_bytes = mt_shared_number(note->full_bytes);
    holder->growth_bytes_per_request =
        holder->trend == MT_HOLDER_NEW ? MT_ABSENT : mt_shared_number(note->bytes_per_request);
    holder->routes = 0;
    while (holder->routes < MT_ROUTES_PER_HOLDER && note->shares[holder->routes].route) {
        holder->routes++;
    }
    holder->path = path_of(note, pool);
    return culprits;
}

const char *mt_inspectable_name(const mt_segment *segment, int pool, apr_pool_t *texts)
{
    bool is_used = pool == MT_HTTPD_POOL || MT_LOAD(segment->backends->places[pool].is_inspectable);
    if (!is_used || !MT_LOAD(segment->inspections->pools[pool].is_inspectable)) {
        return NULL;
    }
    return pool == MT_HTTPD_POOL ? "httpd" : mt_backend_name(segment->backends, pool + 1, texts);
}

typedef struct {
    const mt_segment *segment;
    mt_snapshot *snapshot;
    apr_pool_t *pool;
    mt_list *holders; /* mt_stored_holder */
} reading;

static mt_list *copy_holders(const mt_inspections *all, apr_pool_t *pool)
{
    mt_list *holders = apr_array_make(pool, 0, sizeof(mt_stored_holder));
    for (int i = 0; i < MT_HOLDERS; i++) {
        mt_stored_holder copy;
        if (MT_LOAD(all->versions[i]) &&
            mt_read_patiently(&all->versions[i], &copy, &all->holders[i], sizeof copy)) {
            APR_ARRAY_PUSH(holders, mt_stored_holder) = copy;
        }
    }
    return holders;
}

static const mt_holder_share *share_of(const mt_stored_holder *holder, const mt_route *route)
{
    uint64_t number = mt_row_number((mt_row_id){(uint32_t)route->row, route->epoch});
    for (int i = 0; number && i < MT_ROUTES_PER_HOLDER; i++) {
        if (holder->note.shares[i].route == number) {
            return &holder->note.shares[i];
        }
    }
    return NULL;
}

/* The ledger's culprits allocated what is kept. Where that has a holder, they are bystanders. */
static void replace_culprits(const reading *from, mt_route *route, mt_list *lines, bool has_holder)
{
    bool keeps_others = !lines && !has_holder;
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        if (culprit->kind != MT_KEPT || keeps_others) {
            *(mt_culprit *)mt_list_add(from->pool, &lines, &mt_culprit_schema) = *culprit;
        }
    }
    route->culprits = lines;
}

/* What is only rising or new says nothing of a route that has been cleared. */
static bool bears_on(const mt_route *route, const mt_holder *holder)
{
    if (route->verdict == MT_GROWING) {
        return holder->trend != MT_HOLDER_LEVEL;
    }
    return holder->trend == MT_HOLDER_CACHE ||
           (route->suspected && holder->trend >= MT_HOLDER_RISING);
}

static void add_to_route(const reading *from, mt_route *route)
{
    mt_list *lines = NULL;
    int64_t living_bytes = 0;
    MT_EACH (const mt_stored_holder, stored, from->holders) {
        const mt_holder_share *share = share_of(stored, route);
        mt_holder holder;
        if (!share) {
            continue;
        }
        const mt_list *own_lines = describe(from->segment, stored, &holder, from->pool);
        if (!bears_on(route, &holder)) {
            continue;
        }
        if (holder.routes > 1 && holder.trend != MT_HOLDER_NEW) {
            holder.growth_bytes_per_request = mt_shared_number(share->bytes_per_request);
        }
        MT_EACH (const mt_culprit, line, own_lines) {
            if (route->verdict == MT_GROWING && holder.trend != MT_HOLDER_CACHE) {
                mt_culprit *added = mt_list_add(from->pool, &lines, &mt_culprit_schema);
                *added = *line;
                added->bytes = mt_shared_number(share->bytes);
            }
        }
        living_bytes += mt_has_worker(from->snapshot, stored->pid)
                            ? mt_max(mt_shared_number(share->bytes), 0)
                            : 0;
        if (holder.name) {
            *(mt_holder *)mt_list_add(from->pool, &route->holders, &mt_holder_schema) = holder;
        }
    }
    if (lines || route->holders) {
        const mt_holder *first = mt_growing_holder(route);
        replace_culprits(from, route, lines, first != NULL);
    }
    /* The ledger does not see objects that have no block of their own. */
    if (living_bytes > route->kept_child_max_bytes && route->kept_bytes != MT_ABSENT) {
        int64_t unseen_bytes = living_bytes - route->kept_child_max_bytes;
        route->kept_bytes += unseen_bytes;
        route->kept_heap_bytes += unseen_bytes;
        route->kept_child_max_bytes = living_bytes;
        mt_route_conclude(route);
    }
}

static void add_inspection(const reading *from, int place, const char *name,
                           const mt_stored_inspection *stored)
{
    apr_pool_t *pool = from->pool;
    const mt_heap_note *heap = &stored->heap;
    mt_inspection *inspection =
        mt_list_add(pool, &from->snapshot->inspections, &mt_inspection_schema);
    *inspection = (mt_inspection){.backend = place == MT_HTTPD_POOL ? NULL : name,
                                  .pid = mt_shared_number(stored->pid),
                                  .time = mt_shared_number(stored->time),
                                  .anon_bytes = mt_shared_number(heap->anon_bytes),
                                  .reachable_bytes = mt_shared_number(heap->reachable_bytes),
                                  .garbage_bytes = mt_shared_number(heap->garbage_bytes),
                                  .free_bytes = mt_shared_number(heap->free_bytes),
                                  .pause_micros = mt_shared_number(heap->pause_micros),
                                  .cpu_micros = mt_shared_number(heap->cpu_micros)};
    for (int i = 0; i < MT_INSPECTED_CLASSES && heap->classes[i].objects; i++) {
        const mt_class_note *class = &heap->classes[i];
        *(mt_class *)mt_list_add(pool, &inspection->classes, &mt_class_schema) =
            (mt_class){MT_SHARED_TEXT(pool, class->name), mt_shared_number(class->objects),
                       mt_shared_number(class->bytes)};
    }
    mt_list_sort_down(inspection->classes, offsetof(mt_class, bytes));
    MT_EACH (const mt_stored_holder, each, from->holders) {
        if (each->pool == place && *each->note.name) {
            describe(from->segment, each,
                     mt_list_add(pool, &inspection->holders, &mt_holder_schema), pool);
        }
    }
}

static const char *why_not(const mt_inspected_pool *inspected, apr_pool_t *pool)
{
    int error = (int)mt_min(mt_max(MT_LOAD(inspected->last_try.error), 0), INT16_MAX);
    int64_t anon_bytes = mt_shared_number(MT_LOAD(inspected->last_try.anon_bytes));
    char text[80];
    switch (MT_LOAD(inspected->last_try.outcome)) {
    case MT_NO_ROOM_FOR_COPY:
        return apr_psprintf(pool, "too little memory is free for a copy of a worker of %s",
                            mt_human_bytes(pool, anon_bytes));
    case MT_CLONE_REFUSED:
        return apr_psprintf(pool, "the system refuses to let a worker clone itself (%s)",
                            apr_strerror(error, text, sizeof text));
    case MT_COPY_CRASHED:
        return apr_psprintf(pool,
                            "the worker's copy ended with signal %d, which did not harm the "
                            "worker",
                            error);
    case MT_COPY_TIMED_OUT:
        return apr_psprintf(pool, "the worker's copy gave no answer within %s",
                            mt_human_micros(pool, mt_copy_time_limit(anon_bytes)));
    default:
        return NULL;
    }
}

static void add_pool(const reading *from, int place, apr_time_t now)
{
    const mt_inspected_pool *inspected = &from->segment->inspections->pools[place];
    apr_pool_t *pool = from->pool;
    mt_server *server = &from->snapshot->server;
    const char *name = mt_inspectable_name(from->segment, place, pool);
    mt_stored_inspection latest;
    if (!name) {
        return;
    }
    server->inspectable = true;
    server->retention_pending |= mt_has_worker(from->snapshot, MT_LOAD(inspected->checking_pid));
    if (mt_read_patiently(&inspected->version, &latest, &inspected->latest, sizeof latest)) {
        add_inspection(from, place, name, &latest);
    }
    const char *reason = why_not(inspected, pool);
    if (reason) {
        mt_notice_add(pool, &server->notices, "inspections",
                      apr_psprintf(pool,
                                   "The last inspection of %s failed: %s. Until one works, its "
                                   "garbage and caches can look like growth.",
                                   name, reason));
    }
    if (mt_inspection_is_demanded(inspected, now)) {
        server->inspections_waiting++;
    }
}

static int compare_stored(const void *one, const void *other)
{
    const mt_holder_note *a = &((const mt_stored_holder *)one)->note;
    const mt_holder_note *b = &((const mt_stored_holder *)other)->note;
    return mt_holder_compare(&(mt_holder){.trend = a->trend,
                                          .growth_bytes_per_request = a->bytes_per_request,
                                          .bytes = a->bytes},
                             &(mt_holder){.trend = b->trend,
                                          .growth_bytes_per_request = b->bytes_per_request,
                                          .bytes = b->bytes});
}

void mt_holders_read(const mt_segment *segment, apr_time_t now, mt_snapshot *snapshot,
                     apr_pool_t *pool)
{
    const reading from = {segment, snapshot, pool, copy_holders(segment->inspections, pool)};
    qsort(from.holders->elts, (size_t)from.holders->nelts, sizeof(mt_stored_holder),
          compare_stored);
    snapshot->server.inspections_waiting = 0;
    for (int place = 0; place < MT_POOLS; place++) {
        add_pool(&from, place, now);
    }
    MT_EACH (mt_route, route, snapshot->routes) {
        add_to_route(&from, route);
    }
}
