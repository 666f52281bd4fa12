#include "httpd/backends/wsgi_daemons.h"

#include <dlfcn.h>
#include <unistd.h>

#include <apr_thread_proc.h>
#include <util_cfgtree.h>
#include <util_filter.h>

#include "agent/agent.h"
#include "httpd/application_names.h"
#include "httpd/wsgi_loading.h"
#include "httpd/backends/socket.h"
#include "httpd/settings.h"
#include "probe/rebind_one.h"

enum { DEFAULT_PROCESSES = 1, DEFAULT_THREADS = 15 }; /* mod_wsgi's */

static const module *wsgi; /* NULL unless this generation's daemons are watched */

static struct {
    __typeof__(apr_proc_fork) *fork;
    __typeof__(apr_threadattr_create) *threadattr_create;
    __typeof__(ap_add_input_filter) *add_input_filter;
    __typeof__(apr_pool_destroy) *pool_destroy;
} real;

/* The number that an option of that group's WSGIDaemonProcess has, or else `number`. */
/* NOLINTNEXTLINE(misc-no-recursion): sections nest */
static int group_option(apr_pool_t *pool, const ap_directive_t *directive, const char *group,
                        const char *option, int number)
{
    for (; directive; directive = directive->next) {
        const char *words = directive->args;
        if (!strcasecmp(directive->directive, "WSGIDaemonProcess") &&
            !strcmp(ap_getword_conf(pool, &words), group)) {
            while (*words) {
                const char *word = ap_getword_conf(pool, &words);
                if (!strncmp(word, option, strlen(option))) {
                    number = (int)apr_atoi64(word + strlen(option));
                }
            }
        }
        number = group_option(pool, directive->first_child, group, option, number);
    }
    return number;
}

/* A daemon has its name, its user and its interpreter, and is about to start its threads. */
static apr_status_t wrap_threadattr_create(apr_threadattr_t **attributes, apr_pool_t *pool)
{
    static bool is_introduced;
    if (!is_introduced) {
        is_introduced = true;
        const char *const *name = dlsym(RTLD_DEFAULT, "wsgi_daemon_group");
        const char *group = name && *name ? *name : "mod_wsgi";
        mt_agent_introduce(&(mt_agent_server){
            .kind = "mod_wsgi",
            .name = group,
            .setting = "processes",
            .max_workers = group_option(pool, ap_conftree, group, "processes=", DEFAULT_PROCESSES),
            .threads = group_option(pool, ap_conftree, group, "threads=", DEFAULT_THREADS),
            .way = MT_BY_WSGI,
            .identity = mt_backend_identity("", group),
            .release = (uint64_t)ap_state_query(AP_SQ_CONFIG_GEN)});
    }
    return real.threadattr_create(attributes, pool);
}

static void close_request(void)
{
    if (mt_agent_close(mt_agent_current(), 0)) {
        kill(getpid(), SIGUSR1); /* mod_wsgi lets the other requests finish, and starts another */
    }
}

/* It runs as the request's pool goes, when nothing more can change the status. */
static apr_status_t note_status(void *r)
{
    mt_agent_stop(((request_rec *)r)->status);
    return APR_SUCCESS;
}

/* The last thing that a daemon does before it runs a script. */
static ap_filter_t *wrap_add_input_filter(const char *name, void *context, request_rec *r,
                                          conn_rec *c)
{
    if (r && !strcmp(name, "HTTP_IN")) {
        const char *ticket = apr_table_get(r->subprocess_env, MT_TICKET_VARIABLE);
        apr_table_unset(r->subprocess_env, MT_TICKET_VARIABLE);
        close_request(); /* if the last one's pool was not seen to go */
        if (mt_agent_open(ticket)) {
            apr_pool_cleanup_register(r->pool, r, note_status, apr_pool_cleanup_null);
        }
    }
    return real.add_input_filter(name, context, r, c);
}

static void wrap_pool_destroy(apr_pool_t *pool)
{
    real.pool_destroy(pool);
    if (mt_agent_has_stopped()) {
        close_request();
    }
}

/* It is still root, so it can connect whichever user its group runs as. */
static void become_agent(void)
{
    static const mt_binding calls[] = {
        {"apr_threadattr_create", wrap_threadattr_create, &real.threadattr_create, MT_FROM_ANY},
        {"ap_add_input_filter", wrap_add_input_filter, &real.add_input_filter, MT_FROM_ANY},
        {"apr_pool_destroy", wrap_pool_destroy, &real.pool_destroy, MT_FROM_ANY}};
    const char *socket_path = mt_agents_socket_path();
    if (socket_path && mt_rebind_one(wsgi, calls, MT_COUNT_OF(calls))) {
        mt_rebind_set_caller(real.pool_destroy, MT_FROM_APR);
        mt_application_names_start();
        mt_wsgi_loading_bind();
        mt_agent_start(socket_path);
    }
}

static apr_status_t wrap_fork(apr_proc_t *process, apr_pool_t *pool)
{
    apr_status_t status = real.fork(process, pool);
    if (status == APR_INCHILD && wsgi) {
        become_agent();
    }
    return status;
}

static apr_status_t stop_watching(void *unused)
{
    wsgi = NULL;
    return APR_SUCCESS;
}

/* This slot is rebound in the parent. mod_wsgi may outlast this module's place in
 * the configuration, but not its code, which is never unmapped. */
int mt_wsgi_daemons_watch(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    static const mt_binding forking = {"apr_proc_fork", wrap_fork, &real.fork, MT_FROM_ANY};
    wsgi = mt_global.intercept ? ap_find_linked_module("mod_wsgi.c") : NULL;
    if (wsgi) {
        apr_pool_cleanup_register(pconf, NULL, stop_watching, apr_pool_cleanup_null);
        mt_rebind_one(wsgi, &forking, 1);
    }
    return OK;
}
