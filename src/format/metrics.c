#include "format/metrics.h"

#include <math.h>
#include <string.h>

#include <apr_strings.h>

#include "format/json.h"

const char *mt_metric_label(apr_pool_t *pool, const char *name, const char *value)
{
    char *escaped = apr_palloc(pool, 2 * strlen(value) + 1), *end = escaped;
    for (; *value; value++) {
        if (strchr("\\\"\n", *value)) {
            *end++ = '\\';
        }
        *end++ = (char)(*value == '\n' ? 'n' : *value);
    }
    *end = '\0';
    return apr_pstrcat(pool, name, "=\"", escaped, "\"", NULL);
}

void mt_metric_describe(const mt_output *out, const char *name, const char *type, const char *help)
{
    mt_printf(out, "# HELP memtrack_%s %s.\n# TYPE memtrack_%s %s\n", name, help, name, type);
}

void mt_metric_number(const mt_output *out, const char *name, const char *labels, int64_t value)
{
    if (value != MT_ABSENT) {
        mt_printf(out, "memtrack_%s%s%s%s %" APR_INT64_T_FMT "\n", name, *labels ? "{" : "", labels,
                  *labels ? "}" : "", value);
    }
}

void mt_metric_real(const mt_output *out, const char *name, const char *labels, double value)
{
    if (isfinite(value)) {
        mt_printf(out, "memtrack_%s{%s} ", name, labels);
        mt_json_put(out, json_real(value));
        mt_puts(out, "\n");
    }
}

void mt_metric_gauges(const mt_output *out, const char *name, const char *labels,
                      const mt_list *gauges)
{
    MT_EACH (const mt_gauge, gauge, gauges) {
        mt_metric_real(out, name,
                       apr_pstrcat(out->pool, labels, *labels ? "," : "",
                                   mt_metric_label(out->pool, "name", gauge->name), NULL),
                       gauge->value);
    }
}
