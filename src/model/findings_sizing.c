/* How many children of the size seen would fit, and what fixing the top route would change. */
#include "model/findings_parts.h"

#include <math.h>

/* What one more child like this costs at its largest. PSS leaves out what children share, but is
 * read seldom: what the child has gained since birth is its own in any case. */
static int64_t own_bytes(const mt_child *child)
{
    int64_t most = mt_max(child->anon_max_bytes, child->anon_bytes);
    if (child->pss_bytes == MT_ABSENT) {
        return most;
    }
    return mt_max(child->pss_bytes, mt_subtract(most, child->birth_bytes));
}

static int64_t children_that_fit(const mt_snapshot *snapshot, int64_t child_bytes)
{
    int64_t room =
        mt_subtract(snapshot->sizing.limit_bytes, mt_max(snapshot->parent.anon_bytes, 0));
    return mt_max(room, 0) / mt_max(child_bytes, 1);
}

static int64_t workers_that_fit(const mt_snapshot *snapshot, int64_t child_bytes)
{
    return llround((double)children_that_fit(snapshot, child_bytes) *
                   (double)mt_max(snapshot->sizing.threads_per_child, 1));
}

/* No fix makes a child smaller than it was born. */
static int64_t saving_bytes(const mt_route *route, const mt_child *child)
{
    int64_t held =
        route->verdict == MT_SPIKE ? route->max[MT_PEAK_BYTES] : route->kept_child_max_bytes;
    return mt_min(held, mt_subtract(own_bytes(child), child->birth_bytes));
}

static void report(const mt_inquiry *inquiry, const mt_sizing *sizing, const mt_route *top)
{
    const char *fitting = mt_human_count(inquiry->pool, sizing->workers_that_fit);
    mt_finding *finding =
        mt_add_finding(inquiry, "sizing",
                       MT_SAY("MaxRequestWorkers is %s, but the %s has memory for only %s.",
                              mt_human_count(inquiry->pool, sizing->max_request_workers),
                              sizing->limit_source, fitting));
    finding->evidence =
        MT_SAY("The largest child has needed %s of its own. With nothing else running, %s holds %s "
               "of that size.",
               MT_SIZE(sizing->child_bytes), MT_SIZE(sizing->limit_bytes),
               MT_SOME(sizing->children_that_fit, "child", "children"));
    const char *other_way =
        top ? MT_SAY("fix the top route (%s), which would make room for up to %s",
                     mt_route_subject(inquiry, top),
                     mt_human_count(inquiry->pool, sizing->workers_that_fit_after_fix))
            : "add memory";
    finding->advice = MT_SAY("Lower MaxRequestWorkers, or %s.", other_way);
}

void mt_find_overcommitment(const mt_inquiry *inquiry)
{
    mt_snapshot *snapshot = inquiry->snapshot;
    mt_sizing *sizing = &snapshot->sizing;
    const mt_child *largest = NULL;
    MT_EACH (const mt_child, child, snapshot->children) {
        largest = own_bytes(child) > (largest ? own_bytes(largest) : 0) ? child : largest;
    }
    sizing->child_bytes = largest ? own_bytes(largest) : MT_ABSENT;
    if (!largest || sizing->limit_bytes <= 0) {
        return;
    }
    sizing->children_that_fit = children_that_fit(snapshot, sizing->child_bytes);
    sizing->workers_that_fit = workers_that_fit(snapshot, sizing->child_bytes);
    const mt_route *top = mt_length(inquiry->suspects) ? mt_list_item(inquiry->suspects, 0) : NULL;
    if (top && saving_bytes(top, largest) > 0) {
        sizing->top_route_id = top->id;
        sizing->saving_bytes = saving_bytes(top, largest);
        sizing->workers_that_fit_after_fix =
            workers_that_fit(snapshot, sizing->child_bytes - sizing->saving_bytes);
    }
    if (sizing->max_request_workers > sizing->workers_that_fit) {
        report(inquiry, sizing, sizing->top_route_id ? top : NULL);
    }
}
