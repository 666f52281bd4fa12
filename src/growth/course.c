#include "growth/course.h"

#include <string.h>

/* Far beyond any true size or count, so that no sum of them overflows. */
static const int64_t MOST_BYTES = (int64_t)1 << 48, MOST_REQUESTS = (int64_t)1 << 40;

/* The rule tells warm-up by age, so young legs stay shorter than old ones. The newest is not joined
 * to the one after it: the rest of its file belongs between the two. */
static void join_two_legs(mt_course *course, const mt_leg *newest)
{
    mt_leg *legs = course->legs, *best = NULL;
    double least = 0, age = (double)course->requests / MT_COURSE_LEGS;
    for (mt_leg *leg = legs; leg < legs + course->length - 1; leg++) {
        double requests = (double)leg[0].requests + (double)leg[1].requests;
        double cost = requests * requests / (age += (double)leg->requests);
        if (leg != newest && (!best || cost < least)) {
            best = leg;
            least = cost;
        }
    }
    *best = (mt_leg){best[0].from, best[1].to, best[0].requests + best[1].requests,
                     best[0].first_requests, mt_min(best[0].floor_bytes, best[1].floor_bytes)};
    course->length--;
    memmove(best + 1, best + 2, (size_t)(legs + course->length - best - 1) * sizeof *best);
}

void mt_course_add(mt_course *course, int64_t place, int64_t requests, int64_t bytes)
{
    if (bytes < 0) {
        return;
    }
    mt_leg *legs = course->legs;
    int after = course->length;
    requests = mt_max(mt_min(requests, MOST_REQUESTS - course->requests), 0);
    course->first = !after || place < legs[0].from ? bytes : course->first;
    course->last = !after || place >= legs[after - 1].to ? bytes : course->last;
    course->most = mt_max(course->most, bytes);
    course->requests += requests;

    while (after && legs[after - 1].from > place) {
        after--;
    }
    mt_leg *own = after ? &legs[after - 1] : NULL;
    /* Points in one place have no order to lose, and a burst of them needs legs too. */
    if (own && (place < own->to || own->requests < course->requests / MT_COURSE_LEGS)) {
        *own = (mt_leg){own->from, mt_max(own->to, place), own->requests + requests,
                        own->first_requests, mt_min(own->floor_bytes, bytes)};
        return;
    }
    memmove(legs + after + 1, legs + after, (size_t)(course->length++ - after) * sizeof *legs);
    legs[after] = (mt_leg){place, place, requests, requests, bytes};
    if (course->length > MT_COURSE_LEGS) {
        join_two_legs(course, &legs[after]);
    }
}

void mt_course_tell(const mt_course *course, mt_growth_state *state)
{
    mt_growth_track track = {0};
    mt_growth_evidence evidence;
    for (int i = 0; i < course->length; i++) {
        /* Where sizes rise, a leg's floor is its first point. */
        const mt_leg *leg = &course->legs[i];
        int64_t requests =
            leg->first_requests + (i ? leg[-1].requests - leg[-1].first_requests : 0);
        mt_growth_reading reading = {requests, mt_min(leg->floor_bytes, MOST_BYTES), 0, 0};
        mt_growth_track_add(&track, &reading, &evidence);
        mt_growth_add(state, &evidence, 0);
    }
    evidence = mt_growth_track_flush(&track);
    mt_growth_add(state, &evidence, 0);
}

mt_growth_answer mt_course_answer(const mt_course *course)
{
    mt_growth_state state = {0};
    mt_course_tell(course, &state);
    return mt_growth_answer_of(&state);
}

/* It follows the least size from each point on, backwards from the last. */
mt_rise mt_rise_of(const int64_t *bytes, int count)
{
    mt_ages ages = {0};
    int64_t later_floor = MOST_BYTES;
    for (int i = count - 1, later = 0; i >= 0; i--) {
        if (bytes[i] < 0) {
            continue;
        }
        int64_t gain = mt_max(later_floor - bytes[i], 0);
        if (later) {
            mt_ages_add(&ages, &(mt_growth_evidence){.requests = later - i,
                                                     .age = later + 1,
                                                     .counted = later - i,
                                                     .gain_bytes = gain,
                                                     .repeated_bytes = gain});
        }
        later_floor -= gain;
        later = i;
    }
    mt_age_test found = mt_ages_test(&ages, count);
    return found.is_steady ? (mt_rise){found.rate, (int64_t)found.gain_bytes} : (mt_rise){0};
}
