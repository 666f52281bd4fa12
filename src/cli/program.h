/* The command as a process: its start, its messages and its exit codes. It needs only libc, as does
 * "memtrack run", which is also built by itself. */
#ifndef MEMTRACK_CLI_PROGRAM_H
#define MEMTRACK_CLI_PROGRAM_H

enum { MT_EXIT_OK = 0, MT_EXIT_CHECK_FAILED = 1, MT_EXIT_BAD_INPUT = 2 };

/* The argp key of a subcommand's first option without a short form. Shared option groups may use
 * the same keys, since argp keeps each group's apart. */
enum { MT_FIRST_LONG_OPTION = 256 };

/* Sets the locale, and what argp says and does for every subcommand. */
void mt_program_start(void);

/* One printable line on stderr. mt_fail then exits with MT_EXIT_BAD_INPUT. */
void mt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void mt_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
