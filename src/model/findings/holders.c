/* The sentences for what inspections have found: holders, caches and garbage. */
#include "model/findings/steps.h"

#include "model/holders.h"

const char *mt_holder_evidence(const mt_inquiry *inquiry, const mt_holder *holder)
{
    const char *items = holder->items > 0 && holder->objects > 1
                            ? MT_SAY(" has %s and", MT_SOME(holder->items, "item", "items"))
                            : "";
    const char *objects =
        holder->objects > 1 ? MT_SAY(" in %s", MT_SOME(holder->objects, "object", "objects")) : "";
    return MT_SAY("In the worker that was inspected, %s%s holds %s%s.", holder->name, items,
                  MT_SIZE(holder->bytes), objects);
}

const char *mt_holder_advice(const mt_inquiry *inquiry, const mt_holder *holder)
{
    return MT_SAY("Stop %s from storing into %s, or remove what is no longer needed from it.",
                  holder->location ? "that line" : "the code that uses it", holder->name);
}

static void explain_cache(const mt_inquiry *inquiry, const mt_route *route, const mt_holder *cache,
                          mt_finding *finding)
{
    const char *subject = mt_route_subject(inquiry, route);
    finding->text = cache->items >= cache->limit
                        ? MT_SAY("%s keeps %s per worker in the cache %s, which is full.", subject,
                                 MT_SIZE(cache->bytes), cache->name)
                        : MT_SAY("%s fills the cache %s, which will stop at about %s per worker.",
                                 subject, cache->name, MT_SIZE(cache->full_bytes));
    finding->evidence = MT_SAY("%s Its limit is %s.", mt_holder_evidence(inquiry, cache),
                               MT_SOME(cache->limit, "item", "items"));
    finding->advice = "Nothing, if every worker can afford that much. Otherwise, lower the limit.";
}

void mt_explain_plateau(const mt_inquiry *inquiry, const mt_route *route, mt_finding *finding)
{
    const mt_holder *cache = mt_route_cache(route);
    int64_t cache_bytes = cache ? cache->bytes : 0;
    if (route->suspected && route->garbage_bytes > route->kept_child_max_bytes / 2) {
        finding->text =
            MT_SAY("%s keeps %s, mostly garbage that waits for the collector. It is too "
                   "early to clear the rest.",
                   mt_route_subject(inquiry, route), MT_SIZE(route->kept_bytes));
        finding->evidence =
            MT_SAY("In the worker that was inspected, nothing could reach %s of it.",
                   MT_SIZE(route->garbage_bytes));
    }
    if (route->suspected ||
        mt_max(cache_bytes, route->garbage_bytes) <= route->kept_child_max_bytes / 4) {
        return;
    }
    if (cache && cache_bytes >= route->garbage_bytes) {
        explain_cache(inquiry, route, cache, finding);
        return;
    }
    finding->text = MT_SAY("%s leaves garbage, which is no leak: %s of it waits for the collector.",
                           mt_route_subject(inquiry, route), MT_SIZE(route->garbage_bytes));
    finding->evidence = "In the worker that was inspected, nothing could reach that memory.";
    finding->advice = MT_GARBAGE_ADVICE;
}
