/* A run is saved as "killed" for as long as it goes on, since a killed run can save nothing. */
#include "collector/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <apr_strings.h>

#include "base/clock.h"
#include "format/hours.h"
#include "model/runs.h"
#include "model/schema.h"
#include "model/view.h"
#include "store/read.h"

enum {
    /* Reading the segment may use 1/1000 of a CPU, or 1/50 while a large request is running. */
    USUAL_PARTS = 1000,
    URGENT_PARTS = 50,
    SECONDS_PER_MINUTE = 60 /* how often it saves if only counts have changed */
};

const mt_state_place *mt_state;

static int folder = -1, hours_file = -1;
static mt_list *previous_runs;
static bool is_loaded, is_time_to_look;
static int64_t hours_time; /* of the last addition, in seconds */

static struct {
    apr_time_t time;
    int64_t cpu_micros;
} last_reading;

static struct {
    bool exists, has_large_request;
    uint64_t fingerprint, verdicts;
    int64_t requests, time;
} last_saved;

/* Logs a failure, once in each generation. Returns true for success. */
static bool check_status(const mt_collector *collector, apr_status_t status)
{
    if (status && mt_segment_is_first(collector->segment, MT_ONCE_STATE, collector->generation)) {
        const char *advice =
            status == EBUSY ? "Another server uses it, so give each its own."
            : status == EACCES || status == EPERM || status == EROFS
                ? "Give it a folder in which the server's user may create and rename files."
            : status == EINVAL || status == ELOOP ? "It must be a regular file, and no link."
                                                  : "It will be tried again.";
        collector->say(MT_SAY_WARNING, status,
                       apr_psprintf(collector->scratch, "MemTrackState: cannot save %s/%s. %s",
                                    mt_state->folder.path, mt_state->name, advice));
    }
    return !status;
}

static apr_status_t set_aside(const mt_collector *collector, const char *name, const char *problem)
{
    const char *aside = apr_psprintf(collector->scratch, "%s" MT_UNREAD_INFIX "%" APR_INT64_T_FMT,
                                     name, (int64_t)apr_time_sec(collector->now));
    if (renameat(folder, name, folder, aside)) {
        return errno;
    }
    collector->say(MT_SAY_WARNING, APR_SUCCESS,
                   apr_psprintf(collector->scratch,
                                "MemTrackState: %s/%s is set aside as %s, because %s",
                                mt_state->folder.path, name, aside, problem));
    return APR_SUCCESS;
}

static apr_status_t open_hours(void)
{
    if (hours_file < 0) {
        hours_file = mt_state_open_hours(mt_state, folder, true);
    }
    return hours_file < 0 ? errno : APR_SUCCESS;
}

/* Sets `troubled_since` in earlier runs as they are loaded, since the hours may expire before
 * them. */
static void date_previous_runs(apr_pool_t *pool)
{
    const char *problem;
    const mt_hours *hours = mt_hours_open(pool, hours_file, &problem);
    MT_EACH (const mt_run, run, hours ? previous_runs : NULL) {
        mt_state_date_troubles(hours, run->routes, run->until);
    }
}

/* Until it has succeeded nothing is written, so that no earlier run is lost. */
static apr_status_t load(const mt_collector *collector)
{
    if (folder < 0 && (folder = mt_folder_open(&mt_state->folder)) < 0) {
        return errno;
    }
    apr_status_t status = open_hours();
    if (status || is_loaded) {
        return status;
    }
    const char *problem;
    apr_pool_t *pool;
    apr_pool_create(&pool, collector->pool);
    status = mt_state_load(mt_state, folder, pool, &previous_runs, &problem);
    status = problem ? set_aside(collector, mt_state->name, problem) : status;
    is_loaded = !status;
    if (status) {
        apr_pool_destroy(pool);
    }
    else {
        date_previous_runs(collector->scratch);
    }
    return status;
}

static void read_segment(const mt_collector *collector, mt_extent_of_time extent,
                         mt_snapshot *snapshot, apr_pool_t *pool)
{
    /* The heap probe counts as on if a child has a ledger, or if no child is left: verdicts outlive
     * the children. */
    const mt_children *children = &collector->segment->children;
    bool has_children = false, has_ledger = false;
    for (int i = 0; i < children->count && !has_ledger; i++) {
        const mt_child_slot *slot = mt_child_at(children, i);
        has_children |= MT_LOAD(slot->since) != 0;
        has_ledger = MT_LOAD(slot->since) && MT_LOAD(slot->has_ledger);
    }
    mt_probe_state state = has_ledger || !has_children ? MT_PROBE_ON : MT_PROBE_OFF;
    const mt_probes probes = {.process = MT_PROBE_ON, .pools = state, .heap = state};
    mt_segment_skim(collector->segment, extent, &probes, collector->now, snapshot, pool);
}

static apr_status_t add_hours(const mt_collector *collector, apr_pool_t *pool)
{
    const char *problem;
    mt_hours *hours = mt_hours_open(pool, hours_file, &problem);
    if (!hours) {
        apr_status_t status = set_aside(collector, mt_state->hours_name, problem);
        close(hours_file);
        hours_file = -1;
        return status ? status : open_hours();
    }
    static bool is_without_secrets;
    is_without_secrets =
        is_without_secrets || check_status(collector, mt_hours_hide_old_secrets(hours));
    mt_snapshot snapshot;
    read_segment(collector, MT_SINCE_START, &snapshot, pool);
    /* Troubled routes come first, in case there is no room for all. */
    if (mt_length(snapshot.routes) > MT_HOURS_ROUTES) {
        mt_view_sort(&(mt_view){0}, snapshot.routes);
    }
    return mt_hours_add(hours, snapshot.routes, collector->segment->started, hours_time);
}

