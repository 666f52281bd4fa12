#include "agent/python_scripts.h"

#include "runtime/runtime.h"

enum { PY_FILE_INPUT = 257 };

/* These are the same in every Python 3, so no header is needed. */
static struct {
    mt_value (*PyImport_GetModuleDict)(void);
    mt_value (*PyImport_AddModule)(const char *name);
    mt_value (*PyImport_ExecCodeModule)(const char *name, mt_value code);
    mt_value (*PyDict_GetItemString)(mt_value dictionary, const char *key);
    int (*PyModule_AddFunctions)(mt_value module, const mt_python_method *functions);
    mt_value (*Py_CompileString)(const char *text, const char *file, int start);
    mt_value (*PyErr_Occurred)(void);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(mt_value object);
} python;

struct mt_python_values mt_python_values;

static bool has_python;

void mt_python_scripts_start(void)
{
    has_python = MT_FIND(python, PyImport_GetModuleDict) && MT_FIND(python, PyImport_AddModule) &&
                 MT_FIND(python, PyImport_ExecCodeModule) &&
                 MT_FIND(python, PyDict_GetItemString) && MT_FIND(python, PyModule_AddFunctions) &&
                 MT_FIND(python, Py_CompileString) && MT_FIND(python, PyErr_Occurred) &&
                 MT_FIND(python, PyErr_Clear) && MT_FIND(python, Py_DecRef) &&
                 MT_FIND(mt_python_values, PyArg_ParseTuple) &&
                 MT_FIND(mt_python_values, Py_BuildValue);
}

MT_WARM bool mt_python_has_imported(const char *module)
{
    return has_python && !python.PyErr_Occurred() &&
           python.PyDict_GetItemString(python.PyImport_GetModuleDict(), module);
}

MT_WARM void mt_python_script_run(const mt_python_script *script)
{
    if (mt_python_has_imported(script->module)) {
        return;
    }
    mt_value module = python.PyImport_AddModule(script->module);
    if (module && !python.PyModule_AddFunctions(module, script->functions)) {
        mt_value code = python.Py_CompileString(script->text, script->file, PY_FILE_INPUT);
        python.Py_DecRef(code ? python.PyImport_ExecCodeModule(script->module, code) : 0);
        python.Py_DecRef(code);
    }
    python.PyErr_Clear();
}
