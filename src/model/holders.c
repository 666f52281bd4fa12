#include "model/holders.h"

#include <stdlib.h>
#include <string.h>

#include "model/schema.h"

static int compare_down(int64_t one, int64_t other)
{
    return (one < other) - (one > other);
}

static int64_t urgency(const mt_holder *holder)
{
    return holder->trend >= MT_HOLDER_RISING ? holder->trend : holder->trend == MT_HOLDER_NEW;
}

int mt_holder_compare(const void *one, const void *other)
{
    const mt_holder *a = one, *b = other;
    int order = compare_down(urgency(a), urgency(b));
    if (!order && a->trend >= MT_HOLDER_RISING) {
        order = compare_down(a->growth_bytes_per_request, b->growth_bytes_per_request);
    }
    return order ? order : compare_down(a->bytes, b->bytes);
}

const mt_holder *mt_growing_holder(const mt_route *route)
{
    const mt_holder *first = mt_length(route->holders) ? mt_list_item(route->holders, 0) : NULL;
    return first && urgency(first) ? first : NULL;
}

const mt_holder *mt_route_cache(const mt_route *route)
{
    MT_EACH (const mt_holder, holder, route->holders) {
        if (holder->trend == MT_HOLDER_CACHE) {
            return holder;
        }
    }
    return NULL;
}

static bool has_pid(const mt_list *workers, int64_t pid)
{
    MT_EACH (const mt_child, worker, workers) {
        if (worker->pid == pid) {
            return true;
        }
    }
    return false;
}

bool mt_has_worker(const mt_snapshot *snapshot, int64_t pid)
{
    bool is_found = has_pid(snapshot->children, pid);
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        is_found |= has_pid(backend->workers, pid);
    }
    return is_found;
}

static void merge_one(mt_route *route, apr_pool_t *pool, const mt_holder *other)
{
    MT_EACH (mt_holder, own, route->holders) {
        if (!strcmp(own->name, other->name)) {
            bool is_worse = other->trend == own->trend ? other->bytes > own->bytes
                                                       : mt_holder_compare(other, own) < 0;
            const char *location = own->location ? own->location : other->location;
            *own = is_worse ? *other : *own;
            own->location = own->location ? own->location : location;
            return;
        }
    }
    *(mt_holder *)mt_list_add(pool, &route->holders, &mt_holder_schema) = *other;
}

void mt_route_merge_holders(mt_route *route, apr_pool_t *pool, const mt_list *holders)
{
    MT_EACH (const mt_holder, holder, holders) {
        merge_one(route, pool, holder);
    }
    if (mt_length(route->holders)) {
        qsort(route->holders->elts, (size_t)route->holders->nelts, sizeof(mt_holder),
              mt_holder_compare);
        route->holders->nelts = (int)mt_min(route->holders->nelts, MT_INSPECTED_HOLDERS);
    }
}
