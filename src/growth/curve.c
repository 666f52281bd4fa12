#include "growth/curve.h"

#include <string.h>

/* Far beyond any true size or count, so that no sum of them overflows. */
static const int64_t MOST_BYTES = (int64_t)1 << 48, MOST_REQUESTS = (int64_t)1 << 40;

/* Merges the adjacent pair with the least requests^2 / age, so that resolution stays finest at
 * young ages, where warm-up is recognised. The newest piece is never merged with its successor,
 * because the rest of its log file belongs between the two. */
static void join_two_pieces(mt_curve *curve, const mt_curve_piece *newest)
{
    mt_curve_piece *pieces = curve->pieces, *best = NULL;
    double least = 0, age = (double)curve->requests / MT_CURVE_PIECES;
    for (mt_curve_piece *piece = pieces; piece < pieces + curve->length - 1; piece++) {
        double requests = (double)piece[0].requests + (double)piece[1].requests;
        double cost = requests * requests / (age += (double)piece->requests);
        if (piece != newest && (!best || cost < least)) {
            best = piece;
            least = cost;
        }
    }
    *best =
        (mt_curve_piece){best[0].from, best[1].to, best[0].requests + best[1].requests,
                         best[0].first_requests, mt_min(best[0].floor_bytes, best[1].floor_bytes)};
    curve->length--;
    memmove(best + 1, best + 2, (size_t)(pieces + curve->length - best - 1) * sizeof *best);
}

void mt_curve_add(mt_curve *curve, int64_t place, int64_t requests, int64_t bytes)
{
    if (bytes < 0) {
        return;
    }
    mt_curve_piece *pieces = curve->pieces;
    int after = curve->length;
    requests = mt_max(mt_min(requests, MOST_REQUESTS - curve->requests), 0);
    curve->first = !after || place < pieces[0].from ? bytes : curve->first;
    curve->last = !after || place >= pieces[after - 1].to ? bytes : curve->last;
    curve->most = mt_max(curve->most, bytes);
    curve->requests += requests;

    while (after && pieces[after - 1].from > place) {
        after--;
    }
    mt_curve_piece *own = after ? &pieces[after - 1] : NULL;
    /* The point joins the piece before it if it lies inside that, or that is still short. So a
     * burst of points with equal `place` is split into pieces too. */
    if (own && (place < own->to || own->requests < curve->requests / MT_CURVE_PIECES)) {
        *own = (mt_curve_piece){own->from, mt_max(own->to, place), own->requests + requests,
                                own->first_requests, mt_min(own->floor_bytes, bytes)};
        return;
    }
    memmove(pieces + after + 1, pieces + after, (size_t)(curve->length++ - after) * sizeof *pieces);
    pieces[after] = (mt_curve_piece){place, place, requests, requests, bytes};
    if (curve->length > MT_CURVE_PIECES) {
        join_two_pieces(curve, &pieces[after]);
    }
}

void mt_curve_replay(const mt_curve *curve, mt_growth_state *state)
{
    mt_growth_track track = {0};
    mt_gains gains;
    for (int i = 0; i < curve->length; i++) {
        /* Where sizes rise, a piece's floor is its first point. */
        const mt_curve_piece *piece = &curve->pieces[i];
        int64_t requests =
            piece->first_requests + (i ? piece[-1].requests - piece[-1].first_requests : 0);
        mt_growth_reading reading = {requests, mt_min(piece->floor_bytes, MOST_BYTES), 0, 0};
        mt_growth_track_add(&track, &reading, &gains);
        mt_growth_add(state, &gains, 0);
    }
    gains = mt_growth_track_flush(&track);
    mt_growth_add(state, &gains, 0);
}

mt_growth_answer mt_curve_answer(const mt_curve *curve)
{
    mt_growth_state state = {0};
    mt_curve_replay(curve, &state);
    return mt_growth_answer_of(&state);
}

/* Tests the suffix minimum, min(bytes[i..]), which ignores every rise that is later undone. */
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
            mt_ages_add(&ages, &(mt_gains){.requests = later - i,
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
