#include "agent/django_spans.h"

#include "agent/spans.h"
#include "runtime/python_heap.h"
#include "runtime/python_objects.h"
#include "runtime/runtime.h"

#define MODULE "memtrack_templates"

enum { TAKES_A_TUPLE = 1, TAKES_NOTHING = 4, WHOLE_FILE = 257 };

static const char SCRIPT[] = {
#include "django_templates.inc"
    0};

/* These are the same in every Python 3, so no header is needed. */
static struct {
    mt_value (*PyImport_GetModuleDict)(void);
    mt_value (*PyImport_AddModule)(const char *name);
    mt_value (*PyImport_ExecCodeModule)(const char *name, mt_value code);
    mt_value (*PyDict_GetItemString)(mt_value dictionary, const char *key);
    int (*PyModule_AddFunctions)(mt_value module, const mt_python_method *functions);
    mt_value (*Py_CompileString)(const char *text, const char *file, int start);
    int (*PyArg_ParseTuple)(mt_value arguments, const char *format, ...);
    mt_value (*Py_BuildValue)(const char *format, ...);
    mt_value (*PyErr_Occurred)(void);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(mt_value object);
} python;

static mt_value is_traced(mt_value module, mt_value unused)
{
    return python.Py_BuildValue("i", mt_spans_are_wanted());
}

static mt_value open_span(mt_value module, mt_value arguments)
{
    const char *name;
    long long runs, micros;
    if (!python.PyArg_ParseTuple(arguments, "sLL", &name, &runs, &micros)) {
        return 0;
    }
    mt_spans_open(name, (mt_collections){runs, micros});
    return python.Py_BuildValue("");
}

static mt_value close_span(mt_value module, mt_value arguments)
{
    long long runs, micros;
    if (!python.PyArg_ParseTuple(arguments, "LL", &runs, &micros)) {
        return 0;
    }
    mt_spans_close((mt_collections){runs, micros});
    return python.Py_BuildValue("");
}

static mt_value take_spans(mt_value module, mt_value unused)
{
    return python.Py_BuildValue("s", mt_spans_take());
}

static bool find_functions(void)
{
    return MT_FIND(python, PyImport_GetModuleDict) && MT_FIND(python, PyImport_AddModule) &&
           MT_FIND(python, PyImport_ExecCodeModule) && MT_FIND(python, PyDict_GetItemString) &&
           MT_FIND(python, PyModule_AddFunctions) && MT_FIND(python, Py_CompileString) &&
           MT_FIND(python, PyArg_ParseTuple) && MT_FIND(python, Py_BuildValue) &&
           MT_FIND(python, PyErr_Occurred) && MT_FIND(python, PyErr_Clear) &&
           MT_FIND(python, Py_DecRef);
}

static bool is_imported(const char *name)
{
    return python.PyDict_GetItemString(python.PyImport_GetModuleDict(), name) != 0;
}

static void run_script(void)
{
    static const mt_python_method FUNCTIONS[] = {{"is_traced", is_traced, TAKES_NOTHING, NULL},
                                                 {"open_span", open_span, TAKES_A_TUPLE, NULL},
                                                 {"close_span", close_span, TAKES_A_TUPLE, NULL},
                                                 {"take_spans", take_spans, TAKES_NOTHING, NULL},
                                                 {0}};
    mt_value module = python.PyImport_AddModule(MODULE);
    if (module && !python.PyModule_AddFunctions(module, FUNCTIONS)) {
        mt_value code = python.Py_CompileString(SCRIPT, "<" MODULE ">", WHOLE_FILE);
        python.Py_DecRef(code ? python.PyImport_ExecCodeModule(MODULE, code) : 0);
        python.Py_DecRef(code);
    }
    python.PyErr_Clear();
}

void mt_django_spans_start(void)
{
    if (!find_functions()) {
        python.Py_DecRef = NULL;
    }
}

MT_WARM void mt_django_spans_prepare(void)
{
    if (MT_LIKELY(!mt_spans_are_wanted()) || !python.Py_DecRef || python.PyErr_Occurred() ||
        !is_imported("django.core.handlers.base")) {
        return;
    }
    mt_python_heap_follow();
    if (!is_imported(MODULE)) {
        run_script();
    }
}
