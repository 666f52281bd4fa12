#include "cli/floors.h"

#include <math.h>
#include <string.h>

#include "model/trend.h"

/* The fewest floors that make a trend. */
enum { MARKS = 4 };

/* A rise that is no warm-up, however young the child. */
static const int64_t WARM_UP_BYTES = 8 * MT_MIB;

/* The newest is not joined to the one after it: the rest of its file belongs between the two. */
static void join_smallest_neighbours(mt_floors *series, const mt_stretch *newest)
{
    mt_stretch *all = series->stretches, *best = all + (newest == all);
    for (mt_stretch *at = all + 1; at < all + series->length - 1; at++) {
        if (at != newest && at[0].requests + at[1].requests < best[0].requests + best[1].requests) {
            best = at;
        }
    }
    *best = (mt_stretch){best[0].from, best[1].to, best[0].requests + best[1].requests,
                         mt_min(best[0].floor, best[1].floor)};
    series->length--;
    memmove(best + 1, best + 2, (size_t)(all + series->length - best - 1) * sizeof *best);
}

void mt_floors_add(mt_floors *series, int64_t place, int64_t requests, int64_t bytes)
{
    if (bytes < 0) {
        return;
    }
    mt_stretch *all = series->stretches;
    int after = series->length;
    series->first = !after || place < all[0].from ? bytes : series->first;
    series->last = !after || place >= all[after - 1].to ? bytes : series->last;
    series->most = mt_max(series->most, bytes);
    series->requests += requests;

    while (after && all[after - 1].from > place) {
        after--;
    }
    mt_stretch *own = after ? &all[after - 1] : NULL;
    /* Points in one place have no order to lose, and a burst of them needs stretches too. */
    if (own && (place < own->to || own->requests < series->requests / MT_FLOORS_STRETCHES)) {
        *own = (mt_stretch){own->from, mt_max(own->to, place), own->requests + requests,
                            mt_min(own->floor, bytes)};
        return;
    }
    memmove(all + after + 1, all + after, (size_t)(series->length++ - after) * sizeof *all);
    all[after] = (mt_stretch){place, place, requests, bytes};
    if (series->length > MT_FLOORS_STRETCHES) {
        join_smallest_neighbours(series, &all[after]);
    }
}

/* For each stretch: the requests before it, and the least that is held from it on. */
typedef struct {
    int64_t before[MT_FLOORS_STRETCHES], floor[MT_FLOORS_STRETCHES];
    int last;
    int64_t least_rise;
} outline;

static outline draw_outline(const mt_floors *series)
{
    outline shape = {.last = series->length - 1};
    int64_t before = series->requests, floor = INT64_MAX, fall = 0;
    for (int i = shape.last; i >= 0; i--) {
        shape.before[i] = before -= series->stretches[i].requests;
        shape.floor[i] = floor = mt_min(floor, series->stretches[i].floor);
        fall = mt_max(fall, series->stretches[i].floor - floor);
    }
    /* What has fallen once can fall again, and stretches hide up to half of a fall. */
    shape.least_rise =
        mt_max(mt_min(fall, INT64_MAX / 2) * 2,
               series->requests <= MT_WARM_UP_REQUESTS ? WARM_UP_BYTES : MT_FLOORS_LEAST_RISE);
    return shape;
}

/* The floor after `requests`, on a straight line between the stretches around that place. */
static int64_t floor_after(const outline *shape, double requests)
{
    int at = 1;
    while (at < shape->last && (double)shape->before[at] < requests) {
        at++;
    }
    double share = ((double)shape->before[at] - requests) /
                   (double)mt_max(shape->before[at] - shape->before[at - 1], 1);
    return shape->floor[at] - llround(share * (double)(shape->floor[at] - shape->floor[at - 1]));
}

static int64_t growth_from(const outline *shape, double start_share)
{
    double end = (double)shape->before[shape->last];
    double step = end * (1 - start_share) / (MARKS - 1);
    int64_t floors[MARKS];
    for (int i = 0; i < MARKS; i++) {
        floors[i] = floor_after(shape, end * start_share + step * i);
    }
    int64_t rise = mt_trend_of(floors, MARKS).rise_bytes;
    /* A step of less than a request would spread one rise over several. */
    return step >= 1 && rise >= shape->least_rise ? llround((double)rise / step / (MARKS - 1))
                                                  : MT_ABSENT;
}

int64_t mt_floors_growth(const mt_floors *series)
{
    if (series->length < MARKS) {
        return MT_ABSENT;
    }
    /* All but the warm-up, or else only the end, for a leak that began late. */
    outline shape = draw_outline(series);
    int64_t growth = growth_from(&shape, 0.35);
    return growth != MT_ABSENT ? growth : growth_from(&shape, 0.7);
}
