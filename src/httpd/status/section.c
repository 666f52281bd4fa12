#include "httpd/status/section.h"

#include "html/markup.h"
#include "httpd/child.h"
#include "httpd/status/gather.h"
#include "httpd/status/answer.h"
#include "httpd/status/guard.h"
#include "model/human.h"

/* It names no route, because a .htaccess file can serve mod_status's page. */
static void write_section(const mt_output *out, const mt_server *server)
{
    mt_html(out,
            "<hr>\n<h2>mod_memtrack</h2>\n<dl>\n<dt>Verdict: <b>%s</b>%s</dt>\n"
            "<dt>Size of children: %s, of which routes keep %s</dt>\n"
            "<dt>Growing routes: %s</dt>\n<dt>Children that died: %s</dt>\n</dl>\n",
            mt_verdict_names[server->verdict],
            server->probes.heap == MT_PROBE_OFF ? ", but the heap probe is off" : "",
            mt_human_bytes(out->pool, server->anon_bytes),
            mt_human_bytes(out->pool, server->kept_bytes),
            mt_human_count(out->pool, server->growing_routes),
            mt_human_count(out->pool, server->deaths));
    if (mt_status_page_path()) {
        mt_html(out, "<p><a href=\"%s\">Memory by route</a></p>\n",
                ap_escape_uri(out->pool, mt_status_page_path()));
    }
}

int mt_status_section(request_rec *r, int flags)
{
    mt_output out;
    if (!(flags & AP_STATUS_SHORT) && mt_self.slot && mt_status_open_output(&out, r)) {
        mt_snapshot snapshot;
        mt_gather(&snapshot, MT_OVER_WINDOW, out.pool);
        write_section(&out, &snapshot.server);
        apr_pool_destroy(out.pool);
    }
    return OK;
}
