/* Runs Python scripts that are compiled into the agent, since mod_wsgi's interpreters have no
 * folder of ours on their path. All but the first need the GIL. */
#ifndef MEMTRACK_AGENT_PYTHON_SCRIPTS_H
#define MEMTRACK_AGENT_PYTHON_SCRIPTS_H

#include "runtime/python_objects.h"

enum { MT_METH_VARARGS = 1, MT_METH_NOARGS = 4 }; /* for mt_python_method.flags */

typedef struct {
    const char *module; /* the name that it gets */
    const char *file;   /* as tracebacks show it */
    const char *text;
    const mt_python_method *functions; /* added to the module before it runs */
} mt_python_script;

/* For those functions. Valid once a script runs. */
extern struct mt_python_values {
    int (*PyArg_ParseTuple)(mt_value arguments, const char *format, ...);
    mt_value (*Py_BuildValue)(const char *format, ...);
} mt_python_values;

/* Once in each worker. */
void mt_python_scripts_start(void);

/* In the current interpreter. False if the process has no Python, or an exception is pending. */
bool mt_python_has_imported(const char *module);

/* Once in each interpreter; later calls do nothing. Only after mt_python_has_imported was true. */
void mt_python_script_run(const mt_python_script *script);

#endif
