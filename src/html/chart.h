/* Pictures as inline SVG. They stretch to their container, and their labels are HTML. */
#ifndef MEMTRACK_HTML_CHART_H
#define MEMTRACK_HTML_CHART_H

#include "format/output.h"
#include "model/snapshot.h"

typedef struct {
    const char *name;
    const char *tone; /* a class */
    const mt_history *history;
    int64_t present_bytes;
} mt_curve;

/* Sizes over time, up to `now`, on one scale from zero. */
void mt_html_chart(const mt_output *out, const mt_curve *series, int count, int64_t now);

/* One series the size of a word, scaled from `base_bytes` or its lowest size, whichever is less. */
void mt_html_sparkline(const mt_output *out, const mt_history *history, int64_t present_bytes,
                       int64_t base_bytes);

typedef struct {
    const char *label; /* those at the ends and in the middle label the axis */
    int64_t value;
} mt_column;

void mt_html_columns(const mt_output *out, const mt_column *columns, int count, mt_unit unit);

#endif
