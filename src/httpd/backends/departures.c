#include "httpd/backends/departures.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <sys/socket.h>

#include <mod_proxy.h>

#include "httpd/backends/passenger.h"
#include "httpd/backends/tickets.h"
#include "httpd/messages.h"
#include "httpd/naming.h"
#include "httpd/server.h"
#include "probe/rebind.h"

typedef enum { ELSEWHERE, NEARBY, HERE } distance;

/* A container on this machine has a private address, or a name without a dot. */
static distance distance_of(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1) {
        uint32_t address = ntohl(four.s_addr);
        bool is_private = address >> 24 == 10 || address >> 20 == 0xac1 || address >> 16 == 0xc0a8;
        return address >> 24 == IN_LOOPBACKNET ? HERE : is_private ? NEARBY : ELSEWHERE;
    }
    if (inet_pton(AF_INET6, host, &six) == 1) {
        return IN6_IS_ADDR_LOOPBACK(&six) ? HERE : six.s6_addr[0] >> 1 == 0x7e ? NEARBY : ELSEWHERE;
    }
    return !strcasecmp(host, "localhost") ? HERE : strchr(host, '.') ? ELSEWHERE : NEARBY;
}

static mt_way way_of(const char *url)
{
    if (!strncasecmp(url, "fcgi:", strlen("fcgi:"))) {
        return MT_BY_FASTCGI;
    }
    /* uWSGI's own protocol carries the same headers. */
    bool is_http = !strncasecmp(url, "http:", strlen("http:")) ||
                   !strncasecmp(url, "uwsgi:", strlen("uwsgi:")) ||
                   !strncasecmp(url, "https:", strlen("https:"));
    return is_http ? MT_BY_HTTP : MT_BY_OTHER_PROXY;
}

MT_WARM static mt_destination *use(mt_request *request, mt_way way, const char *address,
                                   mt_unlisted at_first)
{
    return mt_destination_use(&mt_shared->backends->destinations, way, address, at_first,
                              request->progress.start);
}

static const char *ticket_for(mt_request *request, request_rec *r, bool is_local)
{
    return mt_destination_wants_ticket(&mt_shared->backends->destinations,
                                       request->progress.destination, is_local)
               ? mt_request_take_ticket(request, r)
               : NULL;
}

/* Servers read a header's underscores as dashes. */
static void remove_tickets(const request_rec *r)
{
    apr_table_unset(r->headers_in, MT_TICKET_HEADER);
    apr_table_unset(r->headers_in, MT_TICKET_VARIABLE);
    apr_table_unset(r->subprocess_env, MT_TICKET_VARIABLE);
    apr_table_unset(r->subprocess_env, "HTTP_" MT_TICKET_VARIABLE);
}

/* Sets the request's destination, unless that cannot be on this machine. */
static distance find_destination(mt_request *request, const request_rec *r,
                                 const proxy_worker *worker, const char *url)
{
    const char *path =
        *worker->s->uds_path ? worker->s->uds_path : apr_table_get(r->notes, "uds_path");
    if (path) {
        request->progress.destination = use(request, way_of(url), path, MT_UNLISTED_UNCONNECTED);
        return HERE;
    }
    apr_uri_t parts;
    distance found = apr_uri_parse(r->pool, url, &parts) || !parts.hostname
                         ? ELSEWHERE
                         : distance_of(parts.hostname);
    if (found != ELSEWHERE) {
        const char *address =
            apr_pstrcat(r->pool, parts.hostname, parts.port_str ? ":" : NULL, parts.port_str, NULL);
        request->progress.destination = use(request, way_of(url), address, MT_UNLISTED_TCP);
    }
    return found;
}

/* Runs for each try, just before the module that speaks the protocol. A subrequest or an
 * ErrorDocument inherits the main request's ticket, and must not pass it on. */
