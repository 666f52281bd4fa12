#include "cli/log_growth.h"

#include <math.h>

#include "model/route.h"

/* The rule weighs requests by the worker's age, so those that kept nothing are added in batches
 * that double. */
static void add_empty_requests(mt_curve *curve, const mt_logged_balance *balance)
{
    while (curve->requests < balance->empty_requests) {
        mt_curve_add(curve, balance->first_empty,
                     mt_min(curve->requests + 1, balance->empty_requests - curve->requests), 0);
    }
}

size_t mt_logged_balance_add(mt_logged_balance *balance, apr_pool_t *pool, const mt_record *record)
{
    if (!balance->curve && !record->kept_bytes) {
        balance->first_empty =
            balance->empty_requests++ ? mt_min(balance->first_empty, record->time) : record->time;
        return 0;
    }
    bool is_first = !balance->curve;
    if (is_first) {
        balance->curve = apr_pcalloc(pool, sizeof *balance->curve);
        add_empty_requests(balance->curve, balance);
    }
    mt_curve_add(balance->curve, record->time, 1, record->kept_bytes);
    return is_first ? sizeof *balance->curve : 0;
}

/* Change-point detection: the piece from which (gain - requests * `rate` / 2) is greatest. */
static const mt_curve_piece *start_of_rise(const mt_curve *curve, int64_t rate)
{
    const mt_curve_piece *start = &curve->pieces[curve->length - 1];
    double requests = 0, most = 0;
    for (int i = curve->length - 1; i >= 0; i--) {
        const mt_curve_piece *piece = &curve->pieces[i];
        requests += (double)piece->requests;
        double lead = (double)(curve->last - piece->floor_bytes) - requests * (double)rate / 2;
        start = lead > most ? piece : start;
        most = fmax(most, lead);
    }
    return start;
}

bool mt_logged_growth_add(mt_logged_growth *growth, apr_pool_t *pool,
                          const mt_logged_balance *balance)
{
    mt_curve empty = {0};
    const mt_curve *curve = balance->curve ? balance->curve : &empty;
    if (!balance->curve) {
        add_empty_requests(&empty, balance);
    }
    growth->state = growth->state ? growth->state : apr_pcalloc(pool, sizeof *growth->state);
    mt_curve_replay(curve, growth->state);
    if (!mt_growth_is_suspected(growth->state)) {
        *growth = (mt_logged_growth){.state = growth->state};
    }
    else if (curve->last > curve->first) {
        const mt_curve_piece *start =
            start_of_rise(curve, mt_growth_answer_of(growth->state).bytes_per_request);
        growth->since = growth->since ? mt_min(growth->since, start->from) : start->from;
        growth->until = mt_max(growth->until, curve->pieces[curve->length - 1].to);
        growth->gain_bytes += (double)(curve->last - start->floor_bytes);
    }
    return balance->curve && mt_curve_answer(curve).verdict == MT_GROWTH_STEADY;
}

void mt_logged_growth_conclude(const mt_logged_growth *growth, mt_route *route)
{
    if (!growth->state) {
        return;
    }
    const mt_growth_answer answer = mt_growth_answer_of(growth->state);
    mt_route_set_growth(route, &answer);
    double per_hour = growth->gain_bytes * 3600e6 / (double)(growth->until - growth->since);
    if (route->verdict != MT_GROWING) {
        route->growth_bytes_per_request = MT_ABSENT;
    }
    else if (fabs(per_hour) < 1e18) {
        route->growth_bytes_per_hour = llround(per_hour);
    }
}
