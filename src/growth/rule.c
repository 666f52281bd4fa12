#include "growth/rule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SURE_WARM_UP = 8,            /* requests in which any amount is warm-up */
    LIKELY_WARM_UP = 256,        /* and those in which a modest amount is */
    WARM_UP_BYTES = 8 << 20,     /* the modest amount */
    LEAST_STEP_BYTES = 64 << 10, /* two samples, so that one stray sample is no step */
    LEAST_STEP_REQUESTS = 4,
    LEAST_FALL_REQUESTS = 4,
    LEAST_DOUBLINGS = 3,
    COLLECTED_PARTS = 6,          /* a fall by one part in this many can be a collection */
    CONNECTION_BYTES = 256 << 10, /* the most that passes for one connection's state */
    MEMORY_REQUESTS = 16384       /* how long an old top, fall or anchor counts in full */
};

/* The older anchor lies at a quarter to a half of the route's life in this child, and at most
 * two memories back: far enough to average out sampling, late enough to leave out warm-up. */
static void move_anchors(mt_growth *growth, const mt_growth_step *step)
{
    mt_anchor here = {step->age, step->kept_bytes, step->time};
    if (!growth->newer.age) {
        growth->older = growth->newer = here;
    }
    else if (step->age - growth->newer.age >= mt_min(growth->newer.age, MEMORY_REQUESTS)) {
        growth->older = growth->newer;
        growth->newer = here;
    }
}

/* The span of the checkpoints if they are complete and evenly spread, else 0. */
static int64_t steady_span(const int64_t *checkpoints, int count)
{
    int64_t span = checkpoints[count - 1] - checkpoints[0];
    for (int i = 1; i < count; i++) {
        if (checkpoints[i] - checkpoints[i - 1] > span / 2) {
            return 0;
        }
    }
    return checkpoints[0] ? span : 0;
}

static void add_step(int64_t *checkpoints, int count, mt_growth_state *shared,
                     int64_t route_requests)
{
    memmove(checkpoints, checkpoints + 1, (size_t)(count - 1) * sizeof *checkpoints);
    checkpoints[count - 1] = route_requests;
    int64_t span = steady_span(checkpoints, count);
    if (span > 0) {
        mt_raise(&shared->until_requests, route_requests + 2 * span);
    }
}

static bool has_doubled(int64_t now, int64_t before)
{
    return now >= before + before / 2 && now <= 3 * before;
}

/* An array that doubles when it is full has ever rarer steps, which are never evenly spread. It
 * fills at a steady pace if each is about twice as large as the last, and twice as long in coming.
 */
static bool keeps_doubling(mt_growth *growth, const mt_growth_step *step)
{
    int64_t bytes = step->kept_bytes - growth->level_bytes;
    int64_t requests = step->age - growth->checkpoint_age;
    bool doubles =
        has_doubled(bytes, growth->step_bytes) && has_doubled(requests, growth->step_requests);
    growth->doublings = doubles ? growth->doublings + 1 : 0;
    growth->step_bytes = bytes;
    growth->step_requests = requests;
    return growth->doublings >= LEAST_DOUBLINGS;
}

static void add_checkpoint(mt_growth *growth, mt_growth_state *shared, const mt_growth_step *step)
{
    int64_t *checkpoints = growth->checkpoints;
    if (keeps_doubling(growth, step)) {
        int64_t wait = step->route_requests - checkpoints[MT_CHECKPOINTS - 1];
        mt_raise(&shared->until_requests, step->route_requests + 3 * wait);
    }
    growth->checkpoint_age = step->age;
    growth->level_bytes = step->kept_bytes;
    add_step(checkpoints, MT_CHECKPOINTS, shared, step->route_requests);
}

/* A step is two deviations of sampling above the last. One as far below starts the count again,
 * and so does a fall that is no brisker than its rise, as in a queue that wanders. */
