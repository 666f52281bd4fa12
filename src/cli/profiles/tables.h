/* What report and diff print: totals, then a table for each breakdown. */
#ifndef MEMTRACK_CLI_PROFILES_TABLES_H
#define MEMTRACK_CLI_PROFILES_TABLES_H

#include "cli/profiles/input.h"

typedef enum {
    MT_REPORT_TEXT,
    MT_REPORT_MARKDOWN,
    MT_REPORT_JSON,
    MT_REPORT_FOLDED,
    MT_REPORT_FLAME
} mt_report_format;

typedef struct {
    mt_profile_input input;
    const char *output;
    mt_report_format format;
    apr_array_header_t *breakdowns; /* of mt_breakdown */
    mt_amount order;                /* one in bytes, or the CPU time */
    bool order_chosen;              /* by a flag, which also drops the rows that have none */
    int64_t top;                    /* 0 for every row; MT_ABSENT for the format's default */
    int64_t min_bytes;
    bool is_difference; /* figures carry a sign, and rows without a change are dropped */
} mt_report_options;

/* The flags that fill an mt_report_options, whose input's pool must be set: an argp child. */
extern const struct argp mt_report_argp;

/* Fails if the user has already chosen another format. */
void mt_choose_report_format(mt_report_options *options, mt_report_format format);

/* Settles `order` for this profile, and fails where a flag asks for what it lacks. */
void mt_choose_report_amount(mt_report_options *options, const mt_profile *profile);

/* "Estimated from one sample for every 512 KiB allocated." */
const char *mt_sampling_note(const mt_profile *profile);

/* As text, Markdown or JSON. */
void mt_write_profile_tables(const mt_output *out, const mt_profile *profile,
                             const mt_report_options *options);

#endif
