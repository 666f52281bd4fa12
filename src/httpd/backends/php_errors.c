#include "httpd/backends/php_errors.h"

#include "httpd/diagnosis.h"
#include "httpd/server.h"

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
    /* A mod_wsgi daemon has no segment, and its accounts are an agent's. */
    if (!r || !mt_shared || !mt_bound_request() || r != mt_bound_request()->progress.answering ||
        info->level > APLOG_WARNING || !carries_script_errors(info->module_index) ||
        !mt_php_error_parse(message, &error)) {
        return;
    }
    mt_request *request = mt_bound_request();
    request->php_error = error;
    request->progress.php_error = &request->php_error;
    request->account.meter.is_exhausted = true;

    /* In effect the application has reported a peak. */
    int64_t *values = request->record.values;
    for (int measure = 0; !request->progress.has_report && measure < MT_MEASURE_COUNT; measure++) {
        values[measure] = MT_ABSENT;
    }
    values[MT_APP_PEAK_BYTES] = mt_max(values[MT_APP_PEAK_BYTES], error.held_bytes);
    request->progress.has_report = true;
}

void mt_php_errors_blame(const mt_request *request, mt_row_id row)
{
    if (!request->progress.ticket && request->account.orders.greedy_bytes &&
        row.row != MT_OTHER_ROW) {
        mt_evidence evidence;
        mt_php_error_evidence(request->progress.php_error, mt_row_number(row),
                              (uint64_t)request->record.time, &evidence);
        mt_diagnosis_found(&evidence);
    }
}
