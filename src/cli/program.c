#include "cli/program.h"

#include <argp.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/terminal/escape.h"

void mt_program_start(void)
{
    /* Output is UTF-8 and numbers are plain, whatever the user's locale. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    argp_program_version = "memtrack " PACKAGE_VERSION;
    argp_err_exit_status = MT_EXIT_BAD_INPUT;
}

static void say(const char *format, va_list arguments)
{
    char *message = NULL, *printable = NULL;
    if (vasprintf(&message, format, arguments) >= 0) {
        printable = malloc(mt_escaped_size(message));
        if (printable) {
            mt_escape(printable, message, "");
        }
        free(message);
    }
    (void)fflush(stdout);
    (void)fprintf(stderr, "memtrack: %s\n", printable ? printable : "out of memory");
    free(printable);
}

void mt_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void mt_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(MT_EXIT_BAD_INPUT);
}
