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
    /* A mod_wsgi daemon has no segment, and its accounts are an agent's. */
    mt_request *request = r && mt_shared ? mt_bound_request() : NULL;
    if (request && r == request->progress.answering && info->level <= APLOG_WARNING &&
        carries_script_errors(info->module_index)) {
        /* A filter that compresses the first output also holds it back. */
        bool has_output = r->sent_bodyct || apr_table_get(r->headers_out, "Content-Encoding");
        mt_php_log_read(&request->progress.php_log, message, has_output, &request->php_error);
    }
}

void mt_php_errors_judge(mt_request *request)
{
    if (mt_php_log_shows_death(&request->progress.php_log, request->record.status)) {
        request->progress.php_error = &request->php_error;
    }
}

void mt_php_errors_blame(const mt_request *request, mt_row_id row)
{
    if (!request->progress.ticket && request->account.orders.greedy_bytes &&
        row.row != MT_OTHER_ROW) {
        mt_sample sample;
        mt_php_error_sample(request->progress.php_error, mt_row_number(row),
                            (uint64_t)request->record.time, &sample);
        mt_diagnosis_sampled(&sample);
    }
}
