#include "cli/log_growth.h"

#include <math.h>

#include "model/route.h"

/* The rule goes by age, so requests that kept nothing count in stretches that double. */
static void add_empty_requests(mt_course *course, const mt_logged_share *share)
{
    while (course->requests < share->empty_requests) {
        mt_course_add(course, share->first_empty,
                      mt_min(course->requests + 1, share->empty_requests - course->requests), 0);
    }
}

size_t mt_logged_share_add(mt_logged_share *share, apr_pool_t *pool, const mt_record *record)
{
    if (!share->course && !record->kept_bytes) {
        share->first_empty =
            share->empty_requests++ ? mt_min(share->first_empty, record->time) : record->time;
        return 0;
    }
    bool is_first = !share->course;
    if (is_first) {
        share->course = apr_pcalloc(pool, sizeof *share->course);
        add_empty_requests(share->course, share);
    }
    mt_course_add(share->course, record->time, 1, record->kept_bytes);
    return is_first ? sizeof *share->course : 0;
}

/* The leg from which the course gains most beyond half of `rate`. */
static const mt_leg *start_of_rise(const mt_course *course, int64_t rate)
{
    const mt_leg *start = &course->legs[course->length - 1];
    double requests = 0, most = 0;
    for (int i = course->length - 1; i >= 0; i--) {
        const mt_leg *leg = &course->legs[i];
        requests += (double)leg->requests;
        double lead = (double)(course->last - leg->floor_bytes) - requests * (double)rate / 2;
        start = lead > most ? leg : start;
        most = fmax(most, lead);
    }
    return start;
}

bool mt_logged_growth_add(mt_logged_growth *growth, apr_pool_t *pool, const mt_logged_share *share)
{
    mt_course empty = {0};
    const mt_course *course = share->course ? share->course : &empty;
    if (!share->course) {
        add_empty_requests(&empty, share);
    }
    growth->state = growth->state ? growth->state : apr_pcalloc(pool, sizeof *growth->state);
    mt_course_tell(course, growth->state);
    if (!mt_growth_is_suspected(growth->state)) {
        *growth = (mt_logged_growth){.state = growth->state};
    }
    else if (course->last > course->first) {
        const mt_leg *start =
            start_of_rise(course, mt_growth_answer_of(growth->state).bytes_per_request);
        growth->since = growth->since ? mt_min(growth->since, start->from) : start->from;
        growth->until = mt_max(growth->until, course->legs[course->length - 1].to);
        growth->gain_bytes += (double)(course->last - start->floor_bytes);
    }
    return share->course && mt_course_answer(course).verdict == MT_GROWTH_STEADY;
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
