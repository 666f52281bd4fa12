#include "httpd/status/profile.h"

#include <stdlib.h>

#include "html/profile.h"
#include "format/pprof.h"
#include "httpd/child.h"
#include "httpd/status/answer.h"
#include "model/human.h"
#include "httpd/status/function_names.h"

#define BAD_ROUTE "route takes a route's id, as ?json gives it"

enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400, HEXADECIMAL = 16, ID_DIGITS = 16 };

/* No id gives 0, which stands for every route. */
static bool parse_route_id(const char *text, uint64_t *id)
{
    *id = text ? strtoull(text, NULL, HEXADECIMAL) : 0;
    return !text || (strspn(text, "0123456789abcdef") == ID_DIGITS && !text[ID_DIGITS] && *id);
}

static mt_profile *read_profile(apr_pool_t *pool, uint64_t route_id)
{
    return mt_profile_table_read(pool, mt_shared->profile, route_id, mt_function_name);
}

const char *mt_status_demand_profile(request_rec *r, const apr_table_t *form)
{
    const char *duration = apr_table_get(form, "seconds");
    int64_t seconds = DEFAULT_SECONDS;
    uint64_t route_id = 0;
    if (duration && (!mt_parse_duration(duration, &seconds) || seconds > MOST_SECONDS)) {
        return "seconds takes a number up to 86400, or 0 to stop";
    }
    if (!parse_route_id(apr_table_get(form, "route"), &route_id)) {
        return BAD_ROUTE;
    }
    if (!mt_self.probes.rebinds) {
        return "There is no profile while the heap probe is off. The page says why it is.";
    }
    MT_STORE(mt_shared->header->demand_route, (int64_t)route_id);
    atomic_store(&mt_shared->header->demand_until, apr_time_now() + apr_time_from_sec(seconds));
    return NULL;
}

int mt_status_send_pprof(request_rec *r, const char *route_id, const mt_output *out)
{
#ifdef HAVE_PPROF
    uint64_t id = 0;
    if (!parse_route_id(route_id, &id)) {
        return mt_status_say(r, HTTP_BAD_REQUEST, BAD_ROUTE);
    }
    ap_set_content_type(r, "application/octet-stream");
    apr_table_setn(r->headers_out, "Content-Disposition", "attachment; filename=memtrack.pb.gz");
    mt_pprof_write(out, read_profile(out->pool, id));
    return OK;
#else
    return mt_status_say(r, HTTP_NOT_IMPLEMENTED,
                         "This mod_memtrack was built without protobuf-c or zlib.");
#endif
}

/* People paste this into a shell between single quotes, and a link can choose its path. */
static const char *own_address(request_rec *r, apr_pool_t *pool)
{
    char *address = ap_construct_url(pool, ap_escape_uri(pool, r->uri), r);
    address[strcspn(address, "'")] = '\0';
    return address;
}

void mt_status_write_profile(const mt_output *out, const mt_page *page)
{
    uint64_t id = 0, demanded = (uint64_t)MT_LOAD(mt_shared->header->demand_route);
    parse_route_id(page->route ? page->route->id : NULL, &id);
    apr_time_t now = apr_time_now(), until = MT_LOAD(mt_shared->header->demand_until);
    const mt_profile_section section = {
        .profile = read_profile(out->pool, id),
        .seconds_left = until > now ? apr_time_sec(until - now) + 1 : 0,
        .demanded = !demanded        ? "all routes"
                    : demanded == id ? "this route"
                    : id             ? "another route"
                                     : "one route",
        .address = own_address(page->profile, out->pool),
        .pprof_query = page->route ? apr_pstrcat(out->pool, "?pprof&route=", page->route->id, NULL)
                                   : "?pprof"};
    mt_html_profile(out, page, &section);
}
