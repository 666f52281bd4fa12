#include "model/route.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "model/holders.h"
#include "model/route_culprits.h"
#include "model/schema.h"

static uint64_t id_of(const char *vhost, const char *method, const char *handler, const char *name)
{
    const char *const parts[] = {vhost, method, handler, name};
    uint64_t hash = 0;
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        hash = mt_hash(hash, parts[i], strlen(parts[i]));
    }
    return hash;
}

uint64_t mt_route_key_id(const mt_route_key *key)
{
    return id_of(key->vhost, key->method, key->handler, key->route);
}

void mt_route_init(mt_route *route, apr_pool_t *pool, const char *vhost, const char *method,
                   const char *handler, const char *name)
{
    mt_schema_clear(&mt_route_schema, route);
    route->id =
        apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT, id_of(vhost, method, handler, name));
    route->vhost = vhost;
    route->method = method;
    route->handler = handler;
    route->route = name;
    route->requests = route->overlapped = route->external_requests = 0;
    route->spikes = route->exhausted = route->greedy = route->app_reports = 0;
}

void mt_route_add_peaks(mt_route *route, apr_pool_t *pool, int64_t up_to_bytes, int64_t requests)
{
    MT_EACH (mt_peak, peak, route->peaks) {
        if (peak->up_to_bytes == up_to_bytes) {
            peak->requests = mt_add(peak->requests, requests);
            return;
        }
    }
    mt_peak *place = mt_list_add(pool, &route->peaks, &mt_peak_schema);
    for (; place > (mt_peak *)route->peaks->elts && place[-1].up_to_bytes > up_to_bytes; place--) {
        *place = place[-1];
    }
    *place = (mt_peak){up_to_bytes, requests};
}

/* Weighted by requests, among the rows that have a slope. */
static int64_t merged_slope(const mt_route *one, const mt_route *other)
{
    int64_t a = one->growth_bytes_per_request, b = other->growth_bytes_per_request;
    double requests = (double)one->requests + (double)other->requests;
    if (a == MT_ABSENT || b == MT_ABSENT || requests <= 0) {
        return mt_max(a, b);
    }
    return llround(((double)a * (double)one->requests + (double)b * (double)other->requests) /
                   requests);
}

/* Of two gauges with one name, the higher stays: a sum of ratios would mean nothing. */
static void merge_gauge(mt_route *route, apr_pool_t *pool, const mt_gauge *gauge)
{
    MT_EACH (mt_gauge, own, route->gauges) {
        if (!strcmp(own->name, gauge->name)) {
            own->value = fmax(own->value, gauge->value);
            return;
        }
    }
    *(mt_gauge *)mt_list_add(pool, &route->gauges, &mt_gauge_schema) = *gauge;
}

static int compare_worst(const void *one, const void *other)
{
    int64_t a = mt_need_bytes(((const mt_worst *)one)->values);
    int64_t b = mt_need_bytes(((const mt_worst *)other)->values);
    return (a < b) - (a > b);
}

void mt_worst_sort(mt_list *worst)
{
    if (mt_length(worst)) {
        qsort(worst->elts, (size_t)worst->nelts, sizeof(mt_worst), compare_worst);
    }
}

const char *const mt_reload_outcome_names[] = {NULL, "too early", "still leaking", "paused",
                                               "fixed"};

mt_reload_outcome mt_route_since_reload(const mt_route *route)
{
    for (int i = MT_RELOAD_TOO_EARLY; route->since_reload && i <= MT_RELOAD_FIXED; i++) {
        if (!strcmp(route->since_reload, mt_reload_outcome_names[i])) {
            return (mt_reload_outcome)i;
        }
    }
    return MT_RELOAD_NO_LEAK;
}

void mt_route_set_growth(mt_route *route, const mt_growth_answer *answer)
{
    route->verdict = answer->verdict == MT_GROWTH_STEADY ? MT_GROWING : MT_OK;
    route->judged = answer->verdict != MT_GROWTH_TOO_EARLY;
    route->suspected = answer->is_suspected;
    route->leaks = answer->is_leak;
    route->requests_needed = answer->requests_needed;
    route->since_reload = mt_reload_outcome_names[answer->since_reload];
    route->growth_bytes_per_request = answer->bytes_per_request;
}

static bool has_no_end_in_sight(const mt_route *route)
{
    return (!route->judged || route->suspected) && !route->requests_needed;
}

