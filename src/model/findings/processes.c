/* Findings about the parent, and the limits of what was measured. */
#include "model/findings/steps.h"

#include "model/trend.h"

/* The first reloads fill allocators and run libraries' one-time set-up. */
enum { SETTLING_GENERATIONS = 2 };

/* httpd itself loses a few pages at each reload. */
static const int64_t PARENT_RATE_BYTES = 32 * MT_KIB;
static const int64_t PARENT_RISE_BYTES = 512 * MT_KIB;

/* Less than this is what thread stacks, TLS and the allocators' spare blocks take anyway. */
static const int64_t NOTABLE_RISE_BYTES = MT_MIB;

void mt_find_parent_growth(const mt_inquiry *inquiry)
{
    mt_parent *parent = &inquiry->snapshot->parent;
    int count = (int)mt_max(mt_length(parent->generations) - SETTLING_GENERATIONS, 0);
    int64_t *sizes = apr_pcalloc(inquiry->pool, (size_t)(count + 1) * sizeof *sizes);
    for (int i = 0; i < count; i++) {
        sizes[i] =
            APR_ARRAY_IDX(parent->generations, i + SETTLING_GENERATIONS, mt_generation).anon_bytes;
    }
    mt_trend trend = mt_trend_of(sizes, count);
    parent->growth_bytes_per_reload = trend.rate;
    bool is_growing = trend.rate >= PARENT_RATE_BYTES && trend.rise_bytes >= PARENT_RISE_BYTES;
    parent->verdict = is_growing ? MT_GROWING : MT_OK;
    if (!is_growing) {
        return;
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "parent", MT_SAY("The parent grows by %s at each reload.", MT_SIZE(trend.rate)));
    finding->bytes = trend.rise_bytes;
    finding->evidence = MT_SAY("It went from %s to %s in %s, and every new child starts from its "
                               "size. No request is involved: a module or library leaks while the "
                               "configuration is read.",
                               MT_SIZE(sizes[0]), MT_SIZE(sizes[count - 1]),
                               MT_SOME(count - 1, "reload", "reloads"));
    finding->advice = "A stop and start gives the memory back. To find the module, reload a test "
                      "server with half of them left out, and see whether the growth goes.";
}

const mt_child *mt_highest_child(const mt_inquiry *inquiry, int64_t (*figure)(const mt_child *),
                                 int64_t least)
{
    const mt_child *found = NULL;
    MT_EACH (const mt_child, child, inquiry->snapshot->children) {
        if (figure(child) >= least) {
            least = figure(child);
            found = child;
        }
    }
    return found;
}

static int64_t steady_rise(const mt_child *child)
{
    return mt_trend_of_history(&child->anon_history).rise_bytes;
}

const char *mt_child_outlook(const mt_inquiry *inquiry, const mt_child *child)
{
    return steady_rise(child) < NOTABLE_RISE_BYTES
               ? ""
               : MT_SAY(" Child %" APR_INT64_T_FMT " is growing steadily, by %s an hour.",
                        child->pid, MT_SIZE(child->growth_bytes_per_hour));
}

void mt_find_blindness(const mt_inquiry *inquiry)
{
    if (inquiry->snapshot->server.probes.heap != MT_PROBE_OFF) {
        return;
    }
    const mt_child *child = mt_highest_child(inquiry, steady_rise, NOTABLE_RISE_BYTES);
    const char *where = "";
    MT_EACH (const mt_backend, backend, inquiry->snapshot->backends) {
        where = backend->agent ? " inside httpd" : where;
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "probes",
        MT_SAY("The heap probe is off, so whether a route leaks%s cannot be told.", where));
    finding->evidence = MT_SAY("What requests keep%s is not measured, and no route can be called "
                               "%s.%s",
                               where, *where ? "growing for it" : "growing",
                               child ? mt_child_outlook(inquiry, child) : "");
    finding->advice = "The notice under Probes says why it is off. Meanwhile, sort the routes by "
                      "RSS change, which is sure only for requests that did not overlap.";
}

static int64_t ledger_interval(const mt_child *child)
{
    return child->ledger_interval_bytes;
}

void mt_find_coarse_ledger(const mt_inquiry *inquiry)
{
    const mt_child *child = mt_highest_child(inquiry, ledger_interval, MT_LEDGER_INTERVAL + 1);
    if (!child) {
        return;
    }
    mt_finding *finding = mt_add_finding(inquiry, "ledger",
                                         MT_SAY("The ledger of child %" APR_INT64_T_FMT
                                                " has filled, so its sampling is coarser.",
                                                child->pid));
    finding->evidence = MT_SAY("It samples the heap every %s instead of every %s. Large amounts "
                               "stay right; small ones are rougher.",
                               MT_SIZE(child->ledger_interval_bytes), MT_SIZE(MT_LEDGER_INTERVAL));
    finding->advice = "Fix the route that keeps the most first. New children sample finely.";
}
