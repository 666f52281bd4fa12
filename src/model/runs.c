#include "model/runs.h"

#include <string.h>

#include "model/schema.h"
#include "model/view.h"
#include "model/workers.h"

/* The status handler reads several runs for each snapshot. */
enum {
    MOST_ROUTES = 10,
    MOST_CULPRITS = 2,
    MOST_FRAMES = 24,
    MOST_RUNNING = 10,
    MOST_DEATHS = 5,
    CLEAN_HOURS = 24,
    /* The OOM killer, or a service manager, takes a server's processes one by one. */
    LAST_SECONDS = 10
};

static mt_list *cut(mt_list *list, int most)
{
    if (mt_length(list) > most) {
        list->nelts = most;
    }
    return list;
}

static mt_list *troubled_routes(const mt_list *routes, apr_pool_t *pool)
{
    mt_list *troubled = mt_troubled_routes(pool, routes, MOST_ROUTES);
    MT_EACH (mt_route, route, troubled) {
        route->peaks = route->gauges = NULL;
        cut(route->worst, 1);
        cut(route->holders, 1);
        cut(route->culprits, MOST_CULPRITS);
        MT_EACH (mt_culprit, culprit, route->culprits) {
            cut(culprit->stack, MOST_FRAMES);
        }
    }
    return troubled;
}

static void add_worker(mt_run *run, int64_t bytes, bool is_estimated, const mt_list *requests)
{
    run->anon_bytes = mt_add(run->anon_bytes, bytes);
    run->largest_anon_bytes = mt_max(run->largest_anon_bytes, bytes);
    run->estimated |= is_estimated;
    MT_EACH (const mt_running, running, requests) {
        bool is_known = false;
        /* A request in a backend also runs in the child that waits for it. */
        MT_EACH (const mt_running, other, running->bytes < MT_MIB ? run->running : NULL) {
            is_known |= !strcmp(other->url, running->url);
        }
        if (!is_known) {
            APR_ARRAY_PUSH(run->running, mt_running) = *running;
        }
    }
    mt_list_sort_down(run->running, offsetof(mt_running, bytes));
    cut(run->running, MOST_RUNNING);
}

static bool is_among_the_last(const mt_run *run, const mt_death *death)
{
    return run->ended == MT_KILLED && mt_subtract(run->until, death->time) <= LAST_SECONDS &&
           death->running_bytes >= MT_NOTEWORTHY_RUNNING_BYTES;
}

/* One that has died during the reading can be among both the living and the dead. */
static void add_living(mt_run *run, const mt_list *workers, const mt_list *deaths)
{
    MT_EACH (const mt_child, worker, workers) {
        bool is_dead = false;
        MT_EACH (const mt_death, death, deaths) {
            is_dead |= death->pid == worker->pid && is_among_the_last(run, death);
        }
        if (!is_dead) {
            add_worker(run, mt_worker_likely_bytes(worker), worker->expected_bytes > 0,
                       worker->running);
        }
    }
}

void mt_run_from_snapshot(mt_run *run, const mt_snapshot *snapshot, apr_pool_t *pool)
{
    run->until = snapshot->server.time;
    run->routes = troubled_routes(snapshot->routes, pool);
    run->running = apr_array_make(pool, MOST_RUNNING, sizeof(mt_running));
    MT_EACH (const mt_death, death, snapshot->deaths) {
        if (is_among_the_last(run, death)) {
            add_worker(run, death->anon_bytes, death->estimated, death->running);
        }
    }
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        add_living(run, backend->workers, snapshot->deaths);
    }
    add_living(run, snapshot->children, snapshot->deaths);
    run->deaths = cut(snapshot->deaths, MOST_DEATHS);
}

static uint64_t with_text(uint64_t hash, const char *text)
{
    return text ? mt_hash(hash, text, strlen(text)) : hash;
}

static uint64_t with_number(uint64_t hash, int64_t number)
{
    return mt_hash(hash, &number, sizeof number);
}

uint64_t mt_run_verdicts(const mt_run *run)
{
    uint64_t hash = 0;
    MT_EACH (const mt_route, route, run->routes) {
        hash += with_text(route->verdict, route->id);
    }
    return hash;
}

uint64_t mt_run_fingerprint(const mt_run *run)
{
    uint64_t hash = 0;
    MT_EACH (const mt_route, route, run->routes) {
        /* Summed, so that the order does not count: routes of similar size swap all the time. */
        const mt_culprit *first =
            mt_length(route->culprits) ? mt_list_item(route->culprits, 0) : NULL;
        hash += with_text(with_text(route->verdict, route->id), first ? first->location : NULL);
    }
    MT_EACH (const mt_death, death, run->deaths) {
        hash = with_number(hash, death->pid);
    }
    MT_EACH (const mt_running, running, run->running) {
        if (running->bytes >= MT_NOTEWORTHY_RUNNING_BYTES) {
            hash = with_number(with_text(hash, running->url), running->bytes);
            /* A request publishes an allocation before touching it, so the worker's size follows
             * later. */
            hash =
                with_number(hash + run->estimated, run->anon_bytes / MT_NOTEWORTHY_RUNNING_BYTES);
        }
    }
    return hash;
}

int64_t mt_troubled_since(const mt_list *hours, mt_verdict verdict, int64_t until)
{
    int64_t since = MT_ABSENT;
    for (int i = mt_length(hours) - 1, clean = 0; i >= 0 && clean < CLEAN_HOURS; i--) {
        const mt_hour *hour = mt_list_item(hours, i);
        if (hour->time > until) {
            continue;
        }
        if (verdict == MT_GROWING ? hour->growing : hour->spikes > 0) {
            since = hour->time;
            clean = 0;
        }
        else {
            clean += hour->requests > 0;
        }
    }
    return since;
}
