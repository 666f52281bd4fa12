/* What the subcommands of the memtrack command share: exit codes, messages and options. */
#ifndef MEMTRACK_CLI_COMMAND_H
#define MEMTRACK_CLI_COMMAND_H

#include <argp.h>

#include <apr_tables.h>

#include "format/output.h"
#include "base/measures.h"

enum { MT_EXIT_OK = 0, MT_EXIT_CHECK_FAILED = 1, MT_EXIT_BAD_INPUT = 2 };

/* The argp key of a subcommand's first option without a short form. Shared option groups may use
 * the same keys, since argp keeps each group's apart. */
enum { MT_FIRST_LONG_OPTION = 256 };

/* The argp option whose value goes to mt_open_output. */
#define MT_OUTPUT_FLAG                                                          \
    {                                                                           \
        "output", 'o', "FILE", 0, "Write to FILE instead of standard output", 0 \
    }

/* A subcommand. `argv[0]` is "memtrack NAME". It returns the exit status. */
typedef int mt_command(apr_pool_t *pool, int argc, char **argv);

/* One printable line on stderr. mt_fail then exits with MT_EXIT_BAD_INPUT. */
void mt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void mt_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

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
