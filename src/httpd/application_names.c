#include "httpd/application_names.h"

#include "agent/agent.h"
#include "agent/django_spans.h"
#include "agent/extras.h"
#include "agent/flask_routes.h"
#include "agent/python_scripts.h"
#include "httpd/request.h"
#include "probe/rebind_one.h"
#include "runtime/django.h"
#include "runtime/php.h"
#include "runtime/wordpress.h"

static void *(*real_call)(void *function, void *arguments);

/* A name that the application or another module has given on purpose stays. */
static void take_name(const char *route)
{
    mt_request *request = mt_bound_request();
    if (mt_agent_current()) {
        mt_agent_name(route);
    }
    else if (request && !request->progress.own_route) {
        request->progress.own_route = apr_pstrdup(request->pooled.pool, route);
    }
}

/* mod_wsgi calls the application through this. */
static void *wrap_call(void *function, void *arguments)
{
    char route[MT_WIRE_ROUTE_SIZE];
    mt_django_spans_prepare();
    mt_flask_routes_prepare(take_name);
    void *response = real_call(function, arguments);
    if (response && mt_thread.account &&
        mt_django_route(arguments, response, route, sizeof route)) {
        take_name(route);
    }
    if (response && mt_agent_current()) {
        mt_extras_read_gauges(mt_python_gauges);
    }
    return response;
}

MT_WARM static void after_php_script(void)
{
    char route[MT_WIRE_ROUTE_SIZE];
    if (mt_wordpress_route(route, sizeof route)) {
        take_name(route);
    }
    mt_autoload autoload;
    mt_request *request = mt_wordpress_autoload(&autoload) ? mt_bound_request() : NULL;
    if (request) {
        request->autoload = autoload;
        request->progress.has_autoload = true;
    }
}

void mt_application_names_start(void)
{
    static const mt_binding call = {"PyObject_CallObject", wrap_call, &real_call, MT_FROM_ANY};
    const module *wsgi = ap_find_linked_module("mod_wsgi.c");
    mt_php_watch_scripts(after_php_script);
    if (wsgi) {
        mt_django_start();
        mt_python_scripts_start();
        mt_rebind_one(wsgi, &call, 1);
    }
}
