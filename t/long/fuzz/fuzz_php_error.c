#include "harness.h"

#include "model/php_error.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_php_error error;
    mt_php_log log = {0};
    mt_php_log_read(&log, text, false, &error);
    if (log.has_error) {
        mt_sample *sample = apr_palloc(pool, sizeof *sample);
        mt_php_error_sample(&error, 1, 1, sample);
        assert(mt_sample_is_sound(sample, mt_sample_size(sample)));
    }
}
