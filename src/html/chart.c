#include "html/chart.h"

#include <math.h>
#include <string.h>

#include "html/parts.h"

/* Coordinates are whole numbers in a square of this side. */
enum { CHART_SIDE = 1000, SPARKLINE_SIDE = 99 };

/* A sparkline spans at least this much, so that the ledger's noise stays flat. */
static const double SPARKLINE_BYTES = MT_MIB;

/* Below this, it would be a flat line in every quiet row. */
static const double LOWEST_SPARKLINE_BYTES = 256 * MT_KIB;

/* The most labels under a bar chart. They fit a phone. */
enum { AXIS_LABELS = 5 };

typedef struct {
    double from_time, to_time, low, high;
    int side;
} frame;

static int to_coordinate(double value, double low, double high, int side)
{
    return high > low ? (int)lround(fmin(fmax((value - low) / (high - low), 0), 1) * side) : 0;
}

static int64_t size_at(const mt_chart_line *series, int index)
{
    const mt_list *sizes = series->history->bytes;
    return index < mt_length(sizes) ? APR_ARRAY_IDX(sizes, index, int64_t) : series->present_bytes;
}

static double time_at(const mt_history *history, int index)
{
    return (double)history->start + (double)index * (double)history->step_seconds;
}

static void widen(frame *area, const mt_chart_line *series)
{
    int length = mt_length(series->history->bytes);
    for (int i = 0; i <= length; i++) {
        if (size_at(series, i) != MT_ABSENT) {
            area->low = fmin(area->low, (double)size_at(series, i));
            area->high = fmax(area->high, (double)size_at(series, i));
            area->from_time =
                i < length ? fmin(area->from_time, time_at(series->history, i)) : area->from_time;
        }
    }
}

/* The SVG path's data. A gap starts a new subpath, and a level stretch needs only its ends. */
static void write_path(const mt_output *out, const frame *area, const mt_chart_line *series)
{
    int length = mt_length(series->history->bytes);
    bool is_drawing = false;
    for (int i = 0; i <= length; i++) {
        int64_t size = size_at(series, i);
        bool is_level = is_drawing && i < length && size == size_at(series, i - 1) &&
                        size == size_at(series, i + 1);
        if (size != MT_ABSENT && !is_level) {
            double time = i < length ? time_at(series->history, i) : area->to_time;
            mt_printf(out, "%c%d,%d", is_drawing ? ' ' : 'M',
                      to_coordinate(time, area->from_time, area->to_time, area->side),
                      area->side - to_coordinate((double)size, area->low, area->high, area->side));
        }
        is_drawing = size != MT_ABSENT;
    }
}

/* Rounds the top of an axis up to 1, 2, 4, 6 or 8 times a power of ten, in the unit in which it is
 * shown (KiB, MiB and so on). The label at half height is then round too. */
static int64_t round_up(double value, mt_unit unit)
{
    static const double steps[] = {1, 2, 4, 6, 8};
    double base = unit == MT_COUNT ? 10 : 1024;
    value = fmin(fmax(value, 2), 0x1p61);
    double decade = pow(base, floor(log2(value) / log2(base)));
    decade *= pow(10, floor(log10(value / decade)));
    for (size_t i = 0; i < MT_COUNT_OF(steps); i++) {
        if (steps[i] * decade >= value) {
            return llround(steps[i] * decade);
        }
    }
    return llround(fmax(10 * decade, value));
}

static void open_plot(const mt_output *out, const char *label, mt_unit unit, int64_t top)
{
    mt_html(out,
            "<div class=chart><div class=y><span>%s</span><span>%s</span><span>0</span></div>"
            "<svg role=img aria-label=\"%s\" viewBox=\"0 0 %d %d\" preserveAspectRatio=none>"
            "<path class=grid d=\"M0,0H%dM0,%dH%dM0,%dH%d\"/>\n",
            mt_human(out->pool, unit, top), mt_human(out->pool, unit, top / 2), label, CHART_SIDE,
            CHART_SIDE, CHART_SIDE, CHART_SIDE / 2, CHART_SIDE, CHART_SIDE, CHART_SIDE);
}

