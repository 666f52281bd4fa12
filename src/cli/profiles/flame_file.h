/* What report --flame writes: one HTML file, which says what it shows. */
#ifndef MEMTRACK_CLI_PROFILES_FLAME_FILE_H
#define MEMTRACK_CLI_PROFILES_FLAME_FILE_H

#include "cli/profiles/tables.h"

/* `sources` (const char *) are where the profile came from. */
void mt_write_flame_file(const mt_output *out, const mt_profile *profile,
                         const mt_report_options *options, const apr_array_header_t *sources);

#endif
