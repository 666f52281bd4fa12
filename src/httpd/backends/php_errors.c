#include "httpd/backends/php_errors.h"

#include "httpd/request.h"

/* Other modules' messages quote URLs and headers, in which a client can write anything. */
static bool carries_script_errors(int module_index)
{
    static const char *const carriers[] = {"proxy_fcgi", "fcgid"};
    const char *name = module_index >= 0 ? ap_find_module_short_name(module_index) : NULL;
    for (size_t i = 0; name && i < MT_COUNT_OF(carriers); i++) {
        if (!strcmp(name, carriers[i])) {
            return true;
        }
    }
    return false;
}

void mt_php_errors_read(const ap_errorlog_info *info, const char *message)
{
    const request_rec *r = info->r;
    mt_php_error error;
    if (!r || !mt_bound_request() || r != mt_bound_request()->progress.answering ||
        info->level > APLOG_WARNING || !carries_script_errors(info->module_index) ||
        !mt_php_error_parse(message, &error)) {
        return;
    }
    mt_request *request = mt_bound_request();
    request->php_error = error;
    request->progress.php_error = &request->php_error;
}
