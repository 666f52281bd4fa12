#include "cli/explain.h"

#include <apr_strings.h>

#include "model/human.h"
#include "model/route.h"

const char *mt_growth_doubt(apr_pool_t *pool, const mt_route *route)
{
    if (route->verdict == MT_GROWING) {
        return NULL;
    }
    if (mt_route_is_external(route)) {
        return MT_UNSEEN_WORK;
    }
    if (route->kept_bytes == MT_ABSENT) {
        return "the server's heap probe is off";
    }
    if (route->judged && !route->suspected) {
        return NULL;
    }
    const char *state = route->suspected ? "it seems to grow, but it is too early to be sure"
                                         : "it is too early to tell";
    return route->requests_needed > 0 ? apr_psprintf(pool, "%s; send about %s", state,
                                                     mt_human_some(pool, route->requests_needed,
                                                                   "more request", "more requests"))
                                      : state;
}

const char *mt_verdict_word(const mt_route *route)
{
    bool is_open = route->requests_needed != MT_ABSENT && (!route->judged || route->suspected);
    return route->verdict == MT_OK && is_open ? "too early" : mt_verdict_names[route->verdict];
}
