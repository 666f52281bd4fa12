/* Pictures for a terminal. */
#ifndef MEMTRACK_CLI_TERMINAL_PLOT_H
#define MEMTRACK_CLI_TERMINAL_PLOT_H

#include "format/output.h"
#include "model/snapshot.h"

enum { MT_PLOT_COLUMNS = 60 };

typedef struct {
    int64_t requests;
    int64_t bytes;
} mt_point;

/* Plots `points` (mt_point, by rising requests), unless all are absent. */
void mt_plot(const mt_output *out, const char *title, const mt_list *points);

/* Redraws a bar on standard error, if that is a terminal. */
void mt_progress(int64_t done, int64_t total);
void mt_progress_end(void);

#endif
