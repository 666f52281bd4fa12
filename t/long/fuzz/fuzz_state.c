#include "harness.h"

#include "format/auto.h"
#include "format/json.h"
#include "format/state.h"
#include "html/page.h"
#include "model/findings/conclude.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_snapshot snapshot;
    mt_schema_clear(&mt_snapshot_schema, &snapshot);
    if (mt_state_read(pool, text, length, &snapshot.previous_runs)) {
        return;
    }
    mt_server *server = &snapshot.server;
    server->host = server->version = server->httpd = server->mpm = "any";
    server->time = server->since = 1800000000;
    server->requests = server->routes = 0;
    mt_snapshot_conclude(&snapshot, pool);
    mt_output out = discarding_output(pool);
    mt_json_write(&out, &snapshot);
    mt_auto_write(&out, &snapshot);
    mt_html_page(&out, &(mt_page){.snapshot = &snapshot});

    /* What the collector carries on to the next run, that run can read. */
    const char *saved = mt_state_write(pool, snapshot.previous_runs);
    mt_list *again;
    assert(!mt_state_read(pool, saved, strlen(saved), &again));
}
