/* A response holds the "close" of its request, and the request holds the match. That is so from
 * Django 3.0, and needs none of our code in the interpreter. */
#include "runtime/django.h"

#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include "base/patterns.h"
#include "runtime/runtime.h"

/* These are the same in every Python 3, so no header is needed. */
static struct {
    void *(*PyObject_GetAttrString)(void *object, const char *name);
    void *(*PyDict_GetItemString)(void *dictionary, const char *key);
    ssize_t (*PyList_Size)(void *list);
    void *(*PyList_GetItem)(void *list, ssize_t place);
    ssize_t (*PyTuple_Size)(void *tuple);
    void *(*PyTuple_GetItem)(void *tuple, ssize_t place);
    void *(*PyErr_Occurred)(void);
    const char *(*PyUnicode_AsUTF8)(void *string);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(void *object);
} python;

static bool has_python;

void mt_django_start(void)
{
    has_python = MT_FIND(python, PyObject_GetAttrString) && MT_FIND(python, PyDict_GetItemString) &&
                 MT_FIND(python, PyList_Size) && MT_FIND(python, PyList_GetItem) &&
                 MT_FIND(python, PyTuple_Size) && MT_FIND(python, PyTuple_GetItem) &&
                 MT_FIND(python, PyErr_Occurred) && MT_FIND(python, PyUnicode_AsUTF8) &&
                 MT_FIND(python, PyErr_Clear) && MT_FIND(python, Py_DecRef);
}

/* A new reference, or NULL. It gives up the one to `object`, which may be NULL. */
static void *step_to(void *object, const char *name)
{
    void *attribute = object ? python.PyObject_GetAttrString(object, name) : NULL;
    python.PyErr_Clear();
    python.Py_DecRef(object);
    return attribute;
}

/* NULL unless it is a string. */
static const char *text_of(void *object)
{
    const char *text = object ? python.PyUnicode_AsUTF8(object) : NULL;
    python.PyErr_Clear();
    return text;
}

/* A new reference, or NULL. For a file, Django returns the server's wrapper, and has replaced the
 * file's "close" with the response's. */
static void *closers_of(void *response)
{
    void *closers = python.PyObject_GetAttrString(response, "_resource_closers");
    if (closers) {
        return closers;
    }
    python.PyErr_Clear();
    void *file = python.PyObject_GetAttrString(response, "filelike");
    return step_to(step_to(step_to(file, "close"), "__self__"), "_resource_closers");
}

/* A new reference, or NULL. */
static void *pattern_of(void *response)
{
    void *closers = closers_of(response);
    void *pattern = NULL;
    for (ssize_t i = closers ? python.PyList_Size(closers) : 0; i > 0 && !pattern; i--) {
        void *closer = python.PyList_GetItem(closers, i - 1);
        void *request = closer ? python.PyObject_GetAttrString(closer, "__self__") : NULL;
        pattern = step_to(step_to(request, "resolver_match"), "route");
    }
    python.PyErr_Clear();
    python.Py_DecRef(closers);
    return pattern;
}

bool mt_django_route(void *arguments, void *response, char *out, size_t size)
{
    bool could_be =
        arguments && has_python && !python.PyErr_Occurred() && python.PyTuple_Size(arguments) == 2;
    void *pattern = could_be ? pattern_of(response) : NULL;
    if (!pattern) {
        return false;
    }
    const char *text = text_of(pattern);
    if (text) {
        void *variables = python.PyTuple_GetItem(arguments, 0);
        const char *mount = text_of(python.PyDict_GetItemString(variables, "SCRIPT_NAME"));
        (void)snprintf(out, size, "%s/", mount && *mount == '/' ? mount : "");
        mt_pattern_write_plain(out + strlen(out), size - strlen(out), text);
    }
    python.Py_DecRef(pattern);
    return text != NULL;
}