/* A part that the rule has said nothing of changes nothing. One that grows speaks for the whole. */
void mt_route_join_growth(mt_route *route, const mt_route *other)
{
    bool grows = route->verdict == MT_GROWING, other_grows = other->verdict == MT_GROWING;
    bool is_blank = route->requests_needed == MT_ABSENT;
    if (other_grows > grows || (is_blank && !grows)) {
        route->judged = other->judged;
        route->suspected = other->suspected;
        route->requests_needed = other->requests_needed;
        route->since_reload = other->since_reload;
    }
    else if (other_grows == grows && other->requests_needed != MT_ABSENT) {
        route->requests_needed = has_no_end_in_sight(route) || has_no_end_in_sight(other)
                                     ? 0
                                     : mt_max(route->requests_needed, other->requests_needed);
        route->judged &= other->judged;
        route->suspected |= other->suspected;
        if (!route->since_reload || mt_route_since_reload(other) == MT_RELOAD_STILL_LEAKING) {
            route->since_reload = other->since_reload;
        }
    }
    route->leaks |= other->leaks;
    route->verdict = other_grows ? MT_GROWING : route->verdict;
    route->growth_bytes_per_request = merged_slope(route, other);
    route->growth_bytes_per_hour =
        mt_add(route->growth_bytes_per_hour, other->growth_bytes_per_hour);
}

void mt_route_merge(mt_route *route, apr_pool_t *pool, const mt_route *other)
{
    mt_route_join_growth(route, other);
    route->is_spike_fixed &= other->is_spike_fixed;
    route->backend = route->backend ? route->backend : other->backend;
#define ADD(member) route->member = mt_add(route->member, other->member)
    ADD(requests);
    ADD(overlapped);
    ADD(external_requests);
    ADD(spikes);
    ADD(exhausted);
    ADD(greedy);
    ADD(app_reports);
    ADD(app_object_reports);
    ADD(kept_bytes);
    ADD(kept_heap_bytes);
    ADD(kept_pool_bytes);
    ADD(kept_mapped_bytes);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        ADD(sum[measure]);
        route->max[measure] = mt_max(route->max[measure], other->max[measure]);
    }
#undef ADD
    if (other->troubled_since > 0 &&
        (route->troubled_since <= 0 || other->troubled_since < route->troubled_since)) {
        route->troubled_since = other->troubled_since;
    }
    route->kept_child_max_bytes = mt_max(route->kept_child_max_bytes, other->kept_child_max_bytes);
    /* Medians do not add up, so the heavier part speaks for the whole. */
    route->warm_heap_bytes = mt_max(route->warm_heap_bytes, other->warm_heap_bytes);
    route->warm_objects = mt_max(route->warm_objects, other->warm_objects);
    if (other->left_bytes > route->left_bytes) {
        route->left_bytes = other->left_bytes;
        route->left_interval_bytes = other->left_interval_bytes;
        route->left_in = other->left_in;
    }
    if (other->autoload_bytes > route->autoload_bytes) {
        route->autoload_bytes = other->autoload_bytes;
        route->autoloaded = other->autoloaded;
    }
    /* Histories have steps of their own, so a sum of rows has none. */
    route->kept_history = (mt_history){MT_ABSENT, MT_ABSENT, NULL};
    MT_EACH (const mt_peak, peak, other->peaks) {
        mt_route_add_peaks(route, pool, peak->up_to_bytes, peak->requests);
    }
    MT_EACH (const mt_gauge, gauge, other->gauges) {
        merge_gauge(route, pool, gauge);
    }
    route->garbage_bytes = mt_max(route->garbage_bytes, other->garbage_bytes);
    mt_route_merge_holders(route, pool, other->holders);
    mt_route_merge_culprits(route, pool, other->culprits);
    MT_EACH (const mt_worst, worst, other->worst) {
        *(mt_worst *)mt_list_add(pool, &route->worst, &mt_worst_schema) = *worst;
    }
    mt_worst_sort(route->worst);
    if (mt_length(route->worst) > MT_WORST_PER_ROUTE) {
        route->worst->nelts = MT_WORST_PER_ROUTE;
    }
}

static int64_t percentile(const mt_route *route, double share)
{
    double wanted = 0;
    MT_EACH (const mt_peak, peak, route->peaks) {
        wanted += share * (double)peak->requests;
    }
    MT_EACH (const mt_peak, peak, route->peaks) {
        wanted -= (double)peak->requests;
        if (wanted <= 0 && peak->up_to_bytes < mt_peak_bucket_limit(MT_PEAK_BUCKETS - 1)) {
            return mt_min(peak->up_to_bytes, route->max[MT_PEAK_BYTES]);
        }
    }
    return mt_length(route->peaks) ? route->max[MT_PEAK_BYTES] : MT_ABSENT;
}

