#include "httpd/status/profile.h"

#include <stdlib.h>

#include "format/pprof.h"
#include "httpd/child.h"
#include "httpd/status/answer.h"
#include "model/human.h"
#include "httpd/status/lines.h"

#define BAD_ROUTE "route takes a route's id, as ?json gives it"
#define BAD_KIND "kind takes cpu or memory"

enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400, HEXADECIMAL = 16, ID_DIGITS = 16 };

/* No id gives 0, which stands for every route. */
static bool parse_route_id(const char *text, uint64_t *id)
{
    *id = text ? strtoull(text, NULL, HEXADECIMAL) : 0;
    return !text || (strspn(text, "0123456789abcdef") == ID_DIGITS && !text[ID_DIGITS] && *id);
}

static bool parse_kind(const char *text, bool *is_cpu)
{
    *is_cpu = text && !strcmp(text, "cpu");
    return !text || *is_cpu || !strcmp(text, "memory");
}

static mt_profile *read_profile(apr_pool_t *pool, uint64_t route_id, bool is_cpu)
{
    mt_profile_kind kind = is_cpu ? MT_CPU_PROFILE : MT_ALLOCATION_PROFILE;
    return mt_status_with_lines(mt_profile_table_read(pool, mt_shared->profile, kind, route_id));
}

static mt_demand read_demand(apr_pool_t *pool)
{
    uint64_t route_id = (uint64_t)MT_LOAD(mt_shared->header->demand_route);
    apr_time_t now = apr_time_now(), until = MT_LOAD(mt_shared->header->demand_until);
    bool has_finished = until <= now && until > mt_max(MT_LOAD(mt_shared->header->since), 0);
    return (mt_demand){
        .start_time = apr_time_sec(MT_LOAD(mt_shared->header->demand_since)),
        .end_time = has_finished ? apr_time_sec(until) : 0,
        .seconds_left = until > now ? mt_min(apr_time_sec(until - now - 1) + 1, MOST_SECONDS) : 0,
        .route_id = route_id ? apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT, route_id) : NULL,
        .is_cpu = MT_LOAD(mt_shared->header->demand_is_cpu) != 0};
}

/* Returns NULL, or what is wrong with the form. */
static const char *read_form(const apr_table_t *form, int64_t *seconds, uint64_t *route_id,
                             bool *is_cpu)
{
    const char *duration = apr_table_get(form, "seconds");
    *seconds = DEFAULT_SECONDS;
    if (duration && (!mt_parse_duration(duration, seconds) || *seconds > MOST_SECONDS)) {
        return "seconds takes a number up to 86400, or 0 to stop";
    }
    if (!parse_route_id(apr_table_get(form, "route"), route_id)) {
        return BAD_ROUTE;
    }
    if (!parse_kind(apr_table_get(form, "kind"), is_cpu)) {
        return BAD_KIND;
    }
    return mt_self.probes.rebinds
               ? NULL
               : "There is no profile while the heap probe is off. The page says why it is.";
}

int mt_status_demand_profile(request_rec *r, const apr_table_t *form, const char **message)
{
    int64_t seconds;
    uint64_t route_id;
    bool is_cpu;
    const char *error = read_form(form, &seconds, &route_id, &is_cpu);
    if (error) {
        *message = error;
        return HTTP_BAD_REQUEST;
    }
    const mt_demand running = read_demand(r->pool);
    int64_t seconds_left = running.seconds_left;
    if (!seconds) {
        /* Its route and kind stay, since they say whose result there is. */
        if (seconds_left) {
            atomic_store(&mt_shared->header->demand_until, apr_time_now());
        }
        return HTTP_SEE_OTHER;
    }
    const char *replace = apr_table_get(form, "replace");
    if (seconds_left && replace && !strcmp(replace, "no")) {
        if (running.is_cpu == is_cpu &&
            (uint64_t)MT_LOAD(mt_shared->header->demand_route) == route_id) {
            *message = "That profile is running already."; /* as after a double click */
            return HTTP_SEE_OTHER;
        }
        *message = apr_psprintf(r->pool,
                                "Another profile is running, for another %s. Only one can run at "
                                "a time. Wait for it, or stop it on the status page.",
                                mt_human_seconds(r->pool, seconds_left));
        return HTTP_CONFLICT;
    }
    if (seconds_left) {
        *message = "Done. This ended the profile that was running.";
    }
    MT_STORE(mt_shared->header->demand_since, apr_time_now());
    MT_STORE(mt_shared->header->demand_route, (int64_t)route_id);
    MT_STORE(mt_shared->header->demand_is_cpu, is_cpu);
    atomic_store(&mt_shared->header->demand_until, apr_time_now() + apr_time_from_sec(seconds));
    return HTTP_SEE_OTHER;
}

int mt_status_send_pprof(request_rec *r, const apr_table_t *query, const mt_output *out)
{
#ifdef HAVE_PPROF
    uint64_t id = 0;
    if (!parse_route_id(apr_table_get(query, "route"), &id)) {
        return mt_status_say(r, HTTP_BAD_REQUEST, BAD_ROUTE);
    }
    bool is_cpu;
    if (!parse_kind(apr_table_get(query, "kind"), &is_cpu)) {
        return mt_status_say(r, HTTP_BAD_REQUEST, BAD_KIND);
    }
    ap_set_content_type(r, "application/octet-stream");
    apr_table_setn(r->headers_out, "Content-Disposition",
                   is_cpu ? "attachment; filename=memtrack-cpu.pb.gz"
                          : "attachment; filename=memtrack.pb.gz");
    mt_pprof_write(out, read_profile(out->pool, id, is_cpu));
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

void mt_status_add_profile(mt_page *page, request_rec *r, apr_pool_t *pool)
{
    uint64_t id = 0;
    parse_route_id(page->address.route_id, &id);
    page->profile = read_profile(pool, id, false);
    page->cpu_profile = read_profile(pool, id, true);
    page->demand = read_demand(pool);
    page->url = own_address(r, pool);
}
