#include "httpd/wsgi_loading.h"

#include <httpd.h>

#include <http_config.h>

#include "probe/rebind_one.h"
#include "runtime/core.h"

/* Python's PyStatus. */
typedef struct {
    int type;
    const char *function, *message;
    int exit_code;
} python_status;

static struct {
    python_status (*new_configured_interpreter)(void **state, const void *config);
    void *(*new_interpreter)(void);
    void *(*run_script)(const char *name, void *code, const char *path);
} real;

static void *wrap_new_interpreter(void)
{
    mt_account *account = mt_thread.account;
    mt_core_bind(NULL);
    void *state = real.new_interpreter();
    mt_core_bind(account);
    return state;
}

/* mod_wsgi 6 calls this instead, from Python 3.12 on. */
static python_status wrap_new_configured_interpreter(void **state, const void *config)
{
    mt_account *account = mt_thread.account;
    mt_core_bind(NULL);
    python_status status = real.new_configured_interpreter(state, config);
    mt_core_bind(account);
    return status;
}

static void *wrap_run_script(const char *name, void *code, const char *path)
{
    mt_account *account = mt_thread.account;
    mt_core_bind(NULL);
    void *script = real.run_script(name, code, path);
    mt_core_bind(account);
    return script;
}

void mt_wsgi_loading_bind(void)
{
    static const mt_binding calls[] = {
        {"Py_NewInterpreter", wrap_new_interpreter, &real.new_interpreter, MT_FROM_ANY},
        {"Py_NewInterpreterFromConfig", wrap_new_configured_interpreter,
         &real.new_configured_interpreter, MT_FROM_ANY},
        {"PyImport_ExecCodeModuleEx", wrap_run_script, &real.run_script, MT_FROM_ANY}};
    const module *wsgi = ap_find_linked_module("mod_wsgi.c");
    if (wsgi) {
        mt_rebind_one(wsgi, calls, MT_COUNT_OF(calls));
    }
}
