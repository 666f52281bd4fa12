#include "store/fixes.h"

/* Spikes have stopped after this many requests without one, if that is also several times the mean
 * number of requests between spikes. */
static const double CLEAN_REQUESTS = 256;

static int64_t total_of(const mt_row *row, int index)
{
    return mt_shared_number(MT_LOAD(row->tally.total.counts[index]));
}

static int64_t reloads_of(const mt_row *row)
{
    return mt_shared_number(MT_LOAD(row->growth.reloads)) +
           mt_shared_number(MT_LOAD(row->backend_growth.reloads));
}

void mt_fix_note_spike(mt_row *row, apr_time_t now)
{
    struct mt_last_spike *spike = &row->suspicion.last_spike;
    if (!MT_LOAD(spike->time) || MT_LOAD(spike->reloads) != reloads_of(row)) {
        MT_STORE(spike->reloads, reloads_of(row));
        MT_STORE(spike->first_time, now);
    }
    MT_STORE(spike->time, now);
    MT_STORE(spike->requests, total_of(row, MT_TALLY_REQUESTS));
}

void mt_fix_note_change(mt_row *row, bool is_leak, apr_time_t time)
{
    if (is_leak) {
        MT_STORE(row->growth.changed_at, time);
        MT_STORE(row->backend_growth.changed_at, time);
    }
    else {
        MT_STORE(row->suspicion.last_spike.requests_at_change, total_of(row, MT_TALLY_REQUESTS));
        MT_STORE(row->suspicion.last_spike.changed_at, time);
    }
}

static mt_reload_outcome outcome_of(const mt_row *row)
{
    const struct mt_last_spike *spike = &row->suspicion.last_spike;
    bool is_reloaded = MT_LOAD(spike->reloads) != reloads_of(row);
    /* Where a change needs a reload, the old code goes on spiking until then. */
    bool is_changed = MT_LOAD(spike->changed_at) >
                      (is_reloaded ? MT_LOAD(spike->first_time) : MT_LOAD(spike->time));
    int64_t last = mt_shared_number(MT_LOAD(spike->requests));
    int64_t from = is_changed ? mt_max(last, MT_LOAD(spike->requests_at_change)) : last;
    double gap = (double)last / (double)mt_max(total_of(row, MT_TALLY_SPIKES), 1);
    double clean = (double)total_of(row, MT_TALLY_REQUESTS) - (double)from;
    bool is_over = clean >= CLEAN_REQUESTS && clean >= MT_TELLING_STEPS * gap;
    if (is_changed) {
        return is_over ? MT_RELOAD_FIXED : MT_RELOAD_TOO_EARLY;
    }
    return is_over && is_reloaded ? MT_RELOAD_PAUSED : MT_RELOAD_NO_LEAK;
}

void mt_fix_read(const mt_row *row, mt_route *route)
{
    if (route->spikes <= 0 || !MT_LOAD(row->suspicion.last_spike.time)) {
        return;
    }
    mt_reload_outcome outcome = outcome_of(row);
    route->is_spike_fixed = outcome == MT_RELOAD_FIXED;
    if (!route->since_reload && route->verdict != MT_GROWING) {
        route->since_reload = mt_reload_outcome_names[outcome];
    }
}
