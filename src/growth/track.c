#include "growth/track.h"

enum {
    START_UP_REQUESTS = 4, /* in which any gain is start-up */
    INTERVALS_PER_AGE = 8, /* so about six intervals for each doubling of the age */
    STREAK_DOUBLINGS = 2   /* after its first MT_LEAST_GAIN_BYTES; one more if it has few steps */
};

static mt_growth_point between(mt_growth_point from, mt_growth_point to)
{
    return (mt_growth_point){to.age - from.age, to.gained_bytes - from.gained_bytes,
                             to.gain_count - from.gain_count};
}

/* In bytes per request. */
static double rate_of(mt_growth_point span)
{
    return (double)span.gained_bytes / (double)mt_max(span.age, 1);
}

/* A streak is a run of gains at an even rate. The rate is checked each time that their sum has
 * doubled, and a change by more than a factor of two starts a new streak. That finds two leaks
 * which pooling by age cannot: one that begins late in a worker's life, and an array that doubles.
 * Returns whether the sum has just doubled. */
static bool extend_streak(mt_growth_track *track, bool was_overdue)
{
    mt_growth_point earlier = between(track->streak.start, track->streak.last_doubling);
    mt_growth_point latest = between(track->streak.last_doubling, track->now);
    bool has_slowed = rate_of(earlier) > 2 * rate_of(latest);
    bool has_resumed = was_overdue && rate_of(latest) < MT_LASTING_SHARE * rate_of(earlier);
    bool has_lapsed = has_resumed || (has_slowed && latest.age > 2 * earlier.age);
    /* A leak that comes back does not make the pause before it a usual one. */
    track->longest_pause = has_resumed ? 0 : track->longest_pause;
    if (!has_lapsed && latest.gained_bytes < mt_max(earlier.gained_bytes, MT_LEAST_GAIN_BYTES)) {
        return false;
    }
    track->streak.doublings++;
    if (has_lapsed || has_slowed || rate_of(latest) > 2 * rate_of(earlier)) {
        track->streak.doublings = 0;
        track->streak.start = has_lapsed ? track->now : track->streak.last_doubling;
        track->streak.before = track->octave.previous_start;
    }
    track->streak.last_doubling = track->now;
    return true;
}

/* Warm-up can be even for a while, but its rate is below the lifetime average. So is that of a leak
 * after a large warm-up, which passes if it is 5 times the rate just before the streak. */
static bool is_faster_than_warm_up(const mt_growth_track *track, double rate)
{
    mt_growth_point before = between(track->streak.before, track->streak.start);
    return rate >= MT_LASTING_SHARE * rate_of(track->now) ||
           (before.age > 0 && MT_LEAST_SHARE * rate >= rate_of(before));
}

static bool has_streak(const mt_growth_track *track)
{
    mt_growth_point streak = between(track->streak.start, track->now);
    mt_growth_point latest = between(track->streak.last_doubling, track->now);
    double rate = rate_of(streak);
    return track->streak.doublings >= STREAK_DOUBLINGS + (streak.gain_count < MT_TELLING_STEPS) &&
           is_faster_than_warm_up(track, rate) &&
           (double)latest.gained_bytes >= MT_LASTING_SHARE * rate * (double)latest.age;
}

bool mt_growth_track_knows(const mt_growth_track *track, int64_t thread)
{
    size_t place = (size_t)thread % MT_TRACK_THREADS;
    return track->threads[place / 64] >> place % 64 & 1;
}

/* What a request sets up for its thread or its connection lasts as long as they do, so rising
 * concurrency looks like a leak. Gains are therefore ignored in the first request on each thread,
 * and in one request for each connection beyond the worker's maximum so far. */
static bool is_start_up(mt_growth_track *track, const mt_growth_reading *reading)
{
    size_t thread = (size_t)reading->thread % MT_TRACK_THREADS;
    bool is_new_thread = !mt_growth_track_knows(track, reading->thread);
    track->threads[thread / 64] |= (uint64_t)1 << thread % 64;

    track->new_connections += mt_max(reading->connections - track->most_connections, 0);
    track->most_connections = mt_max(track->most_connections, reading->connections);
    bool is_new_connection = track->new_connections > 0;
    track->new_connections -= is_new_connection;
    return track->now.age <= START_UP_REQUESTS || is_new_thread || is_new_connection;
}

