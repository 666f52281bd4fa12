/* What is measured, and what is not. */
#include "html/sections.h"

#include <string.h>

static void write_probe(const mt_output *out, const char *title, mt_probe_state state,
                        const char *note)
{
    mt_html_tile(out, title, mt_probe_state_names[state], note);
}

/* These are zero on a healthy server, and are then left out. */
static void write_loss(const mt_output *out, const char *title, int64_t count, const char *note)
{
    if (count > 0) {
        mt_html_tile(out, title, MT_AS_COUNT(count), note);
    }
}

static void write_backend(const mt_output *out, const mt_backend *backend)
{
    write_probe(out, MT_AS_TEXT("%s %s", backend->kind, backend->name),
                !backend->agent      ? MT_PROBE_OFF
                : backend->shortfall ? MT_PROBE_PARTIAL
                                     : MT_PROBE_ON,
                backend->agent ? "its agent" : "it has no agent");
}

static void write_notice(const mt_output *out, const char *subject, const char *text)
{
    if (text) {
        mt_html(out, "<p class=notice><b>%s</b> %s</p>\n", subject, text);
    }
}

void mt_html_notices(const mt_output *out, const mt_server *server, const char *subject)
{
    MT_EACH (const mt_notice, notice, server->notices) {
        if (!strcmp(notice->subject, subject)) {
            mt_html(out, "<p class=banner>%s</p>\n", notice->text);
        }
    }
}

void mt_html_probes(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    mt_html_section(out, "probes", "Probes", "what is measured, and what is not");
    mt_puts(out, "<div class=card><dl class=tiles>\n");
    write_probe(out, "Process", server->probes.process, "sizes of children");
    write_probe(out, "Pools", server->probes.pools, "APR pools and buckets");
    write_probe(out, "Heap", server->probes.heap, "malloc and mappings");
    write_probe(out, "mod_php", server->probes.php, "PHP inside httpd");
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        write_backend(out, backend);
    }
    write_loss(out, "Displaced routes", server->displaced_routes,
               MT_AS_TEXT("the table has %s", MT_AS_SOME(server->max_routes, "row", "rows")));
    write_loss(out, "Reports refused", server->app_reports_refused, "malformed or too large");
    write_loss(out, "Messages refused", server->agent_messages_refused, "on the agents' socket");
    write_loss(out, "Messages dropped", server->dropped_messages, "on the way to the collector");
    write_loss(out, "Log lines dropped", server->dropped_log_lines, "they could not be written");
    MT_EACH (const mt_gauge, gauge, server->gauges) {
        mt_html_tile(out, gauge->name, mt_html_gauge(out->pool, gauge), "a module's gauge");
    }
    mt_puts(out, "</dl>\n");
    MT_EACH (const mt_notice, notice, server->notices) {
        write_notice(out, notice->subject, notice->text);
    }
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        write_notice(out, backend->name, backend->shortfall);
    }
    mt_puts(out, "</div></section>\n");
}
