#include "agent/django_spans.h"

#include "agent/python_scripts.h"
#include "agent/spans.h"
#include "runtime/python_heap.h"

static const char SCRIPT[] = {
#include "django_templates.inc"
    0};

static mt_value is_traced(mt_value module, mt_value unused)
{
    return mt_python_values.Py_BuildValue("i", mt_spans_are_wanted());
}

static mt_value open_span(mt_value module, mt_value arguments)
{
    const char *name;
    long long runs, micros;
    if (!mt_python_values.PyArg_ParseTuple(arguments, "sLL", &name, &runs, &micros)) {
        return 0;
    }
    mt_spans_open(name, (mt_collections){runs, micros});
    return mt_python_values.Py_BuildValue("");
}

static mt_value close_span(mt_value module, mt_value arguments)
{
    long long runs, micros;
    if (!mt_python_values.PyArg_ParseTuple(arguments, "LL", &runs, &micros)) {
        return 0;
    }
    mt_spans_close((mt_collections){runs, micros});
    return mt_python_values.Py_BuildValue("");
}

static mt_value take_spans(mt_value module, mt_value unused)
{
    return mt_python_values.Py_BuildValue("s", mt_spans_take());
}

static const mt_python_method FUNCTIONS[] = {{"is_traced", is_traced, MT_METH_NOARGS, NULL},
                                             {"open_span", open_span, MT_METH_VARARGS, NULL},
                                             {"close_span", close_span, MT_METH_VARARGS, NULL},
                                             {"take_spans", take_spans, MT_METH_NOARGS, NULL},
                                             {0}};

MT_WARM void mt_django_spans_prepare(void)
{
    if (MT_UNLIKELY(mt_spans_are_wanted()) && mt_python_has_imported("django.core.handlers.base")) {
        mt_python_heap_follow();
        mt_python_script_run(
            &(mt_python_script){"memtrack_templates", "<memtrack_templates>", SCRIPT, FUNCTIONS});
    }
}