void mt_html_chart(const mt_output *out, const mt_chart_line *series, int count, int64_t now)
{
    frame area = {(double)now, (double)now, 0, 0, CHART_SIDE};
    for (int i = 0; i < count; i++) {
        widen(&area, &series[i]);
    }
    if (area.from_time >= area.to_time) {
        mt_puts(out, "<p class=empty>The chart begins after about 20 seconds.</p>\n");
        return;
    }
    int64_t top = round_up(fmax(area.high, 64 * MT_KIB), MT_BYTES);
    area.low = 0;
    area.high = (double)top;
    open_plot(out, "Memory over time", MT_BYTES, top);
    for (int i = count - 1; i >= 0; i--) {
        mt_html(out, "<path class=\"line %s\" d=\"", series[i].tone);
        write_path(out, &area, &series[i]);
        mt_html(out, "\"><title>%s: %s</title></path>\n", series[i].name,
                MT_AS_BYTES(series[i].present_bytes));
    }
    double seconds = area.to_time - area.from_time;
    mt_html(out,
            "</svg><div class=x><span>%s ago</span><span>%s ago</span><span>now</span></div>"
            "<div class=keys>",
            MT_AS_SECONDS(llround(seconds)), MT_AS_SECONDS(llround(seconds / 2)));
    for (int i = 0; i < count; i++) {
        if (i == 0 || strcmp(series[i].tone, series[i - 1].tone) != 0) {
            bool is_shared = i + 1 < count && !strcmp(series[i].tone, series[i + 1].tone);
            mt_html(out, "<span class=\"key %s\">%s</span> ", series[i].tone,
                    is_shared ? "the others" : series[i].name);
        }
    }
    mt_puts(out, "</div></div>\n");
}

const char *mt_html_tone(int index)
{
    static const char *const tones[] = {"first", "second", "third", "fourth", "fifth", "others"};
    return tones[mt_min(index, MT_COUNT_OF(tones) - 1)];
}

int mt_html_backend_rank(const mt_snapshot *snapshot, const char *name)
{
    int rank = name ? 1 : 0;
    MT_EACH (const mt_backend, backend, name ? snapshot->backends : NULL) {
        rank += strcmp(backend->name, name) < 0;
    }
    return rank;
}

void mt_html_sparkline(const mt_output *out, const mt_history *history, int64_t present_bytes,
                       int64_t base_bytes)
{
    mt_chart_line series = {NULL, NULL, history, present_bytes};
    /* The present is somewhere within the last step. */
    double now = time_at(history, mt_length(history->bytes)) - (double)history->step_seconds / 2;
    frame area = {now, now, (double)base_bytes, (double)base_bytes, SPARKLINE_SIDE};
    widen(&area, &series);
    if (area.from_time >= area.to_time || area.high < LOWEST_SPARKLINE_BYTES) {
        return;
    }
    area.high = fmax(area.high, area.low + SPARKLINE_BYTES);
    mt_html(out,
            "<svg class=spark aria-hidden=true viewBox=\"0 0 %d %d\" preserveAspectRatio=none>"
            "<path class=line d=\"",
            SPARKLINE_SIDE, SPARKLINE_SIDE);
    write_path(out, &area, &series);
    mt_puts(out, "\"/></svg>");
}

/* Each label stands under the middle of its column. */
static void write_axis(const mt_output *out, const mt_column *columns, int count)
{
    int step = (count + AXIS_LABELS - 1) / AXIS_LABELS;
    mt_puts(out, "<svg class=axis aria-hidden=true>");
    for (int i = step / 2; i < count; i += step) {
        double percent = 100 * (i + 0.5) / count;
        mt_html(out, "<g><line x1=%.1f%% x2=%.1f%% y2=4 /><text x=%.1f%% y=15>%s</text></g>",
                percent, percent, percent, columns[i].label);
    }
    mt_puts(out, "</svg>");
}

void mt_html_columns(const mt_output *out, const mt_column *columns, int count, mt_unit unit,
                     const char *caption)
{
    /* Few columns stay narrow, and a small value or one column among many still shows. */
    static const double WIDEST = CHART_SIDE / 12.0, NARROWEST = CHART_SIDE / 200.0;
    static const double LOWEST = CHART_SIDE / 70.0;
    int64_t top = 0;
    for (int i = 0; i < count; i++) {
        top = mt_max(top, columns[i].value);
    }
    if (!top) {
        mt_puts(out, "<p class=empty>Nothing was measured.</p>\n");
        return;
    }
    top = round_up((double)top, unit);
    open_plot(out, caption, unit, top);
    double slot = (double)CHART_SIDE / count, width = fmax(fmin(slot * 0.85, WIDEST), NARROWEST);
    for (int i = 0; i < count; i++) {
        double height =
            fmax(to_coordinate((double)columns[i].value, 0, (double)top, CHART_SIDE), LOWEST);
        if (columns[i].value > 0) {
            mt_html(out,
                    "<rect x=%.1f y=%.0f width=%.1f height=%.0f><title>%s: %s</title></rect>\n",
                    (i + 0.5) * slot - width / 2, CHART_SIDE - height, width, height,
                    columns[i].label, mt_human(out->pool, unit, columns[i].value));
        }
    }
    mt_puts(out, "</svg>");
    write_axis(out, columns, count);
    mt_html(out, "<div class=keys>%s</div></div>\n", caption);
}
