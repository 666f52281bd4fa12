#include "model/runs.h"

#include <string.h>

#include "model/schema.h"
#include "model/view.h"

/* The status handler reads several runs for each snapshot. */
enum {
    MOST_ROUTES = 10,
    MOST_CULPRITS = 2,
    MOST_FRAMES = 24,
    MOST_RUNNING = 10,
    MOST_DEATHS = 5,
    CLEAN_HOURS = 24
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
    mt_list *troubled = apr_array_make(pool, 1, sizeof(mt_route));
    MT_EACH (const mt_route, route, routes) {
        if (route->verdict != MT_OK && route->verdict != MT_EXTERNAL) {
            APR_ARRAY_PUSH(troubled, mt_route) = *route;
        }
    }
    troubled = mt_view_apply(&(mt_view){.limit = MOST_ROUTES}, pool, troubled);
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

static void add_processes(mt_run *run, const mt_list *processes)
{
    MT_EACH (const mt_child, process, processes) {
        run->anon_bytes = mt_add(run->anon_bytes, process->anon_bytes);
        run->largest_anon_bytes = mt_max(run->largest_anon_bytes, process->anon_bytes);
        MT_EACH (const mt_running, running, process->running) {
            mt_running *known = NULL;
            /* A request in a backend also runs in the child that waits for it. */
            MT_EACH (mt_running, other, running->bytes < MT_MIB ? run->running : NULL) {
                known = strcmp(other->url, running->url) ? known : other;
            }
            if (!known) {
                APR_ARRAY_PUSH(run->running, mt_running) = *running;
            }
        }
        mt_list_sort_down(run->running, offsetof(mt_running, bytes));
        cut(run->running, MOST_RUNNING);
    }
}

void mt_run_from_snapshot(mt_run *run, const mt_snapshot *snapshot, apr_pool_t *pool)
{
    run->until = snapshot->server.time;
    run->routes = troubled_routes(snapshot->routes, pool);
    run->deaths = cut(snapshot->deaths, MOST_DEATHS);
    run->running = apr_array_make(pool, MOST_RUNNING, sizeof(mt_running));
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        add_processes(run, backend->workers);
    }
    add_processes(run, snapshot->children);
}

static uint64_t with_text(uint64_t hash, const char *text)
{
    return text ? mt_hash(hash, text, strlen(text)) : hash;
}

static uint64_t with_number(uint64_t hash, int64_t number)
{
    return mt_hash(hash, &number, sizeof number);
}

uint64_t mt_run_fingerprint(const mt_run *run)
{
    uint64_t hash = 0;
    MT_EACH (const mt_route, route, run->routes) {
        /* Added, since routes of like weight change places all the time. */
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
        }
    }
    return hash;
}

int64_t mt_troubled_since(const mt_list *hours, mt_verdict verdict)
{
    int64_t since = MT_ABSENT;
    for (int i = mt_length(hours) - 1, clean = 0; i >= 0 && clean < CLEAN_HOURS; i--) {
        const mt_hour *hour = mt_list_item(hours, i);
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
