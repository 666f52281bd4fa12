/* What the subcommands of the memtrack command share: options and output. */
#ifndef MEMTRACK_CLI_COMMAND_H
#define MEMTRACK_CLI_COMMAND_H

#include <argp.h>

#include <apr_tables.h>

#include "cli/program.h"
#include "format/output.h"
#include "base/measures.h"

/* The argp option whose value goes to mt_open_output. */
#define MT_OUTPUT_FLAG                                                          \
    {                                                                           \
        "output", 'o', "FILE", 0, "Write to FILE instead of standard output", 0 \
    }

/* A subcommand. `argv[0]` is "memtrack NAME". It returns the exit status. */
typedef int mt_command(apr_pool_t *pool, int argc, char **argv);

/* Parses the options into `input` and returns the other arguments, as const char *. It exits for
 * --help, for bad usage, and unless there are `least` to `most` arguments. */
apr_array_header_t *mt_parse_arguments(apr_pool_t *pool, const struct argp *argp, int argc,
                                       char **argv, void *input, int least, int most);

/* The value of `option`, such as "--top". A bad one fails with what is allowed. */
int64_t mt_count_option(const char *option, const char *text);
int64_t mt_size_option(const char *option, const char *text);
int64_t mt_duration_option(const char *option, const char *text);
/* The index of `text` in `choices`, which ends with NULL. */
int mt_choice_option(const char *option, const char *text, const char *const *choices);

/* Opens `path` for writing, or stdout for NULL or "-". A regular file appears only when
 * mt_close_output finds everything written, so a failure leaves an earlier one as it was.
 * Both fail on any error. */
mt_output mt_open_output(apr_pool_t *pool, const char *path);
void mt_close_output(const mt_output *out);

#endif