MT_WARM static int leave_by_proxy(request_rec *r, proxy_worker *worker, proxy_server_conf *conf,
                                  char *url, const char *proxy_host, apr_port_t proxy_port)
{
    remove_tickets(r);
    mt_request *request = mt_own_request(r);
    if (!request || r != request->progress.answering) {
        return DECLINED;
    }
    mt_request_drop_ticket(request);
    request->progress.destination = NULL;
    distance found = r->proxyreq == PROXYREQ_REVERSE && !proxy_host && worker
                         ? find_destination(request, r, worker, url)
                         : ELSEWHERE;
    const char *ticket = found != ELSEWHERE ? ticket_for(request, r, found == HERE) : NULL;
    if (ticket && way_of(url) == MT_BY_FASTCGI) {
        apr_table_setn(r->subprocess_env, MT_TICKET_VARIABLE, ticket);
    }
    else if (ticket) {
        apr_table_setn(r->headers_in, MT_TICKET_HEADER, ticket);
    }
    return DECLINED;
}

MT_WARM static int return_from_proxy(int *status, request_rec *r)
{
    remove_tickets(r);
    return DECLINED;
}

/* Each folder of documents is taken for another application. */
static void leave_for_passenger(request_rec *r)
{
    remove_tickets(r);
    bool has_agent = mt_passenger_keep_agent(r);
    mt_request *request = mt_own_request(r);
    if (!request || r != request->progress.answering) {
        return;
    }
    const char *address = apr_pstrcat(r->pool, "Passenger ", ap_context_document_root(r), NULL);
    request->progress.destination = use(request, MT_BY_PASSENGER, address, MT_LISTED);
    const char *ticket = has_agent ? ticket_for(request, r, true) : NULL;
    if (ticket) {
        apr_table_setn(r->subprocess_env, MT_TICKET_VARIABLE, ticket);
    }
}

/* Passenger's handler is the last, so any other can take a request that it has marked. With
 * PassengerHighPerformance it is the first, and has marked the request before the fixups. */
#define EARLY_NOTE "memtrack-passenger-is-first"

static int note_early_passenger(request_rec *r)
{
    if (mt_is_for_passenger(r)) {
        apr_table_setn(r->notes, EARLY_NOTE, "1");
    }
    return DECLINED;
}

static int precede_early_passenger(request_rec *r)
{
    if (apr_table_get(r->notes, EARLY_NOTE)) {
        leave_for_passenger(r);
    }
    return DECLINED;
}

static int precede_late_passenger(request_rec *r)
{
    if (mt_is_for_passenger(r)) {
        leave_for_passenger(r);
    }
    return DECLINED;
}

/* mod_wsgi and Passenger have no hook for their return, and an answer can lead to an internal
 * redirect. */
static int begin_redirect(request_rec *r)
{
    if (r->prev) {
        apr_table_unset(r->subprocess_env, "REDIRECT_" MT_TICKET_VARIABLE);
    }
    return DECLINED;
}

/* mod_proxy's hook for schemes is no optional one, so it is looked up by name. */
int mt_departures_register(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp)
{
    __typeof__(proxy_hook_scheme_handler) *add =
        ap_find_linked_module("mod_proxy.c") ? dlsym(RTLD_DEFAULT, "proxy_hook_scheme_handler")
                                             : NULL;
    apr_hook_debug_current = memtrack_module.name;
    bool has_passenger = ap_find_linked_module("mod_passenger.c") != NULL;
    if (has_passenger) {
        ap_hook_fixups(note_early_passenger, NULL, NULL, MT_BEFORE_ALL);
        ap_hook_handler(precede_early_passenger, NULL, NULL, APR_HOOK_FIRST - 1);
        ap_hook_handler(precede_late_passenger, NULL, NULL, APR_HOOK_LAST - 1);
    }
    if (has_passenger || ap_find_linked_module("mod_wsgi.c")) {
        ap_hook_post_read_request(begin_redirect, NULL, NULL, MT_BEFORE_ALL);
    }
    if (add) {
        add(leave_by_proxy, NULL, NULL, MT_BEFORE_ALL);
        APR_OPTIONAL_HOOK(proxy, request_status, return_from_proxy, NULL, NULL, MT_BEFORE_ALL);
    }
    return OK;
}

