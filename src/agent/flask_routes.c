#include "agent/flask_routes.h"

#include "agent/python_scripts.h"
#include "base/hints.h"

static const char SCRIPT[] = {
#include "flask_routes.inc"
    0};

static void (*name_taker)(const char *route);

static mt_value set_name(mt_value module, mt_value arguments)
{
    const char *route;
    if (!mt_python_values.PyArg_ParseTuple(arguments, "s", &route)) {
        return 0;
    }
    name_taker(route);
    return mt_python_values.Py_BuildValue("");
}

static const mt_python_method FUNCTIONS[] = {{"set_name", set_name, MT_METH_VARARGS, NULL}, {0}};

MT_WARM void mt_flask_routes_prepare(void (*take_name)(const char *route))
{
    if (mt_python_has_imported("flask.app")) {
        name_taker = take_name;
        mt_python_script_run(
            &(mt_python_script){"memtrack_flask", "<memtrack_flask>", SCRIPT, FUNCTIONS});
    }
}