static int64_t cpu_micros(void)
{
    return (int64_t)clock() * MT_MICROS_PER_SECOND / CLOCKS_PER_SEC;
}

static bool has_large_request(const mt_run *run)
{
    return mt_length(run->running) &&
           APR_ARRAY_IDX(run->running, 0, mt_running).bytes >= MT_NOTEWORTHY_RUNNING_BYTES;
}

static apr_status_t save_run(const mt_collector *collector, mt_ending ending, apr_pool_t *pool)
{
    int64_t before = cpu_micros();
    mt_snapshot snapshot;
    read_segment(collector, MT_OVER_WINDOW, &snapshot, pool);
    mt_list *runs = NULL;
    mt_run *run = mt_list_add(pool, &runs, &mt_run_schema);
    run->pid = mt_state->pid;
    run->since = mt_state->since;
    run->ended = ending;
    mt_run_from_snapshot(run, &snapshot, pool);
    last_reading.time = collector->now;
    last_reading.cpu_micros = cpu_micros() - before;

    uint64_t fingerprint = mt_run_fingerprint(run);
    bool is_stale = snapshot.server.requests != last_saved.requests &&
                    llabs(run->until - last_saved.time) >= SECONDS_PER_MINUTE;
    if (last_saved.exists && fingerprint == last_saved.fingerprint && !is_stale &&
        ending == MT_KILLED) {
        return APR_SUCCESS;
    }
    last_saved.has_large_request = has_large_request(run);
    last_saved.fingerprint = fingerprint;
    last_saved.verdicts = mt_run_verdicts(run);
    last_saved.requests = snapshot.server.requests;
    last_saved.time = run->until;
    if (previous_runs) {
        apr_array_cat(runs, previous_runs);
    }
    apr_status_t status = mt_state_save(mt_state, folder, runs, pool);
    last_saved.exists = !status;
    return status;
}

/* A snapshot of many routes is large, so it gets a pool that is destroyed at once. */
static void save(const mt_collector *collector, mt_ending ending, bool with_hours)
{
    apr_pool_t *pool;
    if (!mt_state || !check_status(collector, load(collector)) ||
        apr_pool_create(&pool, collector->scratch)) {
        return;
    }
    uint64_t verdicts = last_saved.verdicts;
    check_status(collector, save_run(collector, ending, pool));
    /* A new verdict goes into the hours at once, so that it has a date even if the run is then
     * killed. */
    if (with_hours || verdicts != last_saved.verdicts) {
        apr_pool_clear(pool);
        check_status(collector, add_hours(collector, pool));
        hours_time = apr_time_sec(collector->now);
    }
    apr_pool_destroy(pool);
}

static void start(const mt_collector *collector)
{
    hours_time = apr_time_sec(collector->now);
    save(collector, MT_KILLED, true);
}

static bool is_large_request_running(mt_children slots)
{
    for (int i = 0; i < slots.count; i++) {
        const mt_child_slot *slot = mt_child_at(&slots, i);
        for (int j = 0; j < slots.running_count && MT_LOAD(slot->since); j++) {
            if (MT_LOAD(slot->running[j].start) &&
                MT_LOAD(slot->running[j].bytes) >= MT_NOTEWORTHY_RUNNING_BYTES) {
                return true;
            }
        }
    }
    return false;
}

static void tick(const mt_collector *collector)
{
    is_time_to_look = true;
}

/* Runs at the round's end, after the logs have freed their buffers, which keeps the peak low. */
static void save_if_due(const mt_collector *collector)
{
    if (!is_time_to_look) {
        return;
    }
    is_time_to_look = false;
    bool is_new_minute =
        apr_time_sec(collector->now) / SECONDS_PER_MINUTE != hours_time / SECONDS_PER_MINUTE;
    int64_t pause_micros = llabs(collector->now - last_reading.time);
    if (is_new_minute || pause_micros >= USUAL_PARTS * last_reading.cpu_micros ||
        (pause_micros >= URGENT_PARTS * last_reading.cpu_micros &&
         (last_saved.has_large_request || is_large_request_running(collector->segment->children) ||
          is_large_request_running(mt_worker_slots(collector->segment->backends))))) {
        save(collector, MT_KILLED, is_new_minute);
    }
}

/* Marks the run as stopped even at a reload, which may unload the module or begin a new run. If it
 * does neither, the next collector undoes that at once. The mark comes before the full save because
 * it is quick, and the parent's wait is limited. */
static void finish(const mt_collector *collector, bool is_last)
{
    if (is_loaded) {
        check_status(collector,
                     mt_state_mark_stopped(mt_state, folder, apr_time_sec(collector->now),
                                           collector->scratch));
    }
    if (is_last) {
        save(collector, MT_STOPPED, true);
    }
}

const mt_duty mt_state_duty = {.start = start,
                               .tick_interval = APR_USEC_PER_SEC,
                               .tick = tick,
                               .flush = save_if_due,
                               .finish = finish};