/* Perl keeps a spike's memory for the next, and Lua until it collects. That is no cache if the
 * usual request needs it anew: together they have then taken far more than is kept. */
static bool keeps_spiking(const mt_route *route)
{
    return route->spikes > route->requests / 2 &&
           (double)route->spikes * (double)route->peak_bytes_p50 > 2 * (double)route->kept_bytes;
}

static mt_verdict verdict(const mt_route *route)
{
    if (route->verdict == MT_GROWING) {
        return MT_GROWING;
    }
    bool has_spikes = route->spikes > 0 && !route->is_spike_fixed;
    /* Ruby frees nothing when a request ends, so what it keeps says nothing against a spike. */
    if (has_spikes && route->max[MT_APP_GC_RUNS] > 0) {
        return MT_SPIKE;
    }
    int64_t highest = mt_max(route->max[MT_PEAK_BYTES], route->max[MT_SUBPROCESS_PEAK_BYTES]);
    /* A peak is one worker's, so a little that each of many workers keeps must not outweigh it. */
    int64_t kept_bytes =
        route->kept_child_max_bytes == MT_ABSENT ? route->kept_bytes : route->kept_child_max_bytes;
    if ((route->exhausted > 0 && !route->is_spike_fixed) ||
        (has_spikes && (kept_bytes < highest / 4 || keeps_spiking(route)))) {
        return MT_SPIKE;
    }
    if (route->kept_bytes >= MT_PLATEAU_BYTES) {
        return MT_PLATEAU;
    }
    return mt_route_is_external(route) ? MT_EXTERNAL : MT_OK;
}

/* A small count keeps three digits, so that one collection in three requests is not 0. */
static double mean_of(int64_t sum, int64_t count, mt_unit unit)
{
    double mean = (double)sum / (double)count;
    if (unit != MT_COUNT || mean <= 0 || mean >= 100) {
        return trunc(mean);
    }
    double scale = pow(10, 2 - floor(log10(mean)));
    return round(mean * scale) / scale;
}

void mt_route_set_means(mt_route *route)
{
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        int64_t count = mt_is_reported(measure) ? route->app_reports : route->requests;
        if (measure == MT_APP_OBJECTS && route->app_object_reports > 0) {
            count = route->app_object_reports;
        }
        bool is_known = count > 0 && route->sum[measure] != MT_ABSENT;
        route->mean[measure] =
            is_known ? mean_of(route->sum[measure], count, mt_measures[measure].unit) : NAN;
    }
}

void mt_route_conclude(mt_route *route)
{
    mt_route_set_means(route);
    route->peak_bytes_p50 = percentile(route, 0.5);
    route->peak_bytes_p99 = percentile(route, 0.99);
    route->verdict = verdict(route);
    /* Only httpd's share was seen, and more requests will not help. */
    if (mt_route_is_external(route) && route->verdict != MT_GROWING) {
        route->judged = false;
        route->requests_needed = MT_ABSENT;
    }
}

bool mt_route_is_external(const mt_route *route)
{
    return route->external_requests >
           (route->agent_now == MT_AGENT_ABSENT ? 0 : route->requests / 2);
}

int64_t mt_route_peak(const mt_route *route)
{
    bool is_known = mt_max(route->max[MT_PEAK_BYTES], route->max[MT_APP_PEAK_BYTES]) != MT_ABSENT;
    return is_known ? mt_need_bytes(route->max) : MT_ABSENT;
}

int64_t mt_route_impact_bytes(const mt_route *route)
{
    return mt_max(route->kept_bytes, mt_need_bytes(route->max));
}

int mt_route_compare_urgency(const mt_route *one, const mt_route *other)
{
    int growth = (other->verdict == MT_GROWING) - (one->verdict == MT_GROWING);
    int64_t a = mt_route_impact_bytes(one), b = mt_route_impact_bytes(other);
    return growth ? growth : (a < b) - (a > b);
}

const char *mt_route_title(apr_pool_t *pool, const mt_route *route)
{
    return apr_pstrcat(pool, route->method, " ", route->route, NULL);
}

bool mt_routes_span_vhosts(const mt_list *routes)
{
    const char *first = NULL;
    MT_EACH (const mt_route, route, routes) {
        if (strcmp(route->vhost, MT_ANY) != 0) {
            first = first ? first : route->vhost;
            if (strcmp(first, route->vhost) != 0) {
                return true;
            }
        }
    }
    return false;
}

const mt_route *mt_route_find(const mt_list *routes, const char *id)
{
    MT_EACH (const mt_route, route, routes) {
        if (id && route->id && !strcmp(route->id, id)) {
            return route;
        }
    }
    return NULL;
}
