/* uWSGI has no hook before a request. Its Python plugin calls an application through
 * PyObject_CallObject, so that one slot is rebound, and memtrack_uwsgi.py gets those calls. */
#include <sys/types.h>

#include "agent/exports.h"
#include "probe/rebind_one.h"
#include "runtime/runtime.h"

/* These are the same in every Python 3.9 or later, so no header is needed. */
static struct {
    void *(*PyObject_CallFunctionObjArgs)(void *callable, ...);
    void *(*PyDict_GetItemString)(void *dictionary, const char *key);
    ssize_t (*PyTuple_Size)(void *tuple);
    void *(*PyTuple_GetItem)(void *tuple, ssize_t place);
    void *(*PyInterpreterState_Get)(void);
} python;

enum { WATCHED, NOT_FIRST_INTERPRETER, CANNOT_REBIND };

static void *(*real_call)(void *callable, void *arguments);
static void *serve, *interpreter; /* a function, and where it lives */

/* NULL unless these are the arguments of a WSGI application. */
static void *environ_in(void *arguments)
{
    void *first = arguments && python.PyTuple_Size(arguments) == 2
                      ? python.PyTuple_GetItem(arguments, 0)
                      : NULL;
    return first && python.PyDict_GetItemString(first, "wsgi.version") ? first : NULL;
}

static void *wrap_call(void *callable, void *arguments)
{
    void *variables = python.PyInterpreterState_Get() == interpreter ? environ_in(arguments) : NULL;
    return variables ? python.PyObject_CallFunctionObjArgs(
                           serve, callable, variables, python.PyTuple_GetItem(arguments, 1), NULL)
                     : real_call(callable, arguments);
}

/* From now on a request calls `function(application, environ, start_response)`, which the caller
 * keeps alive. Where Python is linked in statically, there is no slot to rebind. */
MT_EXPORTED int memtrack_agent_watch_uwsgi(void *function)
{
    static const mt_binding call = {"PyObject_CallObject", wrap_call, &real_call, MT_FROM_ANY};
    const void *plugin = dlsym(RTLD_DEFAULT, "uwsgi_request_subhandler_wsgi");
    if (serve) {
        return NOT_FIRST_INTERPRETER;
    }
    serve = function;
    if (!plugin || !MT_FIND(python, PyObject_CallFunctionObjArgs) ||
        !MT_FIND(python, PyDict_GetItemString) || !MT_FIND(python, PyTuple_Size) ||
        !MT_FIND(python, PyTuple_GetItem) || !MT_FIND(python, PyInterpreterState_Get)) {
        return CANNOT_REBIND;
    }
    interpreter = python.PyInterpreterState_Get();
    return mt_rebind_one(plugin, &call, 1) ? WATCHED : CANNOT_REBIND;
}
