#include "harness.h"

#include "model/php_error.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_php_error error;
    mt_php_log log = {0};
    mt_php_log_read(&log, text, false, &error);
    if (log.has_error) {
        mt_evidence *evidence = apr_palloc(pool, sizeof *evidence);
        mt_php_error_evidence(&error, 1, 1, evidence);
        assert(mt_evidence_is_sound(evidence, mt_evidence_size(evidence)));
    }
}