static void note_listener(mt_destination *destination, int connection)
{
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) {
        return;
    }
    if (MT_LOAD(destination->listener_pid) != peer.pid) {
        MT_STORE(destination->listener_pid, peer.pid);
        MT_STORE(destination->unlisted, MT_LISTED);
        mt_send(MT_MESSAGE_LISTENER, "", 0);
    }
    if (!peer.pid) {
        MT_STORE(destination->unlisted, MT_UNLISTED_NAMESPACE);
    }
}

/* mod_wsgi decides inside its handler whether a daemon gets the request. It then connects, and
 * only after that sends the variables. Its daemons are the parent's children, and have agents. */
static void leave_for_daemon(mt_request *request, request_rec *r, const char *group)
{
    request->progress.destination = use(request, MT_BY_WSGI, group, MT_LISTED);
    const char *ticket = ticket_for(request, r, true);
    if (ticket) {
        request->progress.ticket->script_time = r->finfo.mtime;
        apr_table_setn(r->subprocess_env, MT_TICKET_VARIABLE, ticket);
    }
}

/* For a backend whose agents list its workers, SO_PEERCRED is read only once a second. */
static bool knows_listener(const mt_destination *destination, apr_time_t now)
{
    static mt_word asked; /* the second, and the destination */
    int64_t asking = apr_time_sec(now) * MT_DESTINATIONS +
                     (destination - mt_shared->backends->destinations.places);
    bool was_asked = MT_LOAD(asked) == asking;
    MT_STORE(asked, asking);
    return was_asked && MT_LOAD(destination->backend);
}

/* Not every Unix socket that a request connects to is its backend: it may be a session store. */
static void note_connection(mt_request *request, int connection, const char *path)
{
    request_rec *r = (request_rec *)request->progress.answering;
    mt_destination *destination = request->progress.destination;
    const char *group = apr_table_get(r->subprocess_env, "mod_wsgi.process_group");
    if (r->proxyreq) {
        if (destination && !strncmp(destination->address, path, sizeof destination->address) &&
            !knows_listener(destination, request->progress.start)) {
            note_listener(destination, connection);
        }
    }
    else if (group && *group && !destination) {
        leave_for_daemon(request, r, group);
    }
    else if (r->handler && !strcmp(r->handler, "fcgid-script") && !destination) {
        request->progress.destination = use(request, MT_BY_FCGID, "mod_fcgid", MT_LISTED);
        note_listener(request->progress.destination, connection);
    }
    else if (destination && MT_LOAD(destination->way) == MT_BY_PASSENGER &&
             !knows_listener(destination, request->progress.start)) {
        note_listener(destination, connection);
    }
}

static int (*real_connect)(int, const struct sockaddr *, socklen_t);

/* No hook sees the connection that a handler makes to its backend. */
MT_WARM static int wrap_connect(int connection, const struct sockaddr *address, socklen_t size)
{
    int result = real_connect(connection, address, size), program_errno = errno;
    mt_request *request = result || mt_thread.is_inside ? NULL : mt_bound_request();
    if (request && address->sa_family == AF_UNIX && request->progress.answering &&
        !request->progress.is_named) {
        char path[sizeof(struct sockaddr_un)] = "";
        size_t start = offsetof(struct sockaddr_un, sun_path);
        memcpy(path, (const char *)address + start,
               (size_t)mt_max(mt_min(size, sizeof(struct sockaddr_un)) - (int64_t)start, 0));
        note_connection(request, connection, path);
    }
    errno = program_errno;
    return result;
}

void mt_departures_bind(void)
{
    static const mt_binding binding = {"connect", wrap_connect, &real_connect, MT_FROM_ANY};
    static const char *const modules[] = {"mod_proxy.c", "mod_wsgi.c", "mod_fcgid.c",
                                          "mod_passenger.c"};
    for (size_t i = 0; i < MT_COUNT_OF(modules); i++) {
        if (ap_find_linked_module(modules[i])) {
            mt_rebind_add(&binding, 1);
            return;
        }
    }
}