static void add_trough(mt_troughs *troughs, mt_growth_state *shared, int64_t route_requests)
{
    int64_t rise = troughs->turn_bytes - troughs->level_bytes;
    double noise = 2 * sqrt(2.0 * MT_LEDGER_INTERVAL * (double)troughs->turn_bytes);
    if (llabs(rise) < mt_max(LEAST_STEP_BYTES, (int64_t)noise)) {
        return;
    }
    troughs->level_bytes = troughs->turn_bytes;
    int64_t falling = troughs->turn_age - troughs->peak_age;
    if (rise > 0 && 2 * falling < troughs->peak_age - troughs->trough_age) {
        add_step(troughs->checkpoints, MT_TROUGH_CHECKPOINTS, shared, route_requests);
    }
    else {
        memset(troughs->checkpoints, 0, sizeof troughs->checkpoints);
    }
}

/* A collector that waits for its heap to double has falls that grow with a leak, so no rise is
 * ever as large as a fall. There the leak shows in what each collection leaves. */
static void follow_troughs(mt_troughs *troughs, mt_growth_state *shared, const mt_growth_step *step)
{
    int64_t kept = mt_max(step->kept_bytes, 0), turn = troughs->turn_bytes;
    int64_t back = troughs->is_falling ? kept - turn : turn - kept;
    if (back > turn / COLLECTED_PARTS) {
        if (troughs->is_falling) {
            add_trough(troughs, shared, step->route_requests);
        }
        *(troughs->is_falling ? &troughs->trough_age : &troughs->peak_age) = troughs->turn_age;
        troughs->is_falling = !troughs->is_falling;
    }
    else if (back >= 0) {
        return;
    }
    troughs->turn_bytes = kept;
    troughs->turn_age = step->age;
}

/* A fall counts only if it lasts. While one request replaces a growing buffer, the old one is
 * freed and the new one not yet the route's, so another that ends just then sees nothing kept. */
static void note_fall(mt_growth *growth, mt_growth_state *shared, const mt_growth_step *step)
{
    growth->recent_bytes = mt_max(growth->recent_bytes, step->kept_bytes);
    if (step->age % LEAST_FALL_REQUESTS == 0) {
        mt_raise(&shared->fall_bytes, growth->top_bytes - growth->recent_bytes);
        growth->recent_bytes = 0;
    }
}

/* What a request sets up for its connection is kept until that closes, so a gathering crowd looks
 * like a leak. Each connection beyond the child's record therefore excuses one request's rise. */
static void excuse_newcomer(mt_growth *growth, const mt_growth_step *step)
{
    if (step->connections > growth->most_connections) {
        growth->newcomers += step->connections - growth->most_connections;
        growth->most_connections = step->connections;
    }
    if (growth->newcomers) {
        growth->newcomers--;
        int64_t rise = mt_max(step->kept_bytes - growth->last_bytes, 0);
        int64_t excused = growth->level_bytes + mt_min(rise, CONNECTION_BYTES);
        growth->level_bytes = mt_min(excused, growth->top_bytes);
    }
    growth->last_bytes = step->kept_bytes;
}

void mt_growth_update(mt_growth *growth, mt_growth_state *shared, const mt_growth_step *step)
{
    int64_t kept = step->kept_bytes;
    move_anchors(growth, step);
    if (step->route_requests % MEMORY_REQUESTS == 0) {
        MT_STORE(shared->fall_bytes, MT_LOAD(shared->fall_bytes) / 2);
    }
    if (step->age % MEMORY_REQUESTS == 0) {
        growth->top_bytes = (growth->top_bytes + kept) / 2;
        growth->level_bytes = mt_min(growth->level_bytes, growth->top_bytes);
    }
    growth->top_bytes = mt_max(growth->top_bytes, kept);
    note_fall(growth, shared, step);
    excuse_newcomer(growth, step);

    if (step->age <= SURE_WARM_UP || (step->age <= LIKELY_WARM_UP && kept < WARM_UP_BYTES)) {
        growth->level_bytes = growth->top_bytes;
        return;
    }
    follow_troughs(&growth->troughs, shared, step);
    if (kept - growth->level_bytes >= mt_max(LEAST_STEP_BYTES, MT_LOAD(shared->fall_bytes)) &&
        step->age - growth->checkpoint_age >= LEAST_STEP_REQUESTS) {
        add_checkpoint(growth, shared, step);
    }
}
