#include "cli/hosts.h"

#include <apr_strings.h>

#include "format/json.h"
#include "model/human.h"

mt_snapshot mt_outline_of(const mt_snapshot *snapshot, mt_list *routes)
{
    return (mt_snapshot){.server = snapshot->server,
                         .routes = routes,
                         .backends = snapshot->backends,
                         .previous_runs = snapshot->previous_runs};
}

static const char *state_of(const mt_host *about)
{
    return about->problem ? "failed" : about->is_stale ? "stale" : "fresh";
}

json_t *mt_host_as_json(apr_pool_t *pool, const mt_host_outline *one)
{
    static const char *const shown[] = {"server", "backends", "previous_runs"};
    const mt_host *about = &one->about;
    const char *problem = about->problem ? mt_printable(pool, about->problem) : NULL;
    json_t *object =
        json_pack("{s:s, s:s, s:s?, s:o}", "name", about->name, "state", state_of(about), "error",
                  problem, "age_seconds", mt_json_from_number(about->age_seconds));
    for (size_t i = 0; i < MT_COUNT_OF(shown); i++) {
        const mt_field *field = mt_field_named(&mt_snapshot_schema, shown[i]);
        json_object_set_new(object, shown[i],
                            problem ? json_null() : mt_json_from_field(field, &one->snapshot));
    }
    return object;
}

static void write_backends(const mt_listing *listing, const mt_list *hosts)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"<Host", "<Backend", "<Kind", "<Agent", "Workers", "Allowed",
                                  "That fit", "Size", "Largest", "Deaths", NULL});
    int count = 0;
    MT_EACH (const mt_host_outline, each, hosts) {
        MT_EACH (const mt_backend, backend, each->snapshot.backends) {
            int64_t largest = MT_ABSENT;
            MT_EACH (const mt_child, worker, backend->workers) {
                largest = mt_max(largest, worker->anon_bytes);
            }
            mt_listing_row(
                table, each->about.name, backend->name ? backend->name : "",
                backend->kind ? backend->kind : "", backend->agent ? "yes" : "no",
                mt_human_count(pool, backend->notice ? MT_ABSENT : mt_length(backend->workers)),
                mt_human_count(pool, backend->sizing.max_workers),
                mt_human_count(pool, backend->sizing.workers_that_fit),
                mt_human_bytes(pool, backend->anon_bytes), mt_human_bytes(pool, largest),
                mt_human_count(pool, backend->deaths), NULL);
            count++;
        }
    }
    if (count) {
        mt_listing_heading(listing, "Backends");
        mt_listing_write(listing, table);
    }
}

static void write_kill(const mt_listing *listing, const char *host, const mt_run *run)
{
    apr_pool_t *pool = listing->pool;
    if (run->ended != MT_KILLED) {
        return;
    }
    const mt_running *largest = mt_length(run->running) ? mt_list_item(run->running, 0) : NULL;
    mt_listing_say(listing, "%s was killed before this run, at or after %s UTC, when it held %s.%s",
                   host, mt_human_time(pool, run->until), mt_human_bytes(pool, run->anon_bytes),
                   largest ? apr_psprintf(pool, " %s %s was running, at %s.", largest->method,
                                          largest->url, mt_human_bytes(pool, largest->bytes))
                           : "");
}

/* What the table has no column for, because few hosts have it. */
static void write_remarks(const mt_listing *listing, const mt_host_outline *one)
{
    apr_pool_t *pool = listing->pool;
    const mt_server *server = &one->snapshot.server;
    int64_t dropped = mt_add(server->dropped_messages, server->dropped_log_lines);
    if (one->about.problem && listing->format != MT_LISTING_TEXT) {
        mt_listing_say(listing, "%s", one->about.problem);
    }
    if (mt_length(one->snapshot.previous_runs)) {
        write_kill(listing, one->about.name, mt_list_item(one->snapshot.previous_runs, 0));
    }
    if (server->retired > 0) {
        mt_listing_say(listing, "%s has retired %s by MemTrackRetire.", one->about.name,
                       mt_human_some(pool, server->retired, "worker", "workers"));
    }
    if (dropped > 0) {
        mt_listing_say(listing,
                       "%s has dropped %s; its table of routes still counts every request.",
                       one->about.name,
                       mt_human_some(pool, dropped, "log line or sample", "log lines or samples"));
    }
}

void mt_write_hosts(const mt_listing *listing, const mt_list *hosts)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(listing, (const char *[]){"<Host", "<State", "Age", "Window",
                                                                "<Verdict", "Requests", "Kept",
                                                                "Deaths", "<Top route", NULL});
    MT_EACH (const mt_host_outline, each, hosts) {
        const mt_server *server = &each->snapshot.server;
        mt_listing_row(table, each->about.name,
                       each->about.is_stale  ? "STALE"
                       : each->about.problem ? "FAILED"
                                             : "fresh",
                       mt_human_seconds(pool, each->about.age_seconds),
                       mt_human_seconds(pool, server->window_seconds),
                       server->requests == MT_ABSENT ? "" : mt_verdict_names[server->verdict],
                       mt_human_count(pool, server->requests),
                       mt_human_bytes(pool, server->kept_bytes),
                       mt_human_count(pool, server->deaths), each->top_route, NULL);
    }
    mt_listing_heading(listing, "Hosts");
    mt_listing_write(listing, table);
    MT_EACH (const mt_host_outline, each, hosts) {
        write_remarks(listing, each);
    }
    write_backends(listing, hosts);
}

const char *mt_fleet_title(apr_pool_t *pool, const mt_list *hosts)
{
    int stale = 0, failed = 0;
    MT_EACH (const mt_host_outline, each, hosts) {
        stale += each->about.is_stale;
        failed += each->about.problem != NULL;
        if (each->about.problem) {
            (failed == hosts->nelts ? mt_fail : mt_warn)("%s", each->about.problem);
        }
    }
    return apr_pstrcat(pool, mt_human_some(pool, hosts->nelts - failed, "host", "hosts"), " merged",
                       stale ? apr_psprintf(pool, ", %d of them stale", stale) : "",
                       failed ? apr_psprintf(pool, "; %d more could not be read", failed) : "",
                       NULL);
}
