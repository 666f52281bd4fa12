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
} mt_chart_line;

/* The class of a chart's `index`th line. All lines from the sixth on have the same class. */
const char *mt_html_tone(int index);

/* A backend's index among the lines, from 1; 0 for NULL, which is httpd. It goes by name, so that
 * colours stay as they are when one backend outgrows another. */
int mt_html_backend_rank(const mt_snapshot *snapshot, const char *name);

/* Sizes over time, up to `now`, on one scale from zero, with a key. */
void mt_html_chart(const mt_output *out, const mt_chart_line *series, int count, int64_t now);

/* A sparkline of one series. Its axis starts at `base_bytes` or at its lowest size, whichever is
 * less. */
void mt_html_sparkline(const mt_output *out, const mt_history *history, int64_t present_bytes,
                       int64_t base_bytes);

typedef struct {
    const char *label; /* short, since some label the axis */
    int64_t value;
} mt_column;

/* `caption` says what the two axes are. */
void mt_html_columns(const mt_output *out, const mt_column *columns, int count, mt_unit unit,
                     const char *caption);

#endif
