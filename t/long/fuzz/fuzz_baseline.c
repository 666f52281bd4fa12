#include "harness.h"

#include "cli/budget.h"
#include "format/json.h"

static apr_pool_t *turn_pool;

static void *take(size_t size)
{
    return apr_palloc(turn_pool, size);
}

static void leave(void *block)
{
}

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    turn_pool = pool;
    json_set_alloc_funcs(take, leave); /* the command exits on a bad file, and frees nothing */
    mt_budget budget = mt_budget_load(pool, "baseline");
    MT_EACH (const mt_route_budget, route, budget.routes) {
        assert(is_printable(route->name));
        assert(route->peak_bytes >= 0 || route->peak_bytes == MT_ABSENT);
    }
}
