#include "growth/track.h"

#include <string.h>

enum {
    SURE_WARM_UP = 4,             /* requests in which any gain is warm-up */
    STRETCHES_PER_AGE = 8,        /* so a worker speaks about six times while its age doubles */
    CONNECTION_BYTES = 256 << 10, /* the most that passes for one connection's state */
    /* Marks are two of the ledger's samples apart, so that a stray sample makes none. The requests
     * between them keep a short burst from making seven, unless it is very large. */
    MARK_BYTES = 64 << 10,
    MARK_REQUESTS = 32,
    LARGE_MARK_BYTES = 1 << 20,
    LARGE_MARK_REQUESTS = 4,
    SURGE_FACTOR = 4,
    DOUBLINGS = 3
};

static mt_growth_mark between(mt_growth_mark from, mt_growth_mark to)
{
    return (mt_growth_mark){to.age - from.age, to.gained_bytes - from.gained_bytes};
}

static double pace(mt_growth_mark span)
{
    return (double)span.gained_bytes / (double)span.age;
}

/* The marks are evenly spread, and come much faster than the worker was gaining before them. */
static bool is_surging(const mt_growth_track *track)
{
    const mt_growth_mark *marks = track->marks;
    mt_growth_mark before = between(track->older, marks[0]);
    mt_growth_mark climb = between(marks[0], marks[MT_TRACK_MARKS - 1]);
    for (int i = 1; i < MT_TRACK_MARKS; i++) {
        if (marks[i].age - marks[i - 1].age > climb.age / 2) {
            return false;
        }
    }
    return before.age >= climb.age && pace(climb) >= SURGE_FACTOR * pace(before);
}

static bool has_doubled(int64_t now, int64_t before)
{
    return now >= before + before / 3 && now / 3 <= before;
}

/* An array that fills at a steady pace takes twice as much each time, after twice as long. */
static bool keeps_doubling(const mt_growth_mark *marks)
{
    for (int i = MT_TRACK_MARKS - DOUBLINGS; i < MT_TRACK_MARKS; i++) {
        mt_growth_mark step = between(marks[i - 1], marks[i]);
        mt_growth_mark last = between(marks[i - 2], marks[i - 1]);
        if (!marks[i - 2].age || !has_doubled(step.age, last.age) ||
            !has_doubled(step.gained_bytes, last.gained_bytes)) {
            return false;
        }
    }
    return true;
}

static void look_for_climb(mt_growth_track *track)
{
    mt_growth_mark *marks = track->marks;
    mt_growth_mark step = between(marks[MT_TRACK_MARKS - 1], track->now), climb = {0};
    if (step.gained_bytes < mt_max(MARK_BYTES, track->stretch.fall_bytes) ||
        step.age < (step.gained_bytes < LARGE_MARK_BYTES ? MARK_REQUESTS : LARGE_MARK_REQUESTS)) {
        return;
    }
    memmove(marks, marks + 1, (MT_TRACK_MARKS - 1) * sizeof *marks);
    marks[MT_TRACK_MARKS - 1] = track->now;
    if (keeps_doubling(marks)) {
        /* A step pays for the wait that follows it. */
        climb = (mt_growth_mark){mt_min(2 * step.age, track->now.age), step.gained_bytes};
        track->stretch.is_doubling = true;
    }
    else if (is_surging(track)) {
        climb = between(marks[0], track->now);
    }
    track->stretch.climb_bytes = climb.gained_bytes;
    track->stretch.climb_requests = climb.age;
}

/* What a request sets up for its thread or its connection lasts as long as they do, so a gathering
 * crowd looks like a leak. The first request on each thread is excused, and one request for each
 * connection beyond the worker's record. */
static bool is_excused(mt_growth_track *track, const mt_growth_reading *reading, int64_t gain)
{
    size_t thread = (size_t)reading->thread % MT_TRACK_THREADS;
    uint64_t *threads = &track->threads[thread / 64], bit = (uint64_t)1 << thread % 64;
    bool is_new_thread = !(*threads & bit);
    *threads |= bit;

    track->newcomers += mt_max(reading->connections - track->most_connections, 0);
    track->most_connections = mt_max(track->most_connections, reading->connections);
    bool is_newcomer = track->newcomers > 0;
    track->newcomers -= is_newcomer;
    return track->now.age <= SURE_WARM_UP || is_new_thread ||
           (is_newcomer && gain <= CONNECTION_BYTES);
}

/* Returns by how much the high rose. */
static int64_t follow_top(mt_growth_track *track, int64_t bytes)
{
    int64_t *top = &track->stretch.top_bytes, *fall = &track->stretch.fall_bytes;
    int64_t gain = mt_max(bytes - *top, 0);
    /* One low reading is no fall: another request may be in the middle of replacing a buffer. */
    *fall = mt_max(*fall, *top - mt_max(bytes, track->last_bytes));
    *top += gain;
    track->rises += bytes > track->last_bytes;
    track->drops += bytes < track->last_bytes;
    track->last_bytes = bytes;
    track->recent_top_bytes = mt_max(track->recent_top_bytes, bytes);
    if (track->now.age >= 2 * track->newer.age) {
        /* A high that has been far off for half of the worker's life would only hide a leak. */
        if (track->recent_top_bytes < *top / 2) {
            *top = track->recent_top_bytes;
            *fall = 0;
        }
        *fall -= *fall / 8;
        track->recent_top_bytes = bytes;
        track->older = track->newer;
        track->newer = track->now;
    }
    return gain;
}

MT_WARM int64_t mt_growth_track_due(const mt_growth_track *track)
{
    int64_t start = track->now.age - track->stretch.requests;
    return start + mt_max(start / STRETCHES_PER_AGE, 1);
}

mt_growth_evidence mt_growth_track_flush(mt_growth_track *track)
{
    mt_growth_evidence evidence = track->stretch;
    evidence.age = track->now.age;
    evidence.is_wandering = track->drops > track->rises * 2 / 3;
    evidence.pause_requests = track->now.age - track->last_gain_age;
    track->stretch =
        (mt_growth_evidence){.top_bytes = evidence.top_bytes, .fall_bytes = evidence.fall_bytes};
    return evidence;
}

MT_WARM void mt_growth_track_add(mt_growth_track *track, const mt_growth_reading *reading,
                                 mt_growth_evidence *evidence)
{
    mt_growth_evidence *stretch = &track->stretch;
    int64_t age = track->now.age += reading->requests;
    int64_t gain = follow_top(track, mt_max(reading->bytes, 0));
    bool has_excuse = is_excused(track, reading, gain);
    stretch->requests += reading->requests;
    stretch->counted += age <= SURE_WARM_UP ? 0 : reading->requests - has_excuse;
    if (gain && !has_excuse) {
        stretch->gain_bytes += gain;
        /* Where one reading after another shows a gain, each request between them counts. */
        bool is_unbroken = track->last_gain_age == age - reading->requests;
        if (track->last_gain_age > age / STRETCHES_PER_AGE) {
            stretch->repeats += is_unbroken ? reading->requests : 1;
        }
        track->now.gained_bytes += gain;
        track->last_gain_age = age;
        look_for_climb(track);
    }
    evidence->requests = 0;
    if (age >= mt_growth_track_due(track) || stretch->climb_requests) {
        *evidence = mt_growth_track_flush(track);
    }
}