/* Returns by how much the high-water mark rose. */
static int64_t update_high_water_mark(mt_growth_track *track, int64_t bytes)
{
    mt_gains *interval = &track->interval;
    int64_t gain = mt_max(bytes - interval->high_bytes, 0);
    interval->high_bytes += gain;
    /* One low reading is no fall: another request may be in the middle of replacing a buffer. */
    int64_t fall = interval->high_bytes - mt_max(bytes, track->last_bytes);
    track->rises += bytes > track->last_bytes;
    track->drops += bytes < track->last_bytes;
    track->last_bytes = bytes;
    interval->fall_bytes = mt_max(interval->fall_bytes, fall);
    track->octave.high_bytes = mt_max(track->octave.high_bytes, bytes);
    if (track->now.age >= 2 * track->octave.start.age) {
        /* Lowers a high-water mark that has been over twice the size for half of the worker's life.
         * It would only hide a leak below it. */
        if (track->octave.high_bytes < interval->high_bytes / 2) {
            interval->high_bytes = track->octave.high_bytes;
            interval->fall_bytes = 0;
        }
        track->octave.previous_start = track->octave.start;
        track->octave.start = track->now;
        track->octave.high_bytes = bytes;
    }
    return gain;
}

static void count_gain(mt_growth_track *track, int64_t gain)
{
    track->interval.gain_bytes += gain;
    track->interval.repeated_bytes += mt_min(gain, track->largest_gain_bytes);
    track->largest_gain_bytes = mt_max(track->largest_gain_bytes, gain);
    track->now.gained_bytes += gain;
    track->now.gain_count++;
    track->longest_pause = mt_max(track->longest_pause, track->now.age - track->last_gain_age);
    track->last_gain_age = track->now.age;
}

/* Whether the pause since the last gain is too long for a leak. An array that doubles waits twice
 * as long each time, hence 3 * longest_pause. A collected heap must first grow back, hence the test
 * on fall_bytes. Neither waits for more than twice the age of its last gain. */
static bool is_overdue(const mt_growth_track *track)
{
    mt_growth_point to_last_gain = {track->last_gain_age, track->now.gained_bytes, 0};
    double pause = (double)(track->now.age - track->last_gain_age);
    return pause >= 2 * (double)track->last_gain_age ||
           (pause > 3 * (double)track->longest_pause &&
            pause * rate_of(to_last_gain) > 2 * (double)track->interval.fall_bytes);
}

MT_WARM int64_t mt_growth_track_due(const mt_growth_track *track)
{
    int64_t start = track->now.age - track->interval.requests;
    return start + mt_max(start / INTERVALS_PER_AGE, 1);
}

int64_t mt_growth_requests_with_lag(int64_t seen, int64_t wanted)
{
    return wanted + (seen + wanted) / INTERVALS_PER_AGE;
}

mt_gains mt_growth_track_flush(mt_growth_track *track)
{
    mt_gains gains = track->interval;
    gains.age = track->now.age;
    gains.is_wandering = 2 * track->drops > track->rises;
    track->rises -= track->rises / 2;
    track->drops /= 2;
    gains.is_overdue = is_overdue(track);
    if (gains.gain_bytes && has_streak(track)) {
        mt_growth_point streak = between(track->streak.start, track->now);
        gains.streak_bytes = streak.gained_bytes;
        gains.streak_requests = streak.age;
    }
    track->interval = (mt_gains){.high_bytes = gains.high_bytes, .fall_bytes = gains.fall_bytes};
    return gains;
}

MT_WARM void mt_growth_track_add(mt_growth_track *track, const mt_growth_reading *reading,
                                 mt_gains *gains)
{
    int64_t age = track->now.age += reading->requests;
    int64_t gain = update_high_water_mark(track, mt_max(reading->bytes, 0));
    bool is_exempt = is_start_up(track, reading), has_streak_doubled = false;
    track->interval.requests += reading->requests;
    track->interval.counted += age <= START_UP_REQUESTS ? 0 : reading->requests - is_exempt;
    if (gain && !is_exempt) {
        bool was_overdue = is_overdue(track);
        count_gain(track, gain);
        has_streak_doubled = extend_streak(track, was_overdue) && has_streak(track);
    }
    gains->requests = 0;
    if (age >= mt_growth_track_due(track) || has_streak_doubled) {
        *gains = mt_growth_track_flush(track);
    }
}
