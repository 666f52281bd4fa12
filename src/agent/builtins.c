/* What a Python adapter calls for each request, as built-in functions. A call through ctypes costs
 * several times as much. Only Python's stable ABI is used, so no header is needed. */
#include <string.h>

#include "agent/agent.h"
#include "agent/django_spans.h"
#include "agent/exports.h"
#include "agent/extras.h"
#include "runtime/django.h"
#include "runtime/python_gil.h"

/* PyMethodDef. With METH_VARARGS, a function gets a tuple, and returns NULL if it has raised. */
enum { METH_VARARGS = 1 };
typedef struct {
    const char *name;
    void *(*function)(void *module, void *arguments);
    int flags;
    const char *doc;
} method;

/* Weak, since Ruby has none of them. */
#define FROM_PYTHON extern __attribute__((weak, visibility("default")))
FROM_PYTHON void *PyCFunction_NewEx(method *definition, void *self, void *module);
FROM_PYTHON int PyArg_ParseTuple(void *arguments, const char *format, ...);
FROM_PYTHON void *Py_BuildValue(const char *format, ...);
FROM_PYTHON char *PyBytes_AsString(void *bytes);
FROM_PYTHON void *PyBool_FromLong(long truth);
FROM_PYTHON void *PyLong_FromUnsignedLongLong(unsigned long long number);

static void *none(void)
{
    return Py_BuildValue("");
}

MT_WARM static void *open_request(void *module, void *arguments)
{
    void *ticket;
    if (!PyArg_ParseTuple(arguments, "S", &ticket)) {
        return NULL;
    }
    mt_handle handle = mt_agent_open(PyBytes_AsString(ticket));
    mt_django_spans_prepare();
    return PyLong_FromUnsignedLongLong(handle);
}

MT_WARM static void *switch_request(void *module, void *arguments)
{
    mt_handle handle;
    return PyArg_ParseTuple(arguments, "K", &handle)
               ? PyLong_FromUnsignedLongLong(mt_agent_switch(handle))
               : NULL;
}

static void *current_request(void *module, void *arguments)
{
    return PyLong_FromUnsignedLongLong(mt_agent_current());
}

static void *hold_request(void *module, void *arguments)
{
    mt_handle handle;
    return PyArg_ParseTuple(arguments, "K", &handle) ? PyBool_FromLong(mt_agent_hold(handle))
                                                     : NULL;
}

static void *release_request(void *module, void *arguments)
{
    mt_handle handle;
    if (!PyArg_ParseTuple(arguments, "K", &handle)) {
        return NULL;
    }
    mt_agent_release(handle);
    return none();
}

static void *linger(void *module, void *arguments)
{
    mt_handle handle;
    if (!PyArg_ParseTuple(arguments, "K", &handle)) {
        return NULL;
    }
    mt_handle before = mt_agent_switch(handle);
    mt_agent_linger();
    mt_agent_switch(before);
    return none();
}

static void *name_route(void *module, void *arguments)
{
    void *route;
    if (!PyArg_ParseTuple(arguments, "S", &route)) {
        return NULL;
    }
    mt_agent_name(PyBytes_AsString(route));
    return none();
}

MT_WARM static void *name_django(void *module, void *arguments)
{
    void *handler_arguments, *response;
    char route[MT_WIRE_ROUTE_SIZE];
    if (!PyArg_ParseTuple(arguments, "OO", &handler_arguments, &response)) {
        return NULL;
    }
    if (mt_django_route(handler_arguments, response, route, sizeof route)) {
        mt_agent_name(route);
    }
    return none();
}

MT_WARM static void *close_request(void *module, void *arguments)
{
    mt_handle handle;
    int status;
    /* "I" checks no range, so no status that an application makes up raises an error here. */
    if (!PyArg_ParseTuple(arguments, "KI", &handle, &status)) {
        return NULL;
    }
    mt_handle before = mt_agent_switch(handle);
    mt_python_pause();
    if (handle) {
        mt_extras_read_gauges(mt_python_gauges);
    }
    mt_agent_switch(before);
    return PyBool_FromLong(mt_agent_close(handle, status));
}

/* A new reference to the function of that name, or to None. */
MT_EXPORTED void *memtrack_agent_builtin(const char *name)
{
    static method methods[] = {{"open", open_request, METH_VARARGS, NULL},
                               {"switch", switch_request, METH_VARARGS, NULL},
                               {"current", current_request, METH_VARARGS, NULL},
                               {"hold", hold_request, METH_VARARGS, NULL},
                               {"release", release_request, METH_VARARGS, NULL},
                               {"linger", linger, METH_VARARGS, NULL},
                               {"name", name_route, METH_VARARGS, NULL},
                               {"name_django", name_django, METH_VARARGS, NULL},
                               {"close", close_request, METH_VARARGS, NULL}};
    for (size_t i = 0; i < MT_COUNT_OF(methods); i++) {
        if (!strcmp(methods[i].name, name)) {
            return PyCFunction_NewEx(&methods[i], NULL, NULL);
        }
    }
    return none();
}
