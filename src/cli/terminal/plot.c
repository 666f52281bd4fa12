#include "cli/terminal/plot.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "model/human.h"

enum { ROWS = 9, LABEL_WIDTH = 9, BAR_WIDTH = 40 };

/* Back to the start of the line, and clear it. */
#define REWIND "\r\033[K"

void mt_plot(const mt_output *out, const char *title, const mt_list *points)
{
    int64_t low = INT64_MAX, high = MT_ABSENT, requests = 1;
    MT_EACH (const mt_point, point, points) {
        low = point->bytes < 0 ? low : mt_min(low, point->bytes);
        high = mt_max(high, point->bytes);
        requests = mt_max(requests, point->requests);
    }
    if (high < 0) {
        return;
    }
    /* The axis spans at least 1 MiB, or noise would look like a leak. */
    double span = (double)mt_max(high - low, MT_MIB);
    char cells[ROWS][MT_PLOT_COLUMNS];
    int widths[ROWS] = {0};
    memset(cells, ' ', sizeof cells);
    MT_EACH (const mt_point, point, points) {
        if (point->bytes >= 0) {
            long row = lround((double)(point->bytes - low) / span * (ROWS - 1));
            int column = (int)(point->requests * (MT_PLOT_COLUMNS - 1) / requests);
            cells[row][column] = '*';
            widths[row] = column + 1;
        }
    }
    mt_printf(out, "%s\n", title);
    for (int row = ROWS - 1; row >= 0; row--) {
        const char *label = mt_human_bytes(out->pool, low + (int64_t)(span * row / (ROWS - 1)));
        mt_printf(out, "%*s |%.*s\n", LABEL_WIDTH, row % (ROWS / 2) ? "" : label, widths[row],
                  cells[row]);
    }
    memset(cells[0], '-', MT_PLOT_COLUMNS);
    mt_printf(out, "%*s +%.*s\n", LABEL_WIDTH, "", MT_PLOT_COLUMNS, cells[0]);
    mt_printf(out, "%*s  0%*s requests\n\n", LABEL_WIDTH, "",
              MT_PLOT_COLUMNS - (int)strlen("0 requests"), mt_human_count(out->pool, requests));
}

void mt_progress(int64_t done, int64_t total)
{
    if (isatty(STDERR_FILENO)) {
        char bar[BAR_WIDTH];
        memset(bar, '-', sizeof bar);
        memset(bar, '#', (size_t)(done * BAR_WIDTH / total));
        (void)fprintf(stderr, REWIND "[%.*s] %lld/%lld requests", BAR_WIDTH, bar, (long long)done,
                      (long long)total);
    }
}

void mt_progress_end(void)
{
    if (isatty(STDERR_FILENO)) {
        (void)fputs(REWIND, stderr);
    }
}
