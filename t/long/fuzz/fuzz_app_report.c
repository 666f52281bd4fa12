#include "harness.h"

#include "format/app_report.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_app_report report;
    if (!mt_app_report_parse(text, &report, pool)) {
        return;
    }
    assert(!report.route || is_printable(report.route));
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        int64_t value = report.values[measure];
        assert(value == MT_ABSENT || (mt_is_reported(measure) && value >= 0));
    }
    MT_EACH (const mt_gauge, gauge, report.gauges) {
        assert(is_printable(gauge->name) && __builtin_isfinite(gauge->value));
    }
    MT_EACH (const mt_reported_span, span, report.spans) {
        assert(is_printable(span->name) && span->depth >= 0);
    }
}
